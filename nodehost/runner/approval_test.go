//go:build unix

package runner

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/shell"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/ticket"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The test plays a gateway that has gone bad, against a real runner.
func TestOnlyTheRightTicketStartsACommand(t *testing.T) {
	home, workspace := t.TempDir(), t.TempDir()
	key := must(ticket.OpenKey(home))
	launcher := must(proctree.NewLauncher(proctree.Options{Name: home}))
	defer launcher.Close()
	runner := must(New(Config{
		Name: "the host", ID: "node/a", Home: home, Dir: home, Env: os.Environ(), Shell: must(shell.Choose("sh")), Launcher: launcher, Log: hclog.NewNullLogger(),
		Approvals: config.OpenApprovals(home), ApproverKey: func() (ed25519.PublicKey, error) { return ticket.PublicKey(home) },
	}))
	defer runner.Close()
	reports := attach(t, runner)
	// Each try has the same run id, as a replay would.
	try := func(answer func(*pb.Ticket_Claims) *pb.Ticket) *pb.Finished {
		start := &pb.Start{
			RunId: "run", AgentId: "main", Command: []byte("echo x >> count"), Workspace: workspace, CaptureBytes: 1 << 16,
			Policy: &pb.Policy{MaxNesting: 64, Levels: []*pb.Policy_Level{{Layer: "test", Security: "allowlist", Ask: "on-miss"}}},
		}
		runner.Start(start, nil)
		encoded, subject := (<-reports).GetAsking().GetSubject(), &pb.Subject{}
		must(0, proto.Unmarshal(encoded, subject))
		signed := answer(&pb.Ticket_Claims{
			RunId: subject.RunId, HostId: subject.HostId, Nonce: subject.Nonce, Digest: ticket.Digest(encoded),
			ValidFor: durationpb.New(time.Hour), Resolution: &pb.Resolution{Decision: pb.Decision_DECISION_ALLOW_ONCE},
		})
		for range 2 {
			runner.Resolve(&pb.Answer{RunId: "run", Answer: &pb.Answer_Ticket{Ticket: signed}})
			runner.Start(start, nil)
		}
		defer runner.Commit("run")
		return (<-reports).GetFinished()
	}

	var used *pb.Ticket
	if finished := try(func(c *pb.Ticket_Claims) *pb.Ticket { used = must(ticket.Sign(key, c)); return used }); finished.Refusal != nil {
		t.Fatal(finished.Refusal)
	}
	for want, answer := range map[string]func(*pb.Ticket_Claims) *pb.Ticket{
		"another run":  func(*pb.Ticket_Claims) *pb.Ticket { return used },
		"the approver": func(*pb.Ticket_Claims) *pb.Ticket { return nil },
		"not signed":   func(c *pb.Ticket_Claims) *pb.Ticket { return must(ticket.Sign(must(ticket.OpenKey(t.TempDir())), c)) },
		"another host": func(c *pb.Ticket_Claims) *pb.Ticket { c.HostId = "node/b"; return must(ticket.Sign(key, c)) },
		"expired":      func(c *pb.Ticket_Claims) *pb.Ticket { c.ValidFor = nil; return must(ticket.Sign(key, c)) },
		"withdrawn":    func(c *pb.Ticket_Claims) *pb.Ticket { c.Resolution = nil; return must(ticket.Sign(key, c)) },
	} {
		if finished := try(answer); !strings.Contains(finished.GetRefusal().GetMessage(), want) {
			t.Errorf("want a refusal with %q, got %v", want, finished)
		}
	}
	if count := string(must(os.ReadFile(filepath.Join(workspace, "count")))); count != "x\n" {
		t.Errorf("it ran %q", count)
	}
}

// attach returns what a runner reports, but for starts.
func attach(t *testing.T, runner *Runner) <-chan *pb.LinkRequest {
	outbox, reports := rpc.NewOutbox[pb.LinkRequest](), make(chan *pb.LinkRequest, 10)
	runner.Attach(outbox)
	go func() {
		_ = outbox.Deliver(t.Context(), func(report *pb.LinkRequest) error {
			if report.GetStarted() == nil {
				reports <- report
			}
			return nil
		})
	}()
	return reports
}

// Judging can take seconds, while the shell's start-up files are read.
func TestARunThatIsStoppedWhileItIsJudgedNeverStarts(t *testing.T) {
	home := t.TempDir()
	launcher := must(proctree.NewLauncher(proctree.Options{Name: home}))
	defer launcher.Close()
	runner := must(New(Config{
		Name: "the host", Home: home, Dir: home, Env: os.Environ(), Shell: must(shell.Choose("sh")), Launcher: launcher, Log: hclog.NewNullLogger(),
		Approvals: config.OpenApprovals(home),
	}))
	defer runner.Close()
	reports := attach(t, runner)
	try := func(whileJudged func()) *pb.Finished {
		runner.SentApprovals = func([]byte) (*config.Approvals, error) {
			whileJudged()
			return runner.Approvals.Load()
		}
		runner.Start(&pb.Start{
			RunId: "run", AgentId: "main", Command: []byte("sleep 60"), Workspace: home, CaptureBytes: 1 << 16,
			Policy: &pb.Policy{MaxNesting: 64, Levels: []*pb.Policy_Level{{Layer: "test", Security: "full", Ask: "off"}}},
		}, nil)
		defer runner.Commit("run")
		return (<-reports).GetFinished()
	}

	if outcome := try(func() { runner.Stop(&pb.Stop{RunId: "run"}) }).GetOutcome(); outcome.GetReason() != pb.ExitReason_EXIT_REASON_MANUAL_CANCEL || outcome.GetDuration() != nil {
		t.Errorf("want a cancel of what never ran, got %v", outcome)
	}
	if finished := try(func() { runner.Abandon("the lease ran out") }); finished.GetRefusal().GetMessage() != "the lease ran out before the command started" {
		t.Errorf("want a refusal, got %v", finished)
	}
}
