//go:build unix

package gate

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
)

var shells = []string{"bash", "dash", "zsh"}

func TestVerdictTables(t *testing.T) {
	f := newFixture(t)
	for _, f.shell = range shells {
		f.mode = "allowlist"
		f.expect(allow, commands(t, "ordinary.txt")...)
		f.expect(deny, commands(t, "missed.txt")...)
		f.mode = "ask"
		f.expect(ask, commands(t, "missed.txt")...)
	}
}

func TestQueriesNeedNoRule(t *testing.T) {
	f := newFixture(t)
	f.rules("")
	f.expect(allow, "pwd", "[ -f a ]", `test -n "$WORD"`)
	f.rules(`"denylist": ["/bin/pwd", "test"]`)
	f.expect(deny, "pwd", "[ -f a ]")
}

func TestDialects(t *testing.T) {
	f := newFixture(t)
	both := []string{`cat $'a\tb'`, "cat a.{js,ts}", "time date"}
	notZsh := []string{"cat =date", "cat $WORD[1]", "cat $WORD:h", "cat ~/**/key"}
	f.expect(allow, append(both, notZsh...)...)
	f.expect(allow, "set -euo pipefail; date |& wc -l", "date &>/dev/null", "wc -c <<<'text'")
	f.expect(deny, "zsh -c 'cat =date'", "cat X=~/.reins/identity/key")
	f.shell = "zsh"
	f.expect(allow, both...)
	f.expect(deny, notZsh...)
	f.shell = "dash"
	f.expect(deny, both...)
	f.shell = "fish"
	f.expect(deny, "date")
}

func TestRulesDoNotAdmitWhatIsNotUnderstood(t *testing.T) {
	f := newFixture(t)
	f.rules(`"allowlist": ["sh", "bash", "env", "eval", "read", "export", "source", "date"]`)
	f.expect(allow, "sh job.sh", "env")
	f.expect(deny, "sh -c 'touch marker'", "bash -lc date", `sh -c "$WORD"`, "env touch marker", "env -S date",
		"eval date", "read PATH", "export X=1", "source job.sh", "X=1 export CI=1", "CI=$(touch marker) export CI=1",
		"date <<'E'\ntouch marker\n", "date \"$(cat <<'E'\na\nE)\"")
}

func TestDenyAndAskRulesSeeThrough(t *testing.T) {
	f := newFixture(t)
	f.mode = "full"
	f.link(f.bin+"/touch", f.work+"/innocent")
	for list, verdict := range map[string]pb.Verdict{"denylist": deny, "asklist": ask} {
		f.rules(`"` + list + `": ["touch", {"pattern": "git", "argPattern": "\\bpush\\b"}, {"pattern": "grep", "argPattern": "^-r\\b"}]`)
		f.expect(verdict, commands(t, "guarded.txt")...)
		f.expect(verdict, "touch marker\n\"open", "grep $(date)", "\xff")
		f.expect(verdict, "X=$(touch marker) export Y=1", "X=$(touch marker) declare Y", "a[$(touch marker)]", "date <<'E'\na\nE \ntouch marker\n")
		f.expect(ask, "$(date) marker", `eval "$(date)"`, "read p; $p marker")
		f.expect(allow, "date > stamp", "echo touch", "git status", "git $WORD", "git add *.txt", `grep -n "$(date)" notes.txt`,
			"for f in *.txt; do cat $f; done", "X=1 date", "cat ../exec-approvals.json", "nosuchprogram", `"$HOME/bin/date"`,
			"source job.sh; date", "sudo echo touch", "command -v touch", "sh job.sh")
	}
	f.shell = "zsh"
	f.rules(`"denylist": ["touch"]`)
	f.expect(deny, "=touch marker", "noglob touch marker")
	f.expect(ask, "echo *(e:'touch marker':)")
}

