//go:build unix

package e2e

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/rpc"
)

var (
	malformedSeed   = flag.Uint64("malformed.seed", 1, "chooses the malformed requests")
	malformedRounds = flag.Int("malformed.rounds", 10, "how many malformed requests each role sends to each RPC and route")
)

const (
	// hung is how long a call may take. It is no measure of speed.
	hung = 3 * time.Minute
	// glance is how long a stream is listened to, since it may rightly stay silent.
	glance = 50 * time.Millisecond
)

// soundValues returns what makes sense in a request. Its commands end at once and change nothing, and its paths are in the workspace.
func soundValues(w *harness.World) harness.Sound {
	public, private, _ := ed25519.GenerateKey(nil)
	encoded, _ := x509.MarshalPKIXPublicKey(public)
	request, _ := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, private)
	hash := strings.Repeat("h", 32)
	return harness.Sound{
		"exec!": nil, "hello!": nil, "open!": nil, "resolution!": nil, "subject!": nil, "invitation!": nil, "decider!": nil, "incarnation!": nil, "protocol!": nil,
		"command!": {"true", "echo a | cat"}, "argv": {"true"}, "workdir": {w.Workspace}, "dir": {w.Workspace}, "folder": {w.Workspace}, "path": {w.Path("copied")},
		"host": {"gateway", "node"}, "node": {"spare"}, "security": {"allowlist", "deny"}, "ask": {"off"}, "sessionkey": {"side"}, "agentid!": {"main"}, "agent": {"main"},
		"input": {"*** Begin Patch\n*** Add File: added\n+a\n*** End Patch"}, "tool!": {"exec", "process", "apply_patch", "nodes"},
		"argsjson!": {`{"command": "true"}`, `{"action": "list"}`, "{}"}, "signal": {"SIGINT", "0"}, "keys": {"Enter", "C-"}, "hex": {"1b"},
		"name": {"absent", "a"}, "role!": {"node", "agent", "operator"}, "labels": {"a", "a=b"}, "list": {"allowlist", "denylist"}, "pattern!": {"basename"}, "preset": {"coding"},
		"publickey!": {string(public), string(encoded)}, "certificaterequest!": {string(request)}, "codehash!": {hash}, "secrethash!": {hash},
		"decision!": {"deny", "allow-once", "allow-always"}, "scope": {"exact", "program"}, "status": {"running"}, "kind": {"run"}, "cursor": {"0", "1"},
	}
}

// addRuns gives the sound values a terminal that runs, a run that has ended, and one that waits for a person.
func addRuns(w *harness.World, sound harness.Sound) {
	w.T.Helper()
	start := func(call args) harness.Reply {
		return w.Send(w.Token("main"), args{"tool": "exec", "sessionKey": "kept", "args": call})
	}
	waiting := start(args{"command": "true", "ask": "always", "yieldMs": 0})
	runs := []string{start(args{"command": "cat", "pty": true, "background": true}).RunID, start(args{"command": "echo a", "background": true}).RunID, waiting.RunID}
	sound["sessionid!"], sound["runid!"], sound["id!"] = runs, runs, append(runs, waiting.ApprovalID)
}

// stillWorks requires a command, an approval and a whole audit log, for an agent that no malformed request names.
func stillWorks(w *harness.World) {
	w.T.Helper()
	call := func(tool string, call args) harness.Reply {
		return w.Send(w.Token("bystander"), args{"tool": tool, "args": call})
	}
	var asked harness.Reply
	w.Await("a request for approval", func() bool {
		asked = call("exec", args{"command": "echo well", "ask": "always", "yieldMs": 0, "idempotencyKey": "well"})
		return asked.ApprovalID != ""
	})
	w.CLI("approve", asked.ApprovalID, "allow-once")
	w.Await("the command", func() bool {
		return call("process", args{"action": "poll", "sessionId": asked.SessionID, "timeout": 1000}).Aggregated == "well\n"
	})
	w.CLI("approvals", "list")
	w.CLI("audit", "verify")
}

