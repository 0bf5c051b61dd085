package queue

import (
	"fmt"
	"strings"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestWhoMayAllow(t *testing.T) {
	ana := Person{Name: "Ana", Surface: "slack", Account: "U1", Groups: []string{"sre"}}
	local := Person{Name: "Me", Surface: Console, Local: true}
	votedBy := func(p Person) []*pb.Vote { return []*pb.Vote{{Name: p.Name, Identities: p.identities()}} }
	for i, row := range []struct {
		person   Person
		approval *pb.Approval
		refusal  string
	}{
		{ana, &pb.Approval{}, ""},
		{Person{Surface: Console}, &pb.Approval{}, "a name"},
		{ana, &pb.Approval{Requester: &pb.Requester{Login: "ana"}}, "your own"},
		{ana, &pb.Approval{Requester: &pb.Requester{Channel: "Slack", Sender: "U1"}}, "your own"},
		{ana, &pb.Approval{Requester: &pb.Requester{Sender: "U1"}}, "your own"},
		{ana, &pb.Approval{Requester: &pb.Requester{Channel: "discord", Sender: "U1"}}, ""},
		{ana, &pb.Approval{ApproverGroup: "sre"}, ""},
		{ana, &pb.Approval{ApproverGroup: "dba"}, "members of dba"},
		{local, &pb.Approval{ApproverGroup: "dba"}, ""},
		{ana, &pb.Approval{Votes: votedBy(local)}, ""},
		{ana, &pb.Approval{Votes: votedBy(Person{Name: "ANA", Surface: Console})}, "already"},
		{ana, &pb.Approval{Votes: votedBy(Person{Name: "ana@example.com"})}, "already"},
		{Person{Name: "ana@example.com"}, &pb.Approval{Requester: &pb.Requester{Login: "ana"}}, "your own"},
		{Person{Name: "ana@example.com"}, &pb.Approval{Votes: votedBy(Person{Name: "ana@example.org"})}, ""},
		{local, &pb.Approval{Votes: votedBy(Person{Name: "local", Surface: CLI, Local: true})}, "already"},
		{local, &pb.Approval{Subject: &pb.Subject{DeviceOnly: true}}, "reins companion"},
	} {
		if row.approval.Subject == nil {
			row.approval.Subject = &pb.Subject{}
		}
		if err := row.person.MayAllow(row.approval); (err == nil) != (row.refusal == "") || !strings.Contains(fmt.Sprint(err), row.refusal) {
			t.Errorf("row %d: got %v, want %q", i, err, row.refusal)
		}
	}
}