func TestPatterns(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"tools/a/bin/rg", "tools/only", "TOOLS/new", "twins/run", "twins/RUN", "evil", "bin/DATE"} {
		f.write(f.home+"/"+name, recorder, 0o755)
	}
	f.link(f.home+"/tools/only", f.work+"/linked")
	f.link(f.home+"/twins", f.home+"/tools/out")
	for _, row := range []struct {
		rule, command string
		want          pb.Verdict
	}{
		{`"~/tools/**/bin/rg"`, "~/tools/a/bin/rg", allow},
		{`"~/tools/**/bin/rg"`, "cd ~/tools/a && bin/../bin/./rg", allow},
		{`"~/tools/*"`, "~/tools/a/bin/rg", deny},
		{`"~/tools/**"`, "~/tools/../evil", deny},
		{`"~/tools/**"`, "~/tools/out/../evil", deny},
		{`"~/tools/**"`, "./linked", allow},
		{`"~/Tools/**/BIN/Rg"`, "~/tools/a/bin/rg", allow},
		{`"~/tools/*"`, "~/TOOLS/new", deny},
		{`"~/twins/run"`, "~/twins/RUN", deny},
		{`"~/twins/r*"`, "~/twins/RUN", allow}, // rUN is no other file
		{`"~/bin/*"`, "touch marker", allow},
		{`"Git"`, "git status", allow},
		{`"date"`, "DATE", deny},
		{`"date"`, "~/bin/date", deny},
		{`"pyth*"`, "python3 job.py", allow},
		{`"*"`, "./tool", deny},
		{`"/usr/bin/echo"`, "echo a", allow},
		{`{"pattern": "git", "args": []}`, "git", allow},
		{`{"pattern": "git", "args": []}`, "git ''", deny},
		{`{"pattern": "git", "args": ["a", "b"]}`, "git 'a b'", deny},
		{`{"pattern": "git", "cwd": "` + f.work + `"}`, "git", allow},
		{`{"pattern": "git", "cwd": "` + f.work + `"}`, "cd sub && git", deny},
		{`{"pattern": "git", "cwd": "` + f.work + `/sub"}`, "cd sub; git", allow},
		{`{"pattern": "git", "cwd": "` + f.work + `/sub"}`, "false && cd sub; git", deny},
		{`{"pattern": "git", "cwd": "` + f.work + `/sub"}`, "(cd sub); git", deny},
		{`{"pattern": "git", "cwd": "` + f.work + `/sub"}`, "true | cd sub; git", deny},
		{`{"pattern": "git", "cwd": "` + f.work + `/sub"}`, "cd sub || git", deny},
		{`{"pattern": "git", "expiresAt": 1000001}`, "git", allow},
		{`{"pattern": "git", "expiresAt": 1000000}`, "git", deny},
		{`"~/.reins/workspace/tool"`, "cd nowhere; ./tool", deny},
	} {
		f.rules(`"allowlist": [` + row.rule + `]`)
		if j := f.check(row.command).Judgement; j.Verdict != row.want {
			t.Errorf("%s on %q: got %v, want %v. %s", row.rule, row.command, j.Verdict, row.want, j.Reason)
		}
	}
}

func TestFoldersOnPath(t *testing.T) {
	f := newFixture(t)
	f.write(f.work+"/sub/ls", recorder, 0o755)
	for _, row := range []struct {
		rules, first, command string
		want                  pb.Verdict
	}{
		{`"allowlist": ["date"]`, "sub", "date", deny},
		{`"allowlist": ["date"]`, "", "cd sub && date", deny},
		{`"allowlist": ["date"]`, ".", "date", allow},
		{`"allowlist": ["date"]`, f.work, "date | head", deny},
		{`"allowlist": ["date"]`, f.work, "env date", deny},
		{`"presets": ["read-only"]`, f.bin, "ls", allow},
		{`"presets": ["read-only"]`, f.work + "/sub", "ls", deny},
		{`"presets": ["coding"]`, f.work + "/sub", "ls", allow},
	} {
		f.rules(row.rules)
		r := f.request(row.command)
		r.Env[0] = "PATH=" + row.first + ":" + f.bin + ":" + f.trusted
		if j := Check(r).Judgement; j.Verdict != row.want {
			t.Errorf("%+v: got %v. %s", row, j.Verdict, j.Reason)
		}
	}
}

func TestSettings(t *testing.T) {
	f := newFixture(t)
	f.rules(`"allowlist": ["python3", "node", "echo", "xargs"]`)
	strict := func(r *Request) { r.Policy.StrictInlineEval = true }
	for _, row := range []struct {
		command string
		change  func(*Request)
		want    pb.Verdict
	}{
		{"python3 -c 1", func(*Request) {}, allow},
		{"python3 -c 1", strict, deny},
		{"timeout 5 node -e 1", strict, deny},
		{"xargs python3 -c 1", strict, deny},
		{"echo 1 | python3", strict, deny},
		{"python3", func(r *Request) { strict(r); r.Stdin = true }, deny},
		{"python3 job.py", strict, allow},
		{"sh -c 'echo a'", strict, allow},
		{"echo", func(r *Request) { r.Overrides = map[string]string{"LC_ALL": "C"} }, allow},
		{"echo", func(r *Request) { r.Overrides = map[string]string{"NODE_OPTIONS": "-r x"} }, deny},
		{"echo", func(r *Request) { r.Dir = f.state }, deny},
		{"echo key", func(r *Request) { r.Dir, r.Workspace = f.state+"/identity", f.state+"/identity" }, deny},
		{"bash", func(r *Request) {
			r.Policy.SafeBins, r.Policy.SafeBinProfiles = []string{"bash"}, map[string]*pb.Policy_SafeBinProfile{"bash": {}}
		}, deny},
		{"echo | wc", func(r *Request) { r.Policy.SafeBinTrustedDirs = nil }, deny},
	} {
		r := f.request(row.command)
		row.change(&r)
		if j := Check(r).Judgement; j.Verdict != row.want {
			t.Errorf("%q: got %v, want %v. %s", row.command, j.Verdict, row.want, j.Reason)
		}
	}
}

