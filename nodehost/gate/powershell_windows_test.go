package gate

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins/nodehost/shell"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

func TestWindowsPrograms(t *testing.T) {
	// Wine 8 can't do what os.RemoveAll asks, which would fail a t.TempDir.
	root, err := os.MkdirTemp("", "")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(root)
	for name := range strings.FieldsSeq("bin/git.exe bin/git.cmd bin/npm bin/npm.ps1 bin/npm.cmd bin/run.js bin/halt.exe bin/cmd.exe work/git.exe state/identity/key") {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	approvals, err := config.ParseApprovals([]byte(`{"version": 1, "agents": {"main": {"allowlist": ["**/bin/*"], "denylist": ["halt"]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	check := func(security, command string) *Result {
		return Check(Request{
			Command: command, Dir: root + `\work`, StateDir: root + `\state`, Shell: shell.Shell{Name: "pwsh"}, AgentID: "main", Approvals: approvals,
			Env: []string{"Path=" + root + `\bin`, "PathExt=.COM;.EXE;.BAT;.CMD;.JS"}, Policy: &pb.Policy{Levels: []*pb.Policy_Level{{Security: security, Ask: "off"}}},
		})
	}
	for command, file := range map[string]string{
		"git status": "git.exe", "git.exe 'a&b'": "git.exe", `..\bin\git`: "git.exe", "git.cmd": "git.cmd", "npm run 'a b'": "npm.cmd",
	} {
		if r := check("allowlist", command); !r.Confined || !strings.Contains(r.Script, "'"+root+`\bin\`+file+"'") {
			t.Errorf("%s: %s %s", command, r.Judgement.Reason, r.Script)
		}
	}
	for security, commands := range map[string][]string{
		"allowlist": {
			"npm 'a&b'", "npm %PATH%", `npm 'a"b'`, "npm.ps1", "run", `.\git`,
			`git ..\state\identity\key`, "git '" + root[len("C:"):] + `\STATE\identity\key'`, `git '\\?\` + root + `\state\identity\key'`,
		},
		"full": {"halt", "HALT.EXE", `& '` + root + `\bin\halt.exe'`, "cmd /c halt", "git; halt"},
	} {
		for _, command := range commands {
			if j := check(security, command).Judgement; j.Verdict != pb.Verdict_VERDICT_DENY {
				t.Errorf("%s under %s: %v", command, security, j.Verdict)
			}
		}
	}
}
