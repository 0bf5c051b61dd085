//go:build unix

package gate

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/reins/reins/nodehost/plan"
	"github.com/reins/reins/services/policy"
	"github.com/reins/reins/services/seeded"
	"github.com/reins/reins/services/shellquote"
)

// run gives a script to the real shell. It returns the output, and each start of a stub as path, directory and arguments.
func (f *fixture) run(r Request, script string, env []string) (output string, starts [][]string) {
	records, err := os.MkdirTemp("", "records")
	f.must(err)
	defer os.RemoveAll(records)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, r.Shell.Path)
	cmd.Args, cmd.Dir, cmd.Env = r.Shell.Args(script), r.Dir, append(slices.Clone(env), "RECORDS="+records)
	printed, _ := cmd.Output()
	entries, err := os.ReadDir(records)
	f.must(err)
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(records, entry.Name()))
		f.must(err)
		starts = append(starts, strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00"))
	}
	slices.SortFunc(starts, slices.Compare)
	return string(printed), starts
}

func (f *fixture) files() (state string) {
	f.must(filepath.WalkDir(f.home, func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		if err == nil {
			state += fmt.Sprintln(path, info.Size(), info.ModTime())
		}
		return err
	}))
	return state
}

// explains reports whether a start is what the segment foresaw.
func explains(s *policy.Segment, start []string) bool {
	if s.Kind != policy.Run || s.Program.Path != start[0] || !slices.Contains(s.Dirs, start[1]) {
		return false
	}
	// fits[n] is whether the arguments so far can have become the first n words.
	words := start[2:]
	fits := make([]bool, len(words)+1)
	fits[0] = true
	for _, arg := range s.Args {
		next := make([]bool, len(fits))
		for n := range next {
			if arg.Known {
				next[n] = n > 0 && fits[n-1] && words[n-1] == arg.Text
			} else {
				next[n] = fits[n] || n > 0 && next[n-1] && strings.HasPrefix(words[n-1], arg.Text)
			}
		}
		fits = next
	}
	return fits[len(words)]
}

// runsAsPlanned runs an allowed command's script. It must start only what was planned, each
// at most once, and write no file. It returns nil for a command that is not allowed.
func (f *fixture) runsAsPlanned(fail func(string, ...any), command string) *Result {
	r := f.request(command)
	result := Check(r)
	if result.Judgement.Verdict != allow {
		return nil
	}
	segments := plan.Build(plan.Command{Text: command, Dir: r.Dir, Shell: f.shell}, plan.NewMachine(r.site())).Segments
	before := f.files()
	_, starts := f.run(r, result.Script, result.Env)
	if f.files() != before {
		fail("%s: %q, run as %q, wrote a file", f.shell, command, result.Script)
	}
	taken := map[*policy.Segment][]string{}
	var assign func(start []string, tried map[*policy.Segment]bool) bool
	assign = func(start []string, tried map[*policy.Segment]bool) bool {
		for _, s := range segments {
			if !tried[s] && explains(s, start) {
				if tried[s] = true; taken[s] == nil || assign(taken[s], tried) {
					taken[s] = start
					return true
				}
			}
		}
		return false
	}
	for _, start := range starts {
		if !assign(start, map[*policy.Segment]bool{}) {
			fail("%s: %q, run as %q, started %q, which was not planned", f.shell, command, result.Script, start)
		}
	}
	return result
}

// meansTheSame also runs the command as given, to show that writing it back lost nothing.
func (f *fixture) meansTheSame(fail func(string, ...any), command string, result *Result) {
	r := f.request(command)
	wantOutput, want := f.run(r, command, result.Env)
	gotOutput, got := f.run(r, result.Script, result.Env)
	// Nothing needs to run for "$(cat <<'E' ...)".
	want = slices.DeleteFunc(want, func(start []string) bool {
		return strings.Contains(command, "$(cat") && len(start) == 2 && start[0] == f.bin+"/cat"
	})
	if gotOutput != wantOutput || !slices.EqualFunc(got, want, slices.Equal) {
		fail("%s: %q\nprints %q and starts %q, but %q\nprints %q and starts %q", f.shell, command, wantOutput, want, result.Script, gotOutput, got)
	}
}

func newShellFixture(tb testing.TB) *fixture {
	f := newFixture(tb)
	f.write(f.bin+"/cat", recorder+"[ $# != 0 ] || exec /bin/cat\n", 0o755)
	return f
}

func TestOrdinaryShellRunsAsWritten(t *testing.T) {
	f := newShellFixture(t)
	for _, f.shell = range shells {
		for _, command := range commands(t, "ordinary.txt") {
			if result := f.runsAsPlanned(t.Errorf, command); result != nil {
				f.meansTheSame(t.Errorf, command, result)
			}
		}
	}
}

var (
	sampleWords = []string{
		"a", "-x", "''", `"a b"`, `'it'\''s'`, `a\ b`, `"\$x\\"`, `"\a"`, "$TWO", `"$TWO"`, "$EMPTY", "${WORD}", "$?", "*.txt", "sub/?.txt", "[ab].txt",
		"~", "~/x", "a=b", "é", "a#b", "a\\\nb", "'\n'", `';touch marker'`, "'$(touch marker)'", "{}", "%", "!", "x^", ",", "\"$(cat <<'E'\n'a' \"b\" \\x\nE\n)\"",
	}
	sampleNoise = []string{
		"'", `"`, `\`, "\\\n", "\n", "\r", "#", " #", "$", "`", "(", ")", "{", "}", ",", ";", "&", "|", "<", ">", "<<E\n", "\nE\n", "$'", "=", "~", "[", "]",
		"*", " ", "\t", "\u00a0", "\x01", "\x7f", "!", ":", "touch marker", ";touch marker;", "$(touch marker)", ">marker",
	}
)

