package e2e

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/stack"
	"github.com/reins/reins/services/companion"
	"github.com/reins/reins/services/home"
)

// ownedDevice places the world's conversation on a node whose owner answers, and returns the world as seen from that node.
func ownedDevice(t *testing.T) (w, device *harness.World, node *stack.Node) {
	w = newWorld(t)
	node = w.Join(w.Share(w.NewNode()), "laptop", "--mode", "ask", "--approve-on-device")
	w.Config(`{tools: {exec: {worker: "laptop"}}}`)
	device = w.For(t)
	device.Stack = node.Stack
	return w, device, node
}

func byTheOwner(w *harness.World, decision string) string {
	me, err := user.Current()
	w.Must(err)
	return me.Username + " on node laptop via device: " + decision
}

// callNode is a companion app: it sends a line, and returns the first that comes back.
func callNode(device *harness.World, line string) string {
	conn, err := net.Dial("unix", companion.Socket(home.Dir(device.Home)))
	device.Must(err)
	defer conn.Close()
	fmt.Fprintln(conn, line)
	reply, err := bufio.NewReader(conn).ReadString('\n')
	device.Must(err)
	return reply
}

func allowLine(runID string) string {
	return `{"decide": {"id": "` + runID + `", "resolution": {"decision": "DECISION_ALLOW_ONCE"}}}`
}

func TestTheOwnerAnswersAtTheTerminal(t *testing.T) {
	w, device, _ := ownedDevice(t)
	first := ask(w, "printf first")
	wantText(w, first.Text, "reins companion")
	wantText(w, w.CLI("approvals", "show", first.ApprovalID), "waiting on node laptop")
	wantText(w, w.SignIn().Fetch("/api/approvals/"+first.ApprovalID).Body, "waiting on node laptop")
	refusedCLI(w, "only on node laptop", "approve", first.ApprovalID, "allow-once")

	owner := sitDown(device, "companion")
	answer := func(reply harness.Reply, keys string) {
		owner.see(reply.RunID + ": [y]")
		time.Sleep(600 * time.Millisecond) // an answer that comes sooner does not count
		owner.press(keys + "\r")
	}
	answer(first, "a")
	w.Finish(first.SessionID).Exited(0, "first")
	w.Exec("printf first").Exited(0, "first")

	second := ask(w, "touch marker")
	answer(second, "n not on my laptop")
	w.Finish(second.SessionID).Denied("not on my laptop")

	third := ask(w, "touch marker")
	owner.see(third.RunID + ": [y]")
	w.CLI("approve", third.ApprovalID, "deny", "--reason", "no need")
	w.Finish(third.SessionID).Denied("no need")
	owner.see("was withdrawn")
	w.Absent("marker")
	wantAnswers(w, first.ApprovalID, byTheOwner(w, "allow-always"))
	wantAnswers(w, second.ApprovalID, byTheOwner(w, "deny"))
}

func TestACompanionAppAnswersWhileTheGatewayIsAway(t *testing.T) {
	w, device, _ := ownedDevice(t)
	reply := ask(w, "echo x >> count")
	wantText(w, callNode(device, "allow it"), "error", "one line of JSON")
	wantText(w, callNode(device, `{"decide": {"id": "`+reply.RunID+`"}}`), "must be allow-once")
	crashGateway(w)
	wantText(w, callNode(device, allowLine(reply.RunID)), "DECISION_ALLOW_ONCE")
	wantText(w, callNode(device, allowLine(reply.RunID)), "is pending")
	w.Up()
	if w.Finish(reply.SessionID).Exited(0, ""); w.Read("count") != "x\n" {
		t.Errorf("it ran %q", w.Read("count"))
	}
	wantAnswers(w, reply.ApprovalID, byTheOwner(w, "allow-once"))
}

func TestWithNoCompanionAskFallbackDecides(t *testing.T) {
	w := newWorld(t)
	w.Config(`{approver: {expirySeconds: 1}, tools: {exec: {mode: "ask", host: "node"}}}`)
	node := w.NewNode()
	w.Must(node.Configure(`{node: {approveOnDevice: true}}`))
	w.Join(node, "laptop")
	w.Exec("printf ran").Denied("askFallback")
	w.NodeRules(node, `{defaults: {askFallback: "full"}, agents: {main: {asklist: [{pattern: "touch", approvers: 2}]}}}`)
	w.Exec("printf ran").Exited(0, "ran").Warned("askFallback")
	w.Exec("touch marker").Refused(403, "only the owner answers")
}

func TestANodesOwnCommandCantAnswer(t *testing.T) {
	perl := harness.Need(t, "perl")
	w, device, node := ownedDevice(t)
	w.NodeRules(node, fmt.Sprintf(`{agents: {main: {allowlist: [%q]}}}`, w.Path("answer")))
	waiting := ask(w, "touch marker")
	w.Write("answer.pl", `use IO::Socket::UNIX; $s = IO::Socket::UNIX->new($ARGV[0]) or die; print $s "$ARGV[1]\n"; print scalar <$s>;`)
	w.Write("answer", fmt.Sprintf("#!/bin/sh\nenv -i %s answer.pl %s '%s'\n", perl, companion.Socket(home.Dir(device.Home)), allowLine(waiting.RunID)))
	w.Must(os.Chmod(w.Path("answer"), 0o755))
	wantText(w, w.Exec("./answer", inTime).Aggregated, "a command that Reins runs can't answer")
	w.Process("poll", waiting.SessionID).Pending()
	w.Absent("marker")
}

func TestTheOwnerAnswersInADialog(t *testing.T) {
	w, device, _ := ownedDevice(t)
	// In place of zenity: it keeps what it was shown, and presses the button that the test names.
	w.Write("bin/zenity", fmt.Sprintf(`#!/bin/sh
cd %s; { echo "$@"; cat; } > showing; mv showing shown
until [ -s press ]; do sleep .05; done
sleep .6; label=$(cat press); rm press shown
[ "$label" = Deny ] || { echo "$label"; exit 1; }
`, w.Workspace))
	w.Must(os.Chmod(w.Path("bin/zenity"), 0o755))
	refusedCLI(w, "not a node", "companion")
	cmd := device.Command("companion")
	cmd.Env = append(slices.Clone(cmd.Env), "DISPLAY=none", "PATH="+w.Path("bin")+string(filepath.ListSeparator)+os.Getenv("PATH"))
	w.Must(cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	press := func(reply harness.Reply, label string) (shown string) {
		w.Await("a dialog", func() bool { shown = w.Read("shown"); return strings.Contains(shown, reply.RunID) })
		w.Write("press", label)
		return shown
	}

	short := ask(w, "printf '<b>ok</b>' # \x1b[2J")
	wantText(w, press(short, "Allow once"), "--extra-button=Allow once", `'<b>ok</b>' # \x1b[2J`)
	w.Finish(short.SessionID).Exited(0, "<b>ok</b>")

	long := ask(w, "touch marker #"+strings.Repeat("x", 4000))
	if shown := press(long, "Allow once"); strings.Contains(shown, "--extra-button") || !strings.Contains(shown, "too long") {
		t.Errorf("it showed %s", shown)
	}
	denied := ask(w, "touch marker")
	press(denied, "Deny")
	w.Finish(denied.SessionID).Denied("denied")
	w.Process("poll", long.SessionID).Pending()
	w.Absent("marker")
	wantAnswers(w, short.ApprovalID, byTheOwner(w, "allow-once"))
}
