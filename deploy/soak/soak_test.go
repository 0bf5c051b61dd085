//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store/testdb"
)

const binVariable = "REINS_SOAK_BIN"

func TestMain(m *testing.M) {
	if enterIsolation() {
		os.Exit(m.Run())
	}
	os.Exit(harness.Main(m))
}

// isolated returns the built programs if the test runs in namespaces of its own. If not, it runs it there and returns "".
func isolated(t *testing.T) (bin string) {
	if enterIsolation() {
		return os.Getenv(binVariable)
	}
	harness.Need(t, "bwrap")
	var said bytes.Buffer
	err := isolate(t.Context(), &said, []string{binVariable + "=" + harness.New(t).Bin}, "-test.v", "-test.run=^"+t.Name()+"$")
	// The inner test's verdict must not read as one more of this program's.
	switch report := strings.ReplaceAll(said.String(), "--- ", ""); {
	case errors.Is(err, errNoNamespaces) || strings.Contains(report, "SKIP"):
		t.Skip(err, report)
	case err != nil || !strings.Contains(report, "PASS: "+t.Name()):
		t.Errorf("%v\n%s", err, report)
	}
	return ""
}

// shortSoak has each kind of fault at least once.
func shortSoak(t *testing.T, postgres bool) {
	if bin := isolated(t); bin != "" {
		if err := soak(t.Context(), options{bin: bin, seed: 1, commands: 600, faults: 28, postgres: postgres}); errors.Is(err, testdb.ErrMissing) {
			t.Skip(err)
		} else if err != nil {
			t.Error(err)
		}
	}
}

func TestSoakOnSQLite(t *testing.T) { shortSoak(t, false) }

func TestSoakOnPostgreSQL(t *testing.T) { shortSoak(t, true) }

type call func(*pb.ExecRequest) (*pb.ExecResponse, error)

// defective is a gateway with a fault planted around its Exec.
type defective struct {
	pb.ExecServiceClient
	around func(call, *pb.ExecRequest) (*pb.ExecResponse, error)
}

func (d defective) Exec(ctx context.Context, request *pb.ExecRequest, _ ...grpc.CallOption) (*pb.ExecResponse, error) {
	return d.around(func(request *pb.ExecRequest) (*pb.ExecResponse, error) { return d.ExecServiceClient.Exec(ctx, request) }, proto.CloneOf(request))
}

func altering(change func(*pb.Run)) func(call, *pb.ExecRequest) (*pb.ExecResponse, error) {
	return func(exec call, request *pb.ExecRequest) (*pb.ExecResponse, error) {
		response, err := exec(request)
		if err == nil {
			change(response.Run)
		}
		return response, err
	}
}

// runningAside runs the command where Reins can't see it, as a host would that kept no record of it.
func runningAside(next call, request *pb.ExecRequest) (*pb.ExecResponse, error) {
	_ = exec.Command("sh", "-c", request.Command).Run() // Its marks show that it ran.
	return next(request)
}