// drawCommand makes a command that should be allowed.
func drawCommand(t *rapid.T, depth int) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	inner := func() string { return drawCommand(t, depth-1) }
	switch kind := rapid.IntRange(0, 7).Draw(t, "kind"); {
	case depth == 0 || kind == 0:
	case kind <= 3:
		return inner() + pick("; ", "\n", " && ", " || ", " # note\n") + inner()
	case kind == 4:
		return fmt.Sprintf(pick("( %s )", "{ %s; }", "! { %s; }", "( %s ) | ok", "{ %s; } 2>&1", "{ { %s; } <<'E'\n$(touch marker)\nE\n}"), inner())
	case kind == 5:
		return "if " + inner() + "; then " + inner() + "; else " + inner() + "; fi"
	case kind == 6:
		return pick("sh -c ", "bash -c ", "zsh -c ", "timeout 50 dash -c ") + shellquote.Quote(inner())
	default:
		return pick("cd sub", "cd nowhere", "cd ~/bin", "true", "false", "export CI=1", "git status")
	}
	command := pick("", "", "LC_ALL=C ", "env TZ=UTC ", "nice -n 1 ", "command ") + pick("ok", "no", "'ok'", `n\o`)
	for range rapid.IntRange(0, 3).Draw(t, "words") {
		command += " " + pick(sampleWords...)
	}
	return command + pick("", "", " 2>&1", " >/dev/null", " </dev/null")
}

func TestWhatWasCheckedIsWhatRuns(t *testing.T) {
	f := newShellFixture(t)
	f.must(os.Remove(f.work + "/sub/keys"))
	drawn, allowed := 0, 0
	seeded.Check(t, func(t *rapid.T) {
		f.shell = rapid.SampledFrom(shells).Draw(t, "shell")
		command := drawCommand(t, 3)
		drawn++
		if result := f.runsAsPlanned(t.Fatalf, command); result != nil {
			allowed++
			// When a glob matches nothing, how much zsh gives up depends on the lines.
			if !strings.ContainsAny(command, "*?[") || f.shell != "zsh" && !strings.Contains(command, "zsh") {
				f.meansTheSame(t.Fatalf, command, result)
			}
		}
		for range 4 {
			at := rapid.IntRange(0, len(command)).Draw(t, "at")
			command = command[:at] + rapid.SampledFrom(sampleNoise).Draw(t, "noise") + command[at:]
			f.runsAsPlanned(t.Fatalf, command)
		}
	})
	if allowed < drawn*3/4 {
		t.Errorf("only %d of %d ordinary commands were allowed", allowed, drawn)
	}
}

// Only allowed commands run, and the rules allow only stubs, echo, printf and test.
func FuzzWhatWasCheckedIsWhatRuns(fuzz *testing.F) {
	for i, command := range slices.Concat(commands(fuzz, "ordinary.txt"), commands(fuzz, "missed.txt"), commands(fuzz, "guarded.txt")) {
		fuzz.Add(command, uint8(i))
	}
	f := newFixture(fuzz)
	fuzz.Fuzz(func(t *testing.T, command string, shell uint8) {
		f.tb, f.shell = t, shells[int(shell)%len(shells)]
		if _, err := proto.Marshal(f.check(command).Judgement); err != nil {
			t.Fatal(err)
		}
		f.runsAsPlanned(t.Fatalf, command)
	})
}

func TestExecutablesArePinned(t *testing.T) {
	for _, row := range []struct{ shell, command string }{
		{"bash", "date"}, {"dash", "date"}, {"zsh", "date"}, {"bash", "timeout 50 sh -c 'env date'"}, {"dash", "date >out"},
		{"bash", "for i in 1; do date; done"}, {"zsh", "for i in 1; do date; done"},
	} {
		f := newFixture(t)
		f.mode, f.shell = "ask", row.shell
		r := f.request(row.command)
		r.Env[0] = "PATH=" + f.home + "/early:" + f.bin + ":" + f.trusted
		r.Env = append(r.Env, "BASH_ENV="+f.work+"/startup", "BASH_FUNC_date%%=() { touch marker; }")
		result := Check(r)
		f.write(f.work+"/startup", "touch marker", 0o644)
		for _, name := range []string{"date", "env", "sh", "timeout"} {
			f.write(f.home+"/early/"+name, recorder, 0o755)
		}
		if _, starts := f.run(r, result.Script, result.Env); len(starts) != 1 || starts[0][0] != f.bin+"/date" {
			t.Errorf("%v, run as %q, started %q", row, result.Script, starts)
		}
	}
}

func TestFilesThatChangeAfterTheCheck(t *testing.T) {
	f := newFixture(t)
	f.rules(`"allowlist": ["~/bin/date"]`)
	f.link(f.bin+"/date", f.work+"/link")
	r := f.request("./link; cd sub; date")
	result := Check(r)
	f.link(f.bin+"/touch", f.work+"/link")
	f.must(os.RemoveAll(f.work + "/sub"))
	if _, starts := f.run(r, result.Script, result.Env); len(starts) != 1 || starts[0][0] != f.bin+"/date" {
		t.Errorf("%q started %q", result.Script, starts)
	}
}
