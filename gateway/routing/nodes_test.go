package routing

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

func TestSelect(t *testing.T) {
	web := func(zone string) map[string]string { return map[string]string{"role": "web", "zone": zone} }
	nodes := []*pb.Node{
		{Member: &pb.Member{Id: "aaaa1111", Name: "busy", Labels: web("a"), Address: "192.0.2.1"}, Connected: true, Running: 3},
		{Member: &pb.Member{Id: "aaaa2222", Name: "calm", Labels: web("b"), Address: "192.0.2.1"}, Connected: true, Running: 1},
		{Member: &pb.Member{Id: "bbbb3333", Name: "away", Labels: web("c"), Address: "192.0.2.3"}},
		{Member: &pb.Member{Id: "cccc4444", Name: "bbbb", Labels: web("d"), Draining: true}, Connected: true},
		{Member: &pb.Member{Id: "dddd5555", Name: "pi", Facts: &pb.NodeFacts{Os: "linux", Arch: "arm64"}}, Connected: true, Running: 9},
	}
	for _, row := range []struct {
		query, pinned string
		allowed       []string
		want          string
		code          codes.Code
	}{
		{query: "CALM", want: "calm"},
		{query: "aaaa2", want: "calm"},
		{query: "aaaa", code: codes.InvalidArgument},
		{query: "ddd", code: codes.NotFound},
		{query: "192.0.2.3", want: "away"},
		{query: "192.0.2.1", code: codes.InvalidArgument},
		// A name beats the start of an id.
		{query: "bbbb", code: codes.Unavailable},
		{query: "", code: codes.InvalidArgument},
		{query: "", allowed: []string{"busy", "away"}, want: "busy"},
		{query: "", allowed: []string{"busy", "bbbb"}, code: codes.InvalidArgument},
		{query: "", allowed: []string{}, code: codes.PermissionDenied},
		{query: "role=web", want: "calm"},
		{query: " Role == WEB , zone != b ", want: "busy"},
		{query: "role!=web", want: "pi"},
		{query: "arch=arm64", want: "pi"},
		{query: "role=web", pinned: "bbbb3333", want: "away"},
		{query: "role=web", pinned: "dddd5555", want: "calm"},
		{query: "role=web", pinned: "aaaa2222", allowed: []string{"zone=a"}, want: "busy"},
		{query: "role=web,zone!=a,zone!=b", code: codes.Unavailable},
		{query: "role=db", code: codes.NotFound},
		{query: "role=", code: codes.InvalidArgument},
		{query: "role=web,", code: codes.InvalidArgument},
		{query: "pi", allowed: []string{"role=web"}, code: codes.PermissionDenied},
	} {
		agent := &config.Agent{}
		agent.Exec.Nodes = row.allowed
		node, err := Select(agent, nodes, row.query, row.pinned)
		if node.GetMember().GetName() != row.want || status.Code(err) != row.code {
			t.Errorf("%+v: got %v, %v", row, node, err)
		}
	}
}
