//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

func powerShellWorld(t *testing.T) *harness.World {
	path := harness.Need(t, "pwsh")
	w := newWorld(t)
	w.Env = append(w.Env, "SHELL="+path, "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1")
	w.Config(`{tools: {exec: {backgroundMs: 100000}}}`)
	return w
}

func TestPowerShellCommands(t *testing.T) {
	w := powerShellWorld(t)
	const awkward = "\"a\"  'b' ‘c’ \\\" `$x %y% é日本😀\r\n\tz\\"
	for _, text := range []string{awkward, strings.Repeat(awkward, 5000)} {
		w.Exec("[IO.File]::WriteAllText('out', @'\n"+text+"\n'@); 'é日本😀' # comment").Exited(0, "é日本😀\n")
		if got := w.Read("out"); got != text {
			t.Errorf("%d bytes arrived as %.200q", len(text), got)
		}
	}
	for command, code := range map[string]int{
		"sh -c 'exit 7'": 7, "sh -c 'exit 7'; $x = 1": 0, "exit 3": 3, "Get-Item absent": 1, "throw 'no'": 1, "absent-program": 127,
		"using namespace System.IO\n[Path]::GetTempPath()": 0, "New-Item marker; 'a' |": 1,
	} {
		reply := w.Exec(command)
		reply.Check(reply.ExitCode != nil && *reply.ExitCode == code && !strings.Contains(reply.Aggregated, "Reins"), "another end of "+command)
	}
	w.Absent("marker")
	table := w.Exec("[pscustomobject]@{Name = 'row'}; sh -c 'exit 2'")
	table.Check(strings.Contains(table.Aggregated, "row") && *table.ExitCode == 2, "the table")
	w.Exec("cat", args{"input": "é\n"}).Exited(0, "é\n")
	w.Exec("$input | ForEach-Object { $_ + $env:WORD }", args{"input": "é\nb\n", "env": args{"WORD": "!"}}).Exited(0, "é!\nb!\n")

	session := w.Start("'got ' + (Read-Host 'name')", args{"pty": true})
	w.See(session, "name:")
	w.Process("write", session, args{"data": "me\r"}).OK()
	w.See(session, "got me")
}

func TestPowerShellArgv(t *testing.T) {
	w := powerShellWorld(t)
	words := []string{"", `a "b" c\`, `\"`, "it's ‘x’", "$input", "--%", "*", "~", "x\ny"}
	if got, want := w.CLI(append([]string{"exec", "--", "printf", "[%s]"}, words...)...), "["+strings.Join(words, "][")+"]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if exit := w.Try(strings.NewReader("in"), "exec", "--", "sh", "-c", "cat; exit 9"); exit.Code != 9 || exit.Stdout != "in" {
		t.Errorf("%+v", exit)
	}
	if exit := w.Try(nil, "exec", "--", "absent-program", "x"); exit.Code != 127 {
		t.Errorf("%+v", exit)
	}
}

func TestPowerShellAllowlist(t *testing.T) {
	w := powerShellWorld(t)
	// ni is also PowerShell's alias for New-Item.
	w.Must(os.WriteFile(w.UserHome+"/ni", []byte("#!/bin/sh\nprintf '[%s]' \"$@\"; exit 4\n"), 0o755))
	w.Config(`{tools: {exec: {mode: "allowlist", backgroundMs: 100000, pathPrepend: ["` + w.UserHome + `"]}}}`)
	w.Rules(`{version: 1, agents: {"*": {allowlist: ["ni"]}}}`)
	w.Exec(`ni marker '' 'a "b"'`).Exited(4, `[marker][][a "b"]`)
	w.Exec("ni x; New-Item marker").Refused(403, "literal arguments")
	w.Exec("New-Item marker").Refused(403, "cmdlets")
	w.Absent("marker")
}
