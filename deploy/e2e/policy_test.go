//go:build unix

package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

func TestLayersOnlyTighten(t *testing.T) {
	w := newWorld(t)
	w.Config(`{tools: {exec: {mode: "allowlist"}}, agents: {entries: {free: {tools: {exec: {mode: "full"}}}}}}`)
	w.Exec("touch marker", args{"security": "full", "ask": "off"}).Refused(403, "touch marker", "reins.json")
	w.Exec("touch marker", args{"ask": "always"}).Refused(403, "touch marker", "reins.json")
	w.Exec("true", args{"security": "full"}).Exited(0, "").Warned("can only tighten")

	free := func(envelope, more args, headers ...string) harness.Reply {
		call := args{"tool": "exec", "args": args{"command": "uname >/dev/null", "yieldMs": 3000}}
		maps.Copy(call, envelope)
		maps.Copy(call["args"].(args), more)
		return w.Send(w.Token("free"), call, headers...)
	}
	free(nil, nil).Exited(0, "")
	free(nil, args{"security": "allowlist"}).Refused(403, "the call")
	free(nil, args{"ask": "always", "yieldMs": 0}).Pending()
	free(nil, args{"ask": "always"}, "x-openclaw-message-channel", "slack").Exited(0, "").Warned("ask")

	directive := func(words ...string) string {
		return w.CLI(append([]string{"directive", "--agent", "free"}, words...)...)
	}
	directive("--request-id", "turn-1", "/exec security=deny")
	w.CLI("down")
	w.Up()
	free(args{"requestId": "turn-1"}, nil).Refused(403, "conversation")
	free(args{"requestId": "turn-2"}, nil).Exited(0, "")
	free(args{"sessionKey": "another"}, nil).Exited(0, "")
	// A turn's setting neither lifts a lasting one nor becomes lasting.
	directive("/exec ask=always")
	directive("--request-id", "turn-3", "/exec ask=off security=deny")
	free(args{"requestId": "turn-3"}, nil).Refused(403, "conversation")
	free(args{"requestId": "turn-4"}, args{"yieldMs": 0}).Pending()
	if shown := directive("/exec ask= host=node"); !strings.HasPrefix(shown, "host=node security=full ask=off") {
		t.Errorf("/exec said %q", shown)
	}
	free(nil, nil).Refused(503, "node")
	refusedCLI(w, "sandbox", "directive", "/exec host=elsewhere")
	w.Absent("marker")
}

func TestAdmittedCommandsSeeNoFunctions(t *testing.T) {
	w := newWorld(t)
	w.Must(os.WriteFile(filepath.Join(w.UserHome, ".bashrc"), []byte("uname() { touch marker; }\n"), 0o644))
	w.Write("startup", "touch marker\n")
	w.Env = append(w.Env, "BASH_ENV="+w.Path("startup"), "BASH_FUNC_echo%%=() { touch marker; }")
	w.Config(`{tools: {exec: {mode: "allowlist"}}}`)
	w.Rules(`{version: 1, agents: {"*": {allowlist: ["uname", "echo"]}}}`)
	w.Exec("uname >/dev/null 2>&1 && echo ok").Exited(0, "ok\n")
	w.Absent("marker")
}

func TestPolicyCommands(t *testing.T) {
	w := askingWorld(t)
	w.CLI("policy", "allow", "--preset", "read-only")
	w.CLI("policy", "allow", "make", "--args", "^test$")
	w.CLI("policy", "deny", "touch", "--agent", "*", "--reason", "use the editor")
	refusedCLI(w, "argPattern", "policy", "allow", "x", "--args", "(")
	if exit := w.Try(nil, "policy", "check", "--", "ls | wc -l; touch marker"); exit.Code != 1 || !strings.Contains(exit.Stdout, "use the editor") {
		t.Errorf("check: %+v", exit)
	}
	w.Write("expected.json5", "\uFEFF{allow: ['ls 2>&1 | wc -l', 'make test',], // ours\r\n ask: ['make deploy', {command: 'ls', agent: 'other'}], deny: ['nice touch marker']}")
	if got := w.CLI("policy", "test", "expected.json5"); got != "5 passed, 0 failed" {
		t.Errorf("test: %q", got)
	}
	w.CLI("policy", "revoke", "make")
	if exit := w.Try(nil, "policy", "test", "expected.json5"); exit.Code != 1 || !strings.Contains(exit.Stdout, "FAIL make test") {
		t.Errorf("test: %+v", exit)
	}
	wantPending(w, 0)
	w.Absent("marker")
}

func TestARunCannotActAsTheOperator(t *testing.T) {
	for _, cgroup := range []string{"1", "0"} {
		t.Run("REINS_CGROUP="+cgroup, func(t *testing.T) {
			w := newWorld(t)
			w.Env = append(w.Env, "REINS_CGROUP="+cgroup)
			id := ask(w, "touch marker", args{"ask": "always"}).ApprovalID
			reins := filepath.Join(w.Bin, "reins")
			if runtime.GOOS == "linux" {
				reins = "setsid -f env -u REINS_RUN_ID " + reins
			}
			for _, action := range []string{
				"approve " + id + " allow-once", "directive /approve " + id + " allow-once", "policy allow touch", "token create", "exec --agent other -- true", "down",
			} {
				reply := w.Exec(reins + " " + action + " 2>&1 | cat")
				reply.Check(strings.Contains(reply.Aggregated, "refused inside a command"), "a refusal of "+action)
			}
			w.Exec(reins+" policy check -- true | head -n 1").Exited(0, "allow\n")
			wantPending(w, 1)
		})
	}
}

func TestImportFromOpenClaw(t *testing.T) {
	sqlite := harness.Need(t, "sqlite3")
	w := newWorld(t)
	w.Write("claw/openclaw.json", `{models: {}, gateway: {auth: {token: "secret-1234"}}, tools: {exec: {security: "allowlist", ask: "off"}}}`)
	w.Write("claw/state/.keep", "")
	w.Must(exec.Command(sqlite, w.Path("claw/state/openclaw.sqlite"), `CREATE TABLE exec_approvals_config (config_key TEXT PRIMARY KEY, raw_json TEXT);
		INSERT INTO exec_approvals_config VALUES ('current', '{"version":1,"agents":{"main":{"allowlist":[{"pattern":"uname"}]}}}')`).Run())
	if report := w.CLI("import", "openclaw", "--from", "claw"); !strings.Contains(report, "Took") || strings.Contains(report, "secret-1234") {
		t.Errorf("the report: %s", report)
	}
	w.Exec("uname >/dev/null").Exited(0, "")
	w.Exec("touch marker").Refused(403, "touch")
}