func TestSkills(t *testing.T) {
	f := newFixture(t)
	f.write(f.home+"/skills/vcs/SKILL.md", "---\ndescription: a: b\nmetadata:\n  {\n    \"openclaw\": {\"requires\": {\"bins\": [\"git\"],}, \"install\": [{\"bins\": [\"ls\"]}]}\n  }\nname: vcs\n---\n", 0o644)
	f.write(f.home+"/skills/old/SKILL.md", "---\r\nmetadata:\r\n  clawdbot:\r\n    requires:\r\n      anyBins:\r\n        - grep\r\n---\r\n", 0o644)
	f.write(f.work+"/skills/own/SKILL.md", "---\nmetadata: {\"openclaw\": {\"requires\": {\"bins\": [\"touch\"]}}}\n---\n", 0o644)
	f.link(f.work+"/skills/own", f.home+"/skills/linked")
	verdicts := func() (got string) {
		for _, command := range []string{"git push", "ls", "grep x", "touch marker"} {
			r := f.request(command)
			r.Policy.SkillDirs = []string{f.home + "/skills", f.work + "/skills"}
			got += fmt.Sprint(Check(r).Judgement.Verdict == allow, " ")
		}
		return got
	}
	if got := verdicts(); got != "false false false false " {
		t.Errorf("without autoAllowSkills: %s", got)
	}
	f.rules(`"autoAllowSkills": true`)
	if got := verdicts(); got != "true true true false " {
		t.Errorf("with autoAllowSkills: %s", got)
	}
	f.write(f.home+"/skills/vcs/SKILL.md", "No programs.", 0o644)
	if got := verdicts(); got != "false false true false " {
		t.Errorf("after an edit: %s", got)
	}
}

func TestExplanation(t *testing.T) {
	f := newFixture(t)
	f.mode = "ask"
	result := f.check(`date; nice touch "$WORD" $'\xff'`)
	want := &pb.Judgement{
		Verdict: ask,
		Reason:  `"nice touch \"$WORD\" $'\\xff'" needs approval: no allow rule in exec-approvals.json matches it (security=allowlist in reins.json)`,
		Segments: []*pb.Judgement_Segment{
			{Text: "date", End: 4, Argv: []string{"date"}, Executable: f.bin + "/date", Verdict: allow, Rule: "agents.main.allowlist: date", Layer: "exec-approvals.json"},
			{
				Text: `nice touch "$WORD" $'\xff'`, Start: 6, End: 32, Argv: []string{"touch", `"$WORD"`, "\uFFFD"}, Executable: f.bin + "/touch",
				Verdict: ask, Rule: "security=allowlist", Layer: "reins.json", Reason: "no allow rule in exec-approvals.json matches it",
				Expansions: []*pb.Judgement_Expansion{{Index: 1, Now: "status"}},
			},
		},
	}
	if !proto.Equal(result.Judgement, want) {
		t.Errorf("got  %v\nwant %v", result.Judgement, want)
	}
	if len(result.Used) != 1 || result.Used[0].Agent != "main" || result.Used[0].Rule.Pattern != "date" || result.Used[0].Path != f.bin+"/date" {
		t.Errorf("used %+v", result.Used)
	}

	f.mode = "full"
	r := f.request("date | wc")
	if result := Check(r); result.Confined || len(result.Judgement.Segments) > 0 {
		t.Errorf("mode full planned the command: %+v", result)
	}
	r.Explain = true
	if result := Check(r); result.Confined || len(result.Judgement.Segments) != 2 {
		t.Errorf("a dry run in mode full: %+v", result)
	}
}

