package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/stack"
)

func TestNetwork(t *testing.T) {
	t.Parallel()
	// These wait nearly all the time, so they share one of the places for parallel tests.
	var cases sync.WaitGroup
	for name, test := range map[string]func(*testing.T){
		"partition within the grace": partitionWithinGrace,
		"partition past the grace":   partitionPastGrace,
		"start held up on the way":   startHeldUp,
		"silent link":                silentLink,
		"flood on a slow link":       floodOnSlowLink,
		"link that slows down":       linkThatSlowsDown,
		"clock ahead":                func(t *testing.T) { skewedClock(t, time.Hour) },
		"clock behind":               func(t *testing.T) { skewedClock(t, -time.Hour) },
	} {
		cases.Go(func() { t.Run(name, test) })
	}
	cases.Wait()
}

const defaultGrace = 120

// farNode is a world whose worker is a node across a network.
type farNode struct {
	*harness.World
	*harness.Network
	node *stack.Node
}

func newFarNode(t *testing.T) farNode {
	w := harness.New(t)
	network := w.Isolate()
	f := farNode{w, network, network.Place(w.Share(w.NewNode()))}
	f.setGrace(defaultGrace)
	return f
}

func (f farNode) setGrace(seconds int) {
	f.Config(fmt.Sprintf(`{gateway: {grpcListen: %q, hostGraceSeconds: %d}, tools: {exec: {worker: "far"}}}`, harness.GatewayListen, seconds))
}

func (f farNode) join() farNode {
	f.Join(f.node, "far", "--gateway", harness.GatewayListen)
	return f
}

func (f farNode) connected() bool {
	nodes, err := f.Nodes()
	f.Must(err)
	return nodes[0].Connected
}

// links counts how often the node has connected.
func (f farNode) links() int { return strings.Count(f.node.Log(), "connected to the gateway") }

// awaitSlowly is Await for what takes longer than its patience.
func (f farNode) awaitSlowly(what string, holds func() bool) {
	f.T.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.T.Fatalf("gave up waiting for %s", what)
		}
	}
}

// piped is a `reins exec` on the node, with its stdout in a file.
type piped struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout func() string
	stderr bytes.Buffer
	exited chan struct{}
}

func (f farNode) pipe(command string) *piped {
	file, err := os.CreateTemp(f.Dir, "stdout")
	f.Must(err)
	defer file.Close()
	p := &piped{cmd: f.Command("exec", "--host", "node", "--", command), exited: make(chan struct{})}
	p.stdout = func() string {
		data, err := os.ReadFile(file.Name())
		f.Must(err)
		return string(data)
	}
	p.cmd.Stdout, p.cmd.Stderr = file, &p.stderr
	p.stdin, err = p.cmd.StdinPipe()
	f.Must(err)
	f.Must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // See ProcessState.
		close(p.exited)
	}()
	f.T.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		<-p.exited
	})
	return p
}

func (p *piped) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (f farNode) wantExit(p *piped, code int, stdout string) {
	f.T.Helper()
	f.awaitSlowly("the pipe's end", p.ended)
	if got := p.stdout(); p.cmd.ProcessState.ExitCode() != code || got != stdout {
		f.T.Errorf("want code %d and %d bytes, got %v and %d bytes, %.80q: %s", code, len(stdout), p.cmd.ProcessState, len(got), got, &p.stderr)
	}
}

// seqText is what `seq from to` prints.
func seqText(from, to int) string {
	var text strings.Builder
	for i := from; i <= to; i++ {
		fmt.Fprintln(&text, i)
	}
	return text.String()
}

func partitionWithinGrace(t *testing.T) {
	f := newFarNode(t).join()
	ending := f.Start("echo x >> count; echo before; until [ -e cut ]; do sleep .1; done; seq 1 2000; exit 7")
	reading := f.Start("cat")
	echo := f.pipe("cat; exit 3")
	f.See(ending, "before")
	f.Process("write", reading, args{"data": "before\n"}).OK()
	// Slowed down, stdin and its echo are both under way when the cut comes.
	f.Limit("4mbit")
	input := seqText(1, 300_000)
	go func() {
		defer echo.stdin.Close()
		_, _ = io.WriteString(echo.stdin, input)
	}()
	f.Await("the first of the echo", func() bool { return len(echo.stdout()) > 100_000 })

	f.Cut()
	healAt := time.Now().Add(30 * time.Second)
	f.Write("cut", "")
	// Whether or not this write outlasts the cut, it is repeated under its key.
	write := args{"tool": "process", "idempotencyKey": "k", "args": args{"action": "write", "sessionId": reading, "data": "during\n"}}
	token := f.Token("main")
	var writer sync.WaitGroup
	writer.Go(func() { _, _ = f.Post(t.Context(), token, write.JSON()) })
	time.Sleep(time.Until(healAt))
	if len(echo.stdout()) == len(input) {
		t.Fatal("the echo was over before the cut")
	}
	f.Limit("1gbit")
	f.Heal()

	f.wantExit(echo, 3, input)
	f.Finish(ending).Exited(7, "before\n"+seqText(1, 2000))
	writer.Wait()
	f.Send(token, write).OK()
	f.Process("write", reading, args{"data": "after\n", "eof": true}).OK()
	f.Finish(reading).Exited(0, "before\nduring\nafter\n")
	if ran := f.Read("count"); ran != "x\n" {
		t.Errorf("it ran %q", ran)
	}
}