// methods lists the RPCs of the services that keep chooses.
func methods(keep func(service string) bool) (all []protoreflect.MethodDescriptor) {
	for file := range func(yield func(protoreflect.FileDescriptor) bool) {
		protoregistry.GlobalFiles.RangeFilesByPackage("reins.v1", yield)
	} {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := 0; j < service.Methods().Len() && keep(string(service.Name())); j++ {
				all = append(all, service.Methods().Get(j))
			}
		}
	}
	slices.SortFunc(all, func(a, b protoreflect.MethodDescriptor) int {
		return strings.Compare(string(a.FullName()), string(b.FullName()))
	})
	return all
}

// callers holds a connection for each role and server.
type callers map[string]*grpc.ClientConn

func (c callers) add(w *harness.World, name, address string, config *tls.Config) {
	conn, err := rpc.Dial(func() (string, error) { return address, nil }, config)
	w.Must(err)
	w.T.Cleanup(func() { _ = conn.Close() })
	c[name] = conn
}

// credential returns a new certificate of the stack's CA, or none for an empty role.
func credential(w *harness.World, id identity.ID) *tls.Config {
	authority, err := identity.OpenAuthority(home.Dir(w.Home).Identity())
	w.Must(err)
	key, keyPEM, err := identity.NewKey()
	w.Must(err)
	config := identity.AnonymousTLS(authority.Roots())
	if id.Role != "" {
		cert, err := authority.Issue(id, key.Public(), time.Hour)
		w.Must(err)
		config, err = identity.HeldTLS(authority.Roots(), cert, keyPEM)
		w.Must(err)
	}
	return config
}

// joinAsNode pairs a node that has no process.
func joinAsNode(w *harness.World, name string) *tls.Config {
	code, err := pairing.Decode(w.CLI("pair", "--name", name))
	w.Must(err)
	node := &pairing.Membership{Dir: w.T.TempDir()}
	w.Must(node.Join(w.T.Context(), code))
	return node.TLS()
}

