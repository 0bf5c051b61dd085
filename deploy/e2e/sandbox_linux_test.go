package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/conformance"
	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/sandbox"
)

func sandboxConfig(box, rest string) string {
	return fmt.Sprintf(`{agents: {defaults: {sandbox: {mode: "all", %s}}}, %s}`, box, rest)
}

const writable = `workspaceAccess: "rw"`

func needJails(t *testing.T) {
	if said, err := exec.Command(harness.Need(t, "bwrap"), "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").CombinedOutput(); err != nil {
		t.Skipf("needs user namespaces: %s", said)
	}
}

func jailWorld(t *testing.T) *harness.World {
	needJails(t)
	w := newWorld(t)
	w.Config(sandboxConfig(writable, ""))
	return w
}

func sandboxes(w *harness.World) (records []sandbox.Record) {
	w.T.Helper()
	w.Must(json.Unmarshal([]byte(w.CLI("sandbox", "list", "--json")), &records))
	// The stored ones can also tell whether they are alive.
	for _, stored := range sandbox.List(home.Dir(w.Home)) {
		if i := slices.IndexFunc(records, func(listed sandbox.Record) bool { return listed.ID == stored.ID }); i >= 0 {
			records[i] = stored
		}
	}
	return records
}

func TestSandboxConforms(t *testing.T) {
	w := jailWorld(t)
	conformance.Run(t, conformance.Host{World: w, Kind: "sandbox", Sessions: true})
}

func TestSandboxSeesAndMayLittle(t *testing.T) {
	w := jailWorld(t)
	w.Env = append(w.Env, "PLAIN=from-the-host")
	for _, refused := range []string{
		"ls " + w.Home, "ls " + w.UserHome, "cat /etc/shadow", "touch /usr/x", "touch /x", "touch /dev/x", "rm " + sandbox.LinkDir + "/*",
		"test -w /proc/sys/kernel/core_pattern", "test -w /proc/sysrq-trigger", "chmod 666 /dev/null",
		"unshare --user true", "touch f && chmod u+s f", "test -n \"$PLAIN\"", "grep -rqs PRIVATE " + sandbox.HostHome,
		"bash -c ': </dev/tcp/" + strings.Replace(strings.TrimPrefix(w.URL(), "http://"), ":", "/", 1) + "'",
	} {
		reply := w.Exec(refused)
		reply.Check(reply.ExitCode != nil && *reply.ExitCode != 0 && *reply.ExitCode != 127, "a failure of "+refused)
	}
	w.Exec("grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2; whoami; cat /proc/self/oom_score_adj").Exited(0, "0000000000000000\n1\n2\nsandbox\n1000\n")
	w.Exec(`for p in /proc/[0-9]*; do grep -qs ^reins-node $p/comm && echo closed &&
		{ cat $p/environ $p/maps; readlink $p/fd/0; (: <$p/mem) && echo open; } 2>/dev/null; done; true`).Exited(0, "closed\nclosed\n")
	w.Exec("no-such-toolchain").Warned("sandbox.binds")

	// A file that it plants is not its policy.
	w.Rules(`{version: 1, defaults: {security: "deny"}, agents: {"*": {denylist: ["uname"]}}}`)
	w.Write("loosen", "echo '{version: 1}' >"+sandbox.HostHome+"/exec-approvals.json\n")
	w.Exec("sh loosen").Exited(0, "")
	w.Exec("uname").Refused(403, "uname")
}

func TestSandboxScopesAndBinds(t *testing.T) {
	w := jailWorld(t)
	in := func(session, command string) harness.Reply { return inSession(w, session, command) }
	w.Config(sandboxConfig(`scope: "session"`, ""))
	in("a", "echo a >mine").Exited(0, "")
	in("b", "ls").Exited(0, "")
	w.Absent("mine")
	w.CLI("sandbox", "recreate", "--all")
	in("a", "cat mine").Exited(0, "a\n")

	tools := filepath.Join(w.UserHome, "tools")
	w.Must(os.MkdirAll(filepath.Join(tools, "bin"), 0o755))
	w.Config(sandboxConfig(`binds: ["~/tools:/opt/tools"]`, ""))
	w.Exec("ls /opt/tools; touch /opt/tools/x 2>/dev/null").Exited(1, "bin\n")
	w.Must(os.Symlink(w.Home, filepath.Join(w.UserHome, "link")))
	w.Must(os.Symlink(tools, w.Path("planted")))
	for box, word := range map[string]string{
		`binds: ["~/link:/x"]`: "Reins's state", `binds: ["identity:/x"]`: "Reins's state", `binds: ["~/:/x"]`: "home", `binds: ["/no/such"]`: "found",
		`binds: ["workspace/planted:/x"]`: "a sandbox may have made", fmt.Sprintf(`binds: ["%s:/x:rw"]`, w.Bin): "trusts",
		`backend: "ssh"`: "backend", `docker: {image: "box"}`: "docker.image", `binds: ["/proc:/x"]`: "orders", `binds: ["~/tools:/run"]`: "another target",
	} {
		w.Config(sandboxConfig(box, ""))
		reply := w.Exec("touch " + w.Path("marker"))
		reply.Check(reply.Code >= 400 && strings.Contains(reply.Message, word), "a refusal with "+word)
	}
	w.Absent("marker")
}

