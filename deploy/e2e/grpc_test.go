//go:build unix

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

func issue(w *harness.World, flags ...string) identity.Files {
	dir := w.T.TempDir()
	w.CLI(append([]string{"cert", "issue", "--agent", "robot", dir}, flags...)...)
	return identity.Files{Roots: filepath.Join(dir, "ca.pem"), Cert: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem")}
}

func dial(w *harness.World, address string, files identity.Files) *client.Client {
	gateway, err := client.Dial(address, files)
	w.Must(err)
	w.T.Cleanup(func() { _ = gateway.Close() })
	return gateway
}

func wantStatus(t *testing.T, err error, code codes.Code, word string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), word) {
		t.Errorf("want %v with %q, got %v", code, word, err)
	}
}

func TestGrpcurlRunsACommand(t *testing.T) {
	grpcurl := harness.Need(t, "grpcurl")
	w := newWorld(t)
	files := issue(w)
	out, err := exec.Command(grpcurl, "-cacert", files.Roots, "-cert", files.Cert, "-key", files.Key,
		"-d", `{"command":"echo $((6*7))"}`, w.State().Gateway.GRPC, "reins.v1.ExecService/Exec").CombinedOutput()
	if err != nil || !strings.Contains(string(out), `"aggregated": "42\n"`) {
		t.Errorf("%v: %s", err, out)
	}
}

func TestCertificatesAreChecked(t *testing.T) {
	w := newWorld(t)
	ctx, files, state := t.Context(), issue(w), w.State()
	touch := &pb.ExecRequest{Command: "touch marker"}

	robot := dial(w, state.Gateway.GRPC, files)
	_, err := robot.Admin.CreateToken(ctx, &pb.CreateTokenRequest{AgentId: "main"})
	wantStatus(t, err, codes.PermissionDenied, `"agent" may not call`)
	_, err = robot.Run(metadata.AppendToOutgoingContext(ctx, rpc.AgentHeader, "main"), touch)
	wantStatus(t, err, codes.PermissionDenied, "may not act as")
	_, err = robot.Run(ctx, &pb.ExecRequest{Command: "touch marker", Envelope: &pb.Envelope{Launch: &pb.Launch{Env: [][]byte{[]byte("PATH=/tmp")}}}})
	wantStatus(t, err, codes.PermissionDenied, "lend")

	_, err = dial(w, state.Gateway.GRPC, identity.LocalFiles(filepath.Join(w.Home, "identity"), identity.Node)).Run(ctx, touch)
	wantStatus(t, err, codes.PermissionDenied, `"node" may not call`)
	_, err = dial(w, state.Approver.GRPC, files).Run(ctx, touch)
	wantStatus(t, err, codes.Unavailable, "not a gateway")

	foreign := issue(harness.New(t))
	_, err = dial(w, state.Gateway.GRPC, foreign).Run(ctx, touch)
	wantStatus(t, err, codes.Unavailable, "not trusted")
	foreign.Roots = files.Roots
	_, err = dial(w, state.Gateway.GRPC, foreign).Run(ctx, touch)
	wantStatus(t, err, codes.Unavailable, "certificate")
	w.Absent("marker")

	brief := dial(w, state.Gateway.GRPC, issue(w, "--ttl", "4s"))
	_, err = brief.Process.List(ctx, &pb.ListRequest{})
	w.Must(err)
	w.Await("the certificate to expire on its open connection", func() bool {
		time.Sleep(100 * time.Millisecond)
		_, err = brief.Process.List(ctx, &pb.ListRequest{})
		return err != nil
	})
	wantStatus(t, err, codes.Unauthenticated, "expired")
}

func TestGoClient(t *testing.T) {
	w := newWorld(t)
	ctx, gateway := t.Context(), w.GRPC()
	events, err := gateway.Process.WatchEvents(ctx, &pb.WatchEventsRequest{})
	w.Must(err)
	_, err = events.Recv()
	w.Must(err)
	run, err := gateway.Run(ctx, &pb.ExecRequest{Command: "read -r x; echo got $x; exit 2", Background: true})
	w.Must(err)
	_, err = gateway.Process.Write(ctx, &pb.WriteRequest{SessionId: run.SessionId, Data: []byte("it\n")})
	w.Must(err)
	event, err := events.Recv()
	if exited := event.GetExited(); err != nil || exited.RunId != run.RunId || exited.GetExitCode() != 2 || exited.Aggregated != "got it\n" {
		t.Errorf("%v, %v", event, err)
	}
	_, err = gateway.Run(ctx, &pb.ExecRequest{Command: "true", Host: "node"})
	if wantStatus(t, err, codes.Unavailable, "node"); rpc.IsDisconnect(err) {
		t.Error("a refusal reads as a broken connection")
	}
}

// The project's own toolchain stands in for an agent's real work.
func TestARealBuild(t *testing.T) {
	w := newWorld(t)
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	w.Must(err)
	w.Env = append(w.Env, "GOCACHE="+strings.TrimSpace(string(cache)))
	w.Up() // Started by `reins exec`, the services would not have the cache.
	w.Write("go.mod", "module hello\n")
	w.Write("main.go", "package main\nfunc main() { println(\"built\") }\n")
	if got := w.Try(nil, "exec", "--", "go", "run", "."); got != (harness.Exit{Stderr: "built\n"}) {
		t.Errorf("reins exec: %+v", got)
	}
	w.Finish(w.Exec("go build -o hello . && ./hello", args{"yieldMs": 0}).Running()).Exited(0, "built\n")
}
