//go:build linux || darwin

package runner

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins/reins/nodehost/owner"
	"github.com/reins/reins/nodehost/shell"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/ticket"
)

// Each ticket is signed by the approver, for the very request.
func TestTheHostChecksWhoAllowed(t *testing.T) {
	ana := &pb.Vote{Identities: []string{"ana", "slack:u1"}}
	const twoApprovers = `{agents: {main: {asklist: [{pattern: "touch", approvers: 2}]}}}`
	for _, row := range []struct {
		want, rules string
		onDevice    bool
		resolution  *pb.Resolution
	}{
		{"2 different approvers", twoApprovers, false, &pb.Resolution{Votes: []*pb.Vote{ana}}},
		{"2 different approvers", twoApprovers, false, &pb.Resolution{Votes: []*pb.Vote{ana, {Identities: []string{"slack:u1"}}}}},
		{"for a person", `{}`, false, &pb.Resolution{Surface: "reviewer"}},
		{"only its owner", `{}`, true, &pb.Resolution{Surface: "device"}},
	} {
		// A socket's path must be short.
		dir := must(os.MkdirTemp("", "host"))
		defer os.RemoveAll(dir)
		must(0, home.Dir(dir).Create())
		must(0, os.WriteFile(filepath.Join(dir, config.ApprovalsFileName), []byte(row.rules), 0o600))
		key, desk := must(ticket.OpenKey(dir)), owner.Open(home.Dir(dir), func() bool { return row.onDevice }, hclog.NewNullLogger())
		defer desk.Close()
		runner := must(New(Config{
			Name: "the host", Home: dir, Dir: dir, Env: os.Environ(), Shell: must(shell.Choose("sh")), Log: hclog.NewNullLogger(), Owner: desk,
			Approvals: config.OpenApprovals(dir), ApproverKey: func() (ed25519.PublicKey, error) { return ticket.PublicKey(dir) },
		}))
		defer runner.Close()
		reports := attach(t, runner)
		policy := &pb.Policy{Levels: []*pb.Policy_Level{{Layer: "test", Security: "allowlist", Ask: "on-miss"}}}
		runner.Start(&pb.Start{RunId: "run", AgentId: "main", Command: []byte("touch marker"), Workspace: t.TempDir(), Policy: policy}, nil)
		encoded, subject := (<-reports).GetAsking().GetSubject(), &pb.Subject{}
		must(0, proto.Unmarshal(encoded, subject))
		row.resolution.Decision = pb.Decision_DECISION_ALLOW_ONCE
		signed := must(ticket.Sign(key, &pb.Ticket_Claims{
			RunId: "run", Nonce: subject.Nonce, Digest: ticket.Digest(encoded), ValidFor: durationpb.New(time.Hour), Resolution: row.resolution,
		}))
		runner.Resolve(&pb.Answer{RunId: "run", Policy: policy, Answer: &pb.Answer_Ticket{Ticket: signed}})
		if report := <-reports; !strings.Contains(report.GetFinished().GetRefusal().GetMessage(), row.want) {
			t.Errorf("want a refusal with %q, got %v", row.want, report)
		}
	}
}