func TestSandboxOutlivesTheGatewayAndComesBack(t *testing.T) {
	w := jailWorld(t)
	session := w.Start("read -r line; echo $line")
	w.Crash(daemon.Gateway)
	w.Up()
	w.Process("write", session, args{"data": "kept\n"}).OK()
	w.Finish(session).Ended("completed", "exit")
	w.See(session, "kept")

	witness := w.NewWitness()
	session = w.Start(witness.Hold + "echo up; sleep 100")
	w.See(session, "up")
	w.Signal(sandboxes(w)[0].Pid, os.Kill)
	w.Finish(session).Ended("failed", "lost")
	witness.Gone()
	w.Exec("echo back").Exited(0, "back\n")

	last := sandboxes(w)[0]
	if w.CLI("down"); last.Alive() {
		t.Error("the sandbox outlived reins down")
	}
}

func TestMissingBubblewrapRunsNothing(t *testing.T) {
	w := newWorld(t)
	w.Config(sandboxConfig(writable, ""))
	w.Env = append(w.Env, "PATH="+w.UserHome)
	w.Exec(": >marker").Refused(503, "install the package bubblewrap")
	w.Absent("marker")
}

func TestElevatedAndRequiredSandboxes(t *testing.T) {
	w := jailWorld(t)
	on := func(host string, reply harness.Reply) { t.Helper(); reply.Check(reply.Host == host, host) }
	refusedCLI(w, "tools.elevated.enabled", "directive", "/elevated on")
	w.Config(sandboxConfig(writable, `tools: {elevated: {enabled: true, allowFrom: {Slack: ["U1", 42]}}}`))
	from := func(sender string, elevated bool) harness.Reply {
		call := args{"tool": "exec", "senderId": sender, "args": args{"command": "true", "elevated": elevated}}
		return w.Send(w.Token("main"), call, "x-openclaw-message-channel", "slack")
	}
	on("gateway", from("U1", true))
	on("gateway", from("42", true))
	from("U2", true).Refused(403, "allowFrom")
	w.CLI("directive", "/elevated on")
	on("gateway", w.Exec("true"))
	on("sandbox", from("U2", false))
	outside := w.Start("cat")
	write := args{"action": "write", "sessionId": outside, "data": "x"}
	w.Send(w.Token("main"), args{"tool": "process", "senderId": "U2", "args": write}, "x-openclaw-message-channel", "slack").Refused(404)
	w.Send(w.Token("main"), args{"tool": "exec", "senderId": "U2", "args": args{"command": "true", "elevated": true}}).Refused(403, "allowFrom")
	inside := w.Start("cat", args{"host": "sandbox"})
	asked := ask(w, "touch marker", args{"ask": "always"})
	w.Config(sandboxConfig(writable, ""))
	w.CLI("approve", asked.ApprovalID, "allow-once")
	w.Finish(asked.SessionID).Denied("elevated")
	w.Absent("marker")

	w.Config(`{tools: {exec: {host: "gateway"}, elevated: {enabled: true}}}`)
	confined := w.CLI("token", "create", "--require-sandbox")
	on("sandbox", w.Send(confined, args{"tool": "exec", "args": args{"command": "true"}}))
	w.Send(confined, args{"tool": "exec", "args": args{"command": "true", "elevated": true}}).Refused(403, "must stay")
	for _, write["sessionId"] = range []string{outside, inside} {
		w.Send(confined, args{"tool": "process", "args": write}).Refused(404)
	}
}

func TestSandboxHasItsOwnMode(t *testing.T) {
	w := jailWorld(t)
	w.Config(sandboxConfig(writable+`, execMode: "full"`, `tools: {exec: {mode: "deny"}}`))
	w.Exec("true").Exited(0, "")
	w.Config(sandboxConfig(writable, `tools: {exec: {mode: "ask"}}`))
	asked := ask(w, "touch marker")
	w.CLI("policy", "deny", "touch")
	w.CLI("approve", asked.ApprovalID, "allow-once")
	w.Finish(asked.SessionID).Denied("touch")
	w.Absent("marker")
}

func TestSandboxFlagNeedsNoConfig(t *testing.T) {
	harness.Need(t, "git")
	w := jailWorld(t)
	w.Config("{}")
	project := filepath.Join(w.UserHome, "project")
	w.Must(os.MkdirAll(filepath.Join(project, "src"), 0o755))
	w.Must(os.WriteFile(filepath.Join(w.UserHome, ".gitconfig"), []byte("[user]\nname = Tester\nemail = tester@example.com\n"), 0o644))
	w.Env = append(w.Env, "LENT=secret")
	w.Prepare = func(cmd *exec.Cmd) { cmd.Dir = project }
	const commit = "touch f; git init -q .. 2>/dev/null; git add f; git commit -qm x; git log --format=%an; echo $PWD $LENT"
	if got := w.CLI("exec", "--sandbox", "-C", filepath.Join(project, "src"), "--", commit); got != "Tester\n/workspace/src" {
		t.Errorf("got %q", got)
	}
	// A replaced folder gets a new sandbox, and what lies on PATH there is not run outside.
	w.Must(os.Rename(project, project+".old"))
	w.Must(os.Mkdir(project, 0o755))
	w.Env = append(w.Env, "PATH="+project+":"+os.Getenv("PATH"))
	w.CLI("exec", "--sandbox", "--", "printf '#!/bin/sh\\n: >"+w.Path("marker")+"\\n' >git; chmod +x git; cp git bwrap")
	w.CLI("down")
	if got := w.CLI("exec", "--sandbox", "--", "ls"); got != "bwrap\ngit" {
		t.Errorf("the new folder has %q", got)
	}
	w.Absent("marker")
	refusedCLI(w, "--sandbox", "exec", "--sandbox", "--nodes", "*", "--", "true")
	w.Prepare = func(cmd *exec.Cmd) { cmd.Dir = w.UserHome }
	refusedCLI(w, "home", "exec", "--sandbox", "--", "true")
}