func partitionPastGrace(t *testing.T) {
	f := newFarNode(t)
	f.setGrace(8)
	f.join().outlastLease()
}

// outlastLease cuts the network until a command is lost, and sees the node come back.
func (f farNode) outlastLease() {
	witness := f.NewWitness()
	session := f.Start(witness.Hold + "echo x >> count; trap '' TERM; (setsid sleep 600 &); echo up; sleep 600")
	f.See(session, "up")
	f.Cut()
	f.Finish(session).Ended("failed", "lost").Warned("hostGraceSeconds")
	witness.Gone()
	f.Exec("touch marker").Refused(503, "far")

	f.Heal()
	f.awaitSlowly("the node to come back", f.connected)
	f.Exec("cat count").Exited(0, "x\n")
	f.Process("poll", session).Ended("failed", "lost")
	f.Absent("marker")
}

// A start that sat in TCP's buffers used to run after its caller had been told that it was lost.
func startHeldUp(t *testing.T) {
	f := newFarNode(t)
	f.setGrace(3)
	f.join().Exec("true").Exited(0, "")
	f.Cut()
	reply := f.Exec("touch marker", args{"yieldMs": 60000})
	reply.Check(reply.ExitReason == "lost" || reply.Code == 503, "a lost or refused run")
	f.Heal()
	f.awaitSlowly("the node to come back", f.connected)
	f.Exec("echo again").Exited(0, "again\n")
	f.Absent("marker")
}

func silentLink(t *testing.T) {
	f := newFarNode(t).join()
	witness := f.NewWitness()
	session := f.Start(witness.Hold + "echo up; sleep 600")
	f.See(session, "up")
	f.Cut()
	f.awaitSlowly("the node to notice", func() bool { return strings.Contains(f.node.Log(), "no link to the gateway") })
	f.awaitSlowly("the gateway to notice", func() bool { return !f.connected() })
	// Both have noticed before the lease has ended.
	if !witness.Alive() {
		t.Error("the command was ended")
	}
	f.Heal()
	f.awaitSlowly("the node to come back", f.connected)
	f.Process("kill", session).OK()
	f.Finish(session).Ended("completed", "manual-cancel")
	witness.Gone()
}

func floodOnSlowLink(t *testing.T) {
	f := newFarNode(t).join()
	f.Limit("256kbit")
	witness := f.NewWitness()
	victim := f.Start(witness.Hold + "echo up; sleep 600")
	f.See(victim, "up")
	const size = 3 << 20
	flood := f.pipe(fmt.Sprint("head -c ", size, " /dev/zero"))
	f.Await("the flood", func() bool { return len(flood.stdout()) >= 64<<10 })

	f.Process("kill", victim).OK()
	f.Finish(victim).Ended("completed", "manual-cancel")
	witness.Gone()
	f.Exec("echo small; exit 4", args{"yieldMs": 60000}).Exited(4, "small\n")
	if got := len(flood.stdout()); got >= 1<<20 {
		t.Errorf("the kill and the result came only after %d bytes of the flood", got)
	}
	f.Limit("1gbit")
	f.wantExit(flood, 0, strings.Repeat("\x00", size))
}

// TCP's buffers grow while a link is fast. Once it is slow, a ping waits long behind what they hold.
func linkThatSlowsDown(t *testing.T) {
	f := newFarNode(t).join()
	const fast, slow = 32 << 20, 3 << 20
	flood := f.pipe(fmt.Sprintf("head -c %d /dev/zero; read -r _; head -c %d /dev/zero", fast, slow))
	f.awaitSlowly("the fast part", func() bool { return len(flood.stdout()) == fast })
	f.Limit("192kbit")
	_, err := io.WriteString(flood.stdin, "\n")
	f.Must(err)
	time.Sleep(40 * time.Second)
	f.Limit("1gbit")
	f.wantExit(flood, 0, strings.Repeat("\x00", fast+slow))
	// The flood may cost the control stream so many packets that TCP gives up on it, which loses nothing.
	if log := f.node.Log(); strings.Contains(log, "keepalive") || f.links() > 3 {
		t.Errorf("the node connected %d times:\n%s", f.links(), log)
	}
}

func skewedClock(t *testing.T, skew time.Duration) {
	f := newFarNode(t)
	const grace = 8
	f.setGrace(grace)
	f.Skew(f.node, skew)
	f.join()
	stamp, _, _ := strings.Cut(f.node.Log(), " ")
	if logged, err := time.Parse("2006-01-02T15:04:05.000Z0700", stamp); err != nil || time.Until(logged).Round(time.Hour) != skew {
		t.Fatalf("the node's clock says %s: %v", stamp, err)
	}

	// Neither its deadline nor the lease ends this one early.
	lasting := f.Start(fmt.Sprintf("sleep %d; echo done", grace+2), args{"timeoutSeconds": 600})
	f.Finish(f.Start("sleep 600", args{"timeoutSeconds": 2})).Ended("failed", "overall-timeout")
	asked := ask(f.World, "sh -c 'echo approved'", args{"ask": "always"})
	f.CLI("approve", asked.ApprovalID, "allow-once")
	f.Finish(asked.SessionID).Exited(0, "approved\n")
	f.Finish(lasting).Exited(0, "done\n")
	f.outlastLease()
}
