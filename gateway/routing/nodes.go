package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/selector"
)

const (
	// minIDPrefix keeps a mistyped name from passing for the start of some id.
	minIDPrefix = 4
	maxListed   = 20
)

// Select returns the node that a query means: an id or its start, a name, an
// address, a selector, or nothing. Pinned is the id that a selector got before.
// The node may be offline, since no other may stand in for it.
func Select(agent *config.Agent, nodes []*pb.Node, query, pinned string) (*pb.Node, error) {
	usable := keep(nodes, func(node *pb.Node) bool { return agent.MayUse(node.Member) })
	matches, err := matching(usable, query)
	if err != nil {
		return nil, err
	}
	ready := keep(matches, func(node *pb.Node) bool { return node.Connected && !node.Member.Draining })
	if query == "" {
		// A draining node still counts, or its commands would move to the other one unasked.
		ready = keep(matches, (*pb.Node).GetConnected)
	}
	var chosen *pb.Node
	switch i := slices.IndexFunc(matches, func(node *pb.Node) bool { return node.Member.Id == pinned }); {
	// A pod that shuts down is not coming back.
	case i >= 0 && query != "" && !matches[i].Member.Pod.GetLeaving():
		chosen = matches[i]
	case len(matches) == 0:
		return nil, noMatch(nodes, usable, query)
	case len(matches) == 1:
		chosen = matches[0]
	case selector.Is(query) && len(ready) > 0:
		chosen = slices.MinFunc(ready, func(a, b *pb.Node) int { return cmp.Compare(a.Running, b.Running) })
	case query == "" && len(ready) == 1:
		chosen = ready[0]
	case len(ready) == 0 && (query == "" || selector.Is(query)):
		return nil, rpc.Unavailable("none of these nodes can take a command now: %s", list(matches))
	default:
		return nil, rpc.Invalid("there are several nodes, so name one in node: %s", list(matches))
	}
	if chosen.Member.Draining {
		return nil, rpc.Unavailable("node %s is draining, and takes no new commands", chosen.Member.Name)
	}
	return chosen, nil
}

func keep(nodes []*pb.Node, wanted func(*pb.Node) bool) []*pb.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *pb.Node) bool { return !wanted(node) })
}

func matching(nodes []*pb.Node, query string) ([]*pb.Node, error) {
	if query == "" {
		return nodes, nil
	} else if selector.Is(query) {
		parsed, err := selector.Parse(query)
		if err != nil {
			return nil, rpc.Invalid("node: %v", err)
		}
		return keep(nodes, func(node *pb.Node) bool { return parsed.Matches(node.Member) }), nil
	}
	if exact := keep(nodes, func(node *pb.Node) bool { return selector.Names(query, node.Member) }); len(exact) > 0 {
		return exact, nil
	}
	return keep(nodes, func(node *pb.Node) bool {
		return node.Member.Address == query || len(query) >= minIDPrefix && strings.HasPrefix(node.Member.Id, strings.ToLower(query))
	}), nil
}

func noMatch(nodes, usable []*pb.Node, query string) error {
	switch forbidden, _ := matching(nodes, query); {
	case len(forbidden) > 0:
		return rpc.Denied("tools.exec.nodes does not let this agent use such a node")
	case len(usable) == 0:
		return rpc.Unavailable("there is no node to run on: pair one with `reins pair`")
	}
	return status.Errorf(codes.NotFound, "no node matches %.100q: there are %s", query, list(usable))
}

func list(nodes []*pb.Node) string {
	var names []string
	for _, node := range nodes[:min(len(nodes), maxListed)] {
		switch name := node.Member.Name; {
		case !node.Connected:
			names = append(names, name+" (offline)")
		case node.Member.Draining:
			names = append(names, name+" (draining)")
		default:
			names = append(names, name)
		}
	}
	if more := len(nodes) - maxListed; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}