func TestTheCheckerCatchesPlantedFaults(t *testing.T) {
	bin := isolated(t)
	if bin == "" {
		return
	}
	ctx := t.Context()
	r, err := newRig(ctx, options{bin: bin, commands: 100})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	defer func() { must(r.close()) }()
	must(err)
	// With a long lease no run is lost, however the machine stalls.
	must(r.configure(patience, patience))
	base, err := r.warmUp(ctx)
	must(err)
	must(errors.Join(r.awaitQuiet(ctx), r.verdict.broken()))

	var orphan *exec.Cmd
	plants := []struct {
		fault, kind string
		caught      property
		around      func(call, *pb.ExecRequest) (*pb.ExecResponse, error)
	}{
		{"a second start", "retried with a key", runsOnce, runningAside},
		{"a key that is ignored", "sent thrice at once", runsOnce, func(exec call, request *pb.ExecRequest) (*pb.ExecResponse, error) {
			request.Envelope = nil
			return exec(request)
		}},
		{"a start before the approval", "approved", runsAllowed, runningAside},
		{"a start against a rule", "denied by a rule", runsAllowed, runningAside},
		{"an end that changes", "foreground with no key", endsOnce, altering(func(run *pb.Run) {
			run.Status, run.ExitReason = pb.RunStatus_RUN_STATUS_FAILED, pb.ExitReason_EXIT_REASON_LOST
		})},
		{"a run that was never stored", "foreground with no key", endsOnce, func(call, *pb.ExecRequest) (*pb.ExecResponse, error) {
			return &pb.ExecResponse{Run: &pb.Run{RunId: "forgotten", Status: pb.RunStatus_RUN_STATUS_FAILED, ExitReason: pb.ExitReason_EXIT_REASON_LOST}}, nil
		}},
		{"a wrong exit code", "foreground with no key", tellsTruth, altering(func(run *pb.Run) { run.ExitCode = new(int32(9)) })},
		{"a line that is lost", "large output", exactOutput, altering(func(run *pb.Run) { _, run.Aggregated, _ = strings.Cut(run.Aggregated, "\n") })},
		{"a byte that is changed", "foreground with no key", exactOutput, altering(func(run *pb.Run) { run.Aggregated = strings.Replace(run.Aggregated, "1", "2", 1) })},
		{"a process that is left", "leaves processes", noOrphans, altering(func(run *pb.Run) {
			orphan = exec.Command("sleep", run.Title)
			must(orphan.Start())
			must(await(ctx, "the orphan", func() bool { return strings.Contains(readProc(orphan.Process.Pid, "cmdline"), run.Title) }))
		})},
	}
	sound := r.gateway.Exec
	var planted []string
	for _, plant := range plants {
		r.gateway.Exec = defective{sound, plant.around}
		j := r.newJob("gateway", kinds[slices.IndexFunc(kinds, func(k *kind) bool { return k.name == plant.kind })])
		j.run(ctx)
		planted = append(planted, strconv.Itoa(j.id))
	}
	r.gateway.Exec = sound
	must(errors.Join(orphan.Process.Kill(), r.checkRecords(ctx), r.checkMarks(ctx)))
	for i, plant := range plants {
		if !slices.ContainsFunc(r.verdict.violations[plant.caught], func(how string) bool { return strings.HasPrefix(how, planted[i]) }) {
			t.Errorf("%s was not found to violate that %s", plant.fault, plant.caught)
		}
	}
	for _, violations := range r.verdict.violations {
		for _, how := range violations {
			if id, _, _ := strings.Cut(how, " "); !slices.Contains(planted, id) {
				t.Errorf("nothing was planted here: %s", how)
			}
		}
	}

	// Calls that never end hold on to some of everything, as a leak would.
	leaking, stop := context.WithCancel(ctx)
	defer stop()
	for range 40 {
		caller, err := r.Client(ctx, "gateway")
		must(err)
		defer caller.Close()
		stream, err := caller.Exec.ExecStream(leaking)
		must(err)
		request := &pb.ExecRequest{Command: r.marks.program(allowed) + " 999999999 stay 1", Input: make([]byte, 1<<20)}
		must(stream.Send(&pb.ExecStreamRequest{Message: &pb.ExecStreamRequest_Start_{Start: &pb.ExecStreamRequest_Start{Exec: request}}}))
		_, err = stream.Recv()
		must(err)
	}
	must(os.WriteFile(filepath.Join(diskPath("node-a"), "left"), make([]byte, 1<<20), 0o600))
	now, err := r.measure(ctx)
	must(err)
	for _, leak := range []gauge{{"gateway", descriptors}, {"gateway", goroutines}, {"gateway", heap}, {"all", processes}, {"node-a", diskSpace}} {
		if !slices.Contains(base.exceeded(now), leak) {
			t.Errorf("%v went from %d to %d, which was not found to be a leak", leak, base.usage[leak], now[leak])
		}
	}
}

func TestAGapMustBeCountedExactly(t *testing.T) {
	printed := numbers{firstID, 4}
	for text, exact := range map[string]bool{
		"100000000\n100000001\n100000002\n100000003\n":         true,
		"100000000\n[... 20 bytes omitted ...]\n100000003\n":   true,
		"10000\n[... 32 bytes omitted ...]\n03\n":              true,
		"[... 40 bytes omitted ...]\n":                         true,
		"100000000\n[... 22 bytes omitted ...]\n100000003\n":   false,
		"100000000\n[... 19 bytes omitted ...]\n100000003\n":   false,
		"100000000\n[... 20 bytes omitted ...]\n100000002\n":   false,
		"100000000\n100000003\n":                               false,
		"100000000\n100000001\n100000001\n100000003\n":         false,
		"100000000\n100000001\n100000002\n100000003\n1000\n\n": false,
	} {
		if _, err := printed.matchText(0, printed.size(), []byte(text)); (err == nil) != exact {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestTooLittleSuccessProvesNothing(t *testing.T) {
	v, places := newVerdict(), []place{"gateway"}
	for _, k := range kinds {
		if v.unproven(places) == nil {
			t.Fatalf("it passes without %q", k.name)
		}
		v.count(outcomes, succeeded)
		v.count(byKind, k.name)
		v.count(byPlace, "gateway")
	}
	if err := v.unproven(places); err != nil || v.unproven([]place{"gateway", "node-a"}) == nil {
		t.Errorf("with each kind: %v, and a host with no success must fail it", err)
	}
	for range len(kinds) + 1 {
		v.count(outcomes, "unavailable")
	}
	if v.unproven(places) == nil {
		t.Error("it passes though most commands were refused")
	}
}