// send makes a call, and returns how it ended. A stream is given up after listen.
func send(ctx context.Context, conn *grpc.ClientConn, method protoreflect.MethodDescriptor, listen time.Duration, requests ...proto.Message) error {
	name, streams := fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()), method.IsStreamingServer()
	ctx, cancel := context.WithTimeout(ctx, hung)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: method.IsStreamingClient(), ServerStreams: streams}, name, grpc.WaitForReady(true))
	if err != nil {
		return err
	} else if streams {
		defer time.AfterFunc(listen, cancel).Stop()
	}
	for _, request := range requests {
		_ = stream.SendMsg(request) // RecvMsg tells why.
	}
	_ = stream.CloseSend()
	for err = stream.RecvMsg(dynamicpb.NewMessage(method.Output())); err == nil && streams; {
		err = stream.RecvMsg(dynamicpb.NewMessage(method.Output()))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// admits reports whether the server has the method, and lets this role call it.
func admits(w *harness.World, conn *grpc.ClientConn, method protoreflect.MethodDescriptor) bool {
	// A stranger's connection does not last.
	for range 3 {
		err := send(w.T.Context(), conn, method, time.Second, dynamicpb.NewMessage(method.Input()))
		if said := fmt.Sprint(err); !rpc.IsDisconnect(err) {
			return status.Code(err) != codes.Unimplemented && !strings.Contains(said, "may not call") && !strings.Contains(said, "needs a client certificate")
		}
	}
	return true
}

// pester sends malformed requests to an RPC, under each role that may call it.
func (c callers) pester(w *harness.World, method protoreflect.MethodDescriptor, sound harness.Sound) {
	reached := false
	for _, role := range slices.Sorted(maps.Keys(c)) {
		if !admits(w, c[role], method) {
			continue
		}
		reached = true
		m, reported := harness.NewMischief(*malformedSeed, role+string(method.FullName()), sound), map[string]bool{}
		for range *malformedRounds {
			m.Next()
			var requests []proto.Message
			for len(requests) == 0 || method.IsStreamingClient() && m.IntN(4) > 0 {
				request := dynamicpb.NewMessage(method.Input())
				m.Fill(request, len(requests) == 0)
				requests = append(requests, request)
			}
			ctx := w.T.Context()
			if m.IntN(10) == 0 {
				ctx = metadata.AppendToOutgoingContext(ctx, m.Pick(rpc.AgentHeader, "traceparent"), m.Pick("", "-", "a/b"))
			}
			err := send(ctx, c[role], method, glance, requests...)
			if size := len(status.Convert(err).Message()); size > 2000 {
				w.T.Errorf("%s as %s: a status of %d bytes, which some clients can't take", method.FullName(), role, size)
			}
			switch status.Code(err) {
			case codes.Unknown, codes.Internal, codes.DataLoss, codes.DeadlineExceeded:
				if said := fmt.Sprintf("%.300v", err); !reported[said[:min(80, len(said))]] {
					reported[said[:min(80, len(said))]] = true
					w.T.Errorf("%s as %s: %s\nfor %.600v", method.FullName(), role, said, requests)
				}
			}
		}
		// gRPC itself refuses what is no protobuf, and its specification wants Internal for that.
		garbage := dynamicpb.NewMessage(method.Input())
		garbage.SetUnknown([]byte{0x0a, 0xff})
		if err := send(w.T.Context(), c[role], method, hung, garbage); err == nil {
			w.T.Errorf("%s as %s took what is no protobuf", method.FullName(), role)
		}
	}
	if !reached {
		w.T.Errorf("no role reached %s", method.FullName())
	}
}

// servedApart lists the services that need more than a plain stack, and have tests of their own.
var servedApart = []string{"ReplicaService", "SandboxLinkService", "PodService"}

func TestMalformedCalls(t *testing.T) {
	w := newWorld(t)
	w.Up()
	state, dir, all := w.State(), home.Dir(w.Home), callers{}
	for _, id := range []identity.ID{
		{}, {Role: identity.Agent, Name: "main"}, {Role: identity.Operator, Name: identity.Local}, {Role: identity.Approver, Name: identity.Local},
		{Role: identity.ConsoleViewer, Name: "a"}, {Role: identity.ConsoleApprover, Name: "a"}, {Role: identity.ConsoleAdmin, Name: "a"},
	} {
		all.add(w, id.String()+" at the gateway", state.Gateway.GRPC, credential(w, id))
	}
	w.Pair("spare", "--allow-remote-policy")
	joinAsNode(w, "absent")
	all.add(w, "a node", state.Gateway.GRPC, joinAsNode(w, "pestering"))
	gateway, decider := identity.LocalFiles(dir.Identity(), identity.Gateway), identity.LocalFiles(dir.Approver(), identity.Decider)
	decider.Roots = gateway.Roots
	stranger := gateway.ClientTLS(identity.Approver)
	stranger.GetClientCertificate = nil
	all.add(w, "a stranger at the approver", state.Approver.GRPC, stranger)
	all.add(w, "the operator at the approver", state.Approver.GRPC, identity.LocalFiles(dir.Identity(), identity.Operator).ClientTLS(identity.Approver))
	all.add(w, "the gateway", state.Approver.GRPC, gateway.ClientTLS(identity.Approver))
	all.add(w, "a decider", state.Approver.GRPC, decider.ClientTLS(identity.Approver))

	kept := soundValues(w)
	addRuns(w, kept)
	for _, method := range methods(func(service string) bool { return !slices.Contains(servedApart, service) }) {
		sound := maps.Clone(kept)
		switch method.Name() {
		case "Directive":
			sound["text!"] = []string{"/exec", "/exec host=", "/exec node=spare security=deny", "/exec worker=spare", "/elevated full", "/stop", "/approve"}
		case "Await":
			delete(sound, "id!") // It rightly waits for one that is pending.
		}
		all.pester(w, method, sound)
		if name := string(method.Name()); strings.HasPrefix(name, "Stop") || slices.Contains([]string{"Decide", "Withdraw", "Directive", "Kill", "Remove", "Write"}, name) {
			addRuns(w, kept)
		}
	}
	stillWorks(w)
}