func hostileCommands() map[string]string {
	fill := func(start, unit, end string) string {
		return start + strings.Repeat(unit, (1<<20-len(start+end))/len(unit)) + end
	}
	return map[string]string{
		"parentheses": fill("", "( ", ""), "substitutions": fill("echo ", "$(", ""), "defaults": fill("echo ", "${a:-", ""),
		"arithmetic": fill("echo $((", "(", ""), "wrappers": fill("", "env ", "date"), "launchers": fill("", "sudo ", "date"),
		"evals": fill("", "eval ", "date"), "sum": fill("echo $((", "1+", "1))"), "tests": fill("[[ ", "! ", "a ]]"),
		"list": fill("", "date;", ""), "chain": fill("", "date&&", "date"), "pipeline": fill("", "date|", "date"),
		"branches": fill("if no; then :; ", "elif no; then :; ", "fi"), "words": fill("date", " a/*", ""),
		"braces": fill("touch ", "{a,b}", ""), "lists": fill("date", " {a,b}{c,d}", ""), "variables": fill("date ", "$TWO", ""), "directories": fill("", "cd a;", ""),
		"heredocs": fill("date", " <<a", "\n"), "finds": fill("find .", " -exec date", ""),
	}
}

func TestHugeCommandsAreRefused(t *testing.T) {
	f := newFixture(t)
	f.mode = "full"
	f.rules(`"denylist": ["touch"]`)
	for name, command := range hostileCommands() {
		j := f.check(command).Judgement
		if j.Verdict != deny || proto.Size(j) > 8<<20 {
			t.Errorf("%s: %v in %d bytes. %s", name, j.Verdict, proto.Size(j), j.Reason)
		}
	}
	f.expect(allow, "cat <<'E'\n"+strings.Repeat("a line of text\n", 69_000)+"E", "echo '"+strings.Repeat("x", 1<<20-8)+"'", strings.Repeat("date -u\n", 2000))
}

func TestNestingLimit(t *testing.T) {
	f := newFixture(t)
	f.mode = "ask"
	nest := func(open, closing string, n int) string {
		return strings.Repeat(open+strings.Repeat(" ", 100), n) + "date" + strings.Repeat(closing, n)
	}
	f.expect(allow, nest("( ", " )", 64), nest("if ok; then ", "; fi", 64), nest("env ", "", 64))
	f.expect(ask, nest(`echo "$(`, `)"`, 64))
	for _, command := range []string{nest("( ", " )", 65), nest("{ ", "; }", 5000), nest("env ", "", 65), nest(`echo "$(`, `)"`, 65)} {
		if j := f.check(command).Judgement; j.Verdict != deny || !strings.Contains(j.Reason, "limits.shellNesting") {
			t.Errorf("%.20q: %v. %s", command, j.Verdict, j.Reason)
		}
	}
}

func TestCostlyPatternCountsAgainstTheCommand(t *testing.T) {
	f := newFixture(t)
	rule := `{"pattern": "git", "argPattern": "^(?=(a+)+\\1b)|^a"}`
	command := "git " + strings.Repeat("a", 60)
	f.rules(`"allowlist": [` + rule + `]`)
	f.expect(allow, "git a")
	f.expect(deny, command)
	f.rules(`"allowlist": ["git"], "denylist": [` + strings.Replace(rule, "|^a", "", 1) + `]`)
	f.expect(allow, "git a")
	f.expect(deny, command)
}

func TestDenyRulesHoldWhereParserAndShellDisagree(t *testing.T) {
	f := newFixture(t)
	f.mode = "full"
	f.rules(`"denylist": ["touch"]`)
	f.expect(deny, "echo $(>/dev/null ! touch m)", "a=(1)#; touch m", "export a[1]#; touch m", "echo `ok # c \\\n'\ntouch m\n#'`",
		"cat <<E\n\\\nE\ntouch m\nE", "cat <<E\nE\\\n\ntouch m\nE", "cat <<E\n${a}E\n'\nE\ntouch m\n#'", "cat <<$'\\x45'\nE\ntouch m\n\\x45")
	f.expect(allow, "cat <<E\n$HOME \\\n touch\nE", "cat <<-E\n\t$HOME\n\tE\ndate", "cat <<E\n$(date)\nE\n", "date;# touch", "date a#b # touch", "echo `date`")
	f.shell = "zsh"
	f.expect(deny, "{touch m}", "if no; then ok; >/dev/null elif touch m; >/dev/null then ok; fi", "if no; then ok; >/dev/null else touch m; fi")
	f.expect(allow, "{ date; }", "echo {a,b}")
}
