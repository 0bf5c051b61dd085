//go:build unix

package direct

import (
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/reins/reins/nodehost/plan"
	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/shell"
	"github.com/reins/reins/nodehost/snapshot"
	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/seeded"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const printArgs = "#!/bin/sh\nprintf '<%s>' \"$0\" \"$@\"\n"

// A host has a shell, and a home with programs of every kind.
type host struct {
	*Starter
	home     string
	snapshot *snapshot.Snapshot
	runs     int
}

// newHost has a program serve as the shell of that name.
func newHost(t *testing.T, name, program string) *host {
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skipf("needs %s", program)
	}
	h := &host{home: t.TempDir()}
	launcher := must(proctree.NewLauncher(proctree.Options{Name: h.home}))
	t.Cleanup(func() { _ = launcher.Close() })
	h.Starter = New(shell.Shell{Path: path, Name: name}, launcher)

	for name := range strings.FieldsSeq("args aliased defined exported echo kill test time r which log cd if a=b %1 -x shadowed unrunnable folder") {
		h.write("bin/"+name, printArgs, 0o755)
	}
	h.write("bin/die", "#!/bin/sh\necho dying; ulimit -c 0; kill -$1 $$\n", 0o755)
	h.write("bin/quit", "#!/bin/sh\necho leaving >&2; exit $1\n", 0o755)
	h.write("bin/bare", "echo no interpreter: \"$0\" \"$@\"\n", 0o755)
	h.write("bin/orphan", "#!/no/such/interpreter\n", 0o755)
	h.write("bin/garbage", "\x7fELF\x00\x00\x00", 0o755)
	h.write("bin/empty", "", 0o755)
	h.write("bin/text", printArgs, 0o644)
	h.write("first/shadowed", printArgs, 0o755)
	h.write("first/unrunnable", printArgs, 0o644)
	h.write("first/folder/file", "", 0o644)
	h.write("wörk dir/args", printArgs, 0o755)
	h.write("startup", "echo started up\n", 0o644)
	must(0, os.Symlink("wörk dir", h.home+"/link"))
	for link, program := range map[string]string{"env": "env", "cat": "cat", "grep": "grep", "list": "ls"} {
		must(0, os.Symlink(must(exec.LookPath(program)), h.home+"/bin/"+link))
	}

	h.write("."+name+"rc", "alias aliased='args from alias'\ndefined() { echo function; }\n", 0o644)
	if name == "bash" || name == "zsh" {
		h.takeSnapshot(t)
	}
	return h
}

// takeSnapshot starts again when a stalled machine has made the capture late.
func (h *host) takeSnapshot(t *testing.T) {
	for h.snapshot == nil {
		source := snapshot.New(snapshot.Config{Shell: h.shell, Env: []string{"HOME=" + h.home}, Dir: h.home + "/snapshot", Launcher: h.launcher})
		warning := "still running"
		for ; strings.Contains(warning, "still running"); time.Sleep(10 * time.Millisecond) {
			h.snapshot, warning = source.Current(t.Context())
		}
		if source.Close(); warning != "" && !strings.Contains(warning, "did not finish") {
			t.Fatal(warning)
		}
	}
}

func eachShell(t *testing.T, test func(*testing.T, *host)) {
	for _, sh := range [][2]string{{"bash", "bash"}, {"zsh", "zsh"}, {"dash", "dash"}, {"sh", "bash"}, {"ash", "busybox"}} {
		t.Run(sh[1]+" as "+sh[0], func(t *testing.T) { test(t, newHost(t, sh[0], sh[1])) })
	}
}

// replacesItself is true of the shells that are known to.
func (h *host) replacesItself() bool {
	return strings.HasSuffix(h.shell.Path, "bash") || h.shell.Name == "zsh"
}

func (h *host) write(name, content string, mode os.FileMode) {
	path := filepath.Join(h.home, name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	must(0, os.WriteFile(path, []byte(content), mode))
}

// spec is what the runner would start. In script and variables, HOME/ stands for the home.
func (h *host) spec(script, dir string, variables ...string) proctree.Spec {
	h.runs++
	inHome := strings.NewReplacer("HOME/", h.home+"/").Replace
	script, dir = inHome(script), filepath.Join(h.home, dir)
	var env []string
	for _, pair := range variables {
		env = append(env, inHome(pair))
	}
	args, env := h.snapshot.Prepare(script, h.shell.Args(script), environ.Compose(env, nil, dir, fmt.Sprint("run", h.runs)))
	return proctree.Spec{Path: h.shell.Path, Args: args, Env: env, Dir: dir}
}

// result is all that a caller could see of a command.
func result(spec proctree.Spec, start func(proctree.Spec) (*proctree.Tree, error)) string {
	var readers [2]*os.File
	for i, file := range []**os.File{&spec.Stdout, &spec.Stderr} {
		var err error
		readers[i], *file, err = os.Pipe()
		defer must(readers[i], err).Close()
	}
	tree := must(start(spec))
	defer tree.Release()
	_, _ = spec.Stdout.Close(), spec.Stderr.Close()
	stdout, stderr := must(io.ReadAll(readers[0])), must(io.ReadAll(readers[1]))
	<-tree.Gone()
	<-tree.Exited()
	return fmt.Sprintf("%+v stdout %q stderr %q", tree.Status(), stdout, stderr)
}

func (h *host) start(spec proctree.Spec) (*proctree.Tree, error) { return h.Start(spec, nil) }

// isDirect first has the spec's setting learnt, if it is to be. A trial that was too slow is made again.
func (h *host) isDirect(spec proctree.Spec) bool {
	for {
		_, ok := h.program(spec, nil)
		if !slices.Contains(slices.Collect(maps.Values(h.handovers)), nil) {
			return ok
		}
	}
}

// agrees fails unless a command has the shell's result, and reports whether it went without the shell.
func (h *host) agrees(fail func(string, ...any), spec proctree.Spec) bool {
	direct := h.isDirect(spec)
	if direct {
		if got, want := result(spec, h.start), result(spec, h.launcher.Start); got != want {
			fail("%q in %s with %q\n got %s\nwant %s", spec.Args, spec.Dir, spec.Env, got, want)
		}
	}
	return direct
}

const usualPath = "PATH=HOME/first:HOME/bin"

var (
	programs = []string{
		"args", "args", "args", "args", "env", "env", "env", "'args'", `a"rg"\s`, "HOME/bin/args", "HOME/bin/../bin//env", "./args", "../bin/env",
		"die TERM", "die KILL", "die SEGV", "die INT", "die PIPE", "quit 3", "quit 126", "quit 127", "quit 255",
		"list --no-such-option", "cat /proc/self/cmdline", "grep -E '^(Sig[BI]|Umask)' /proc/self/status", "HOME/bin/grep ^SigI /proc/self/status", "list /proc/self/fd", "cat",
		"bare", "orphan", "garbage", "empty", "text", "shadowed", "unrunnable", "folder", "missing", "HOME/bin", "HOME/missing", "''", "/proc/self/exe --version", "//proc/self/exe --version",
		"aliased", `\aliased`, "defined", "exported", "echo", "kill", "test", `\time`, "r", "which", "log", "cd", "'if'", "a=b", "'a=b'", "%1", "-x",
	}
	plainPieces = []string{
		"a", "-r", "--x=1,2", "HEAD~1", "HEAD^", "a@b:c/d", "+%Y", "!", "!a", "=", "=env", "..", "2", `\;`, `\ `, `\\`, `\'`, `\$x`, `\*`, `\~`, `\#`, `\{`,
		"''", `""`, "'a b'", `'$x "\'`, "'é\t*'", "'1\n2'", `"a  'b'"`, `"\"\\\a\!"`, `"日本!x"`, "\"1\n#2\"", `"~{a,b}[*]"`,
	}
	otherPieces = []string{
		"*", "?", "[a]", "[", "]", "{a,b}", "{}", "{", "}", "{1..2}", "~", "~/x", "x=~", "x+=~/y", "x=a:~", "~root", "#", "$", "$A", `"$A"`, `"a$"`, `"\$"`, "$'\\n'", `$"a"`, "`args`",
		"$(args)", "$[1]", "é", "'\x01'", "'\xff'", "\r", "\\\n", `\`, "'", "(", "<1-2>", "\n", "\t", ";",
	}
	endings   = []string{" ", "\n", ";", " # note", " 2>&1", " </dev/null", " | cat", " && args", " &"}
	variables = []string{
		"A=1", "b=two words", "EMPTY=", "not-a-name=1", "1st=x", "é=ü", "BYTES=\xff\x83\x01", "LINES=5", "COLUMNS=x", "TERM=dumb", "HOME=HOME/", "LOGNAME=me", "USERNAME=me",
		"SHLVL=1", "SHLVL=x", "SHLVL=-4", "SHLVL=999", "SHLVL=5000", "_=/some/program", "_=/usr/bin/env", "TRACEPARENT=00-1",
		"OLDPWD=HOME/bin", "OLDPWD=HOME/gone", "OLDPWD=HOME/link", "OLDPWD=bin", "OLDPWD=/dev", "OLDPWD=",
		"LANG=C.UTF-8", "LC_ALL=C.UTF-8", "LC_ALL=xx_XX", "LANG=xx_XX", "POSIXLY_CORRECT=1", "PS1=x", "PS4=x", "IFS=a", "OPTIND=7", "PPID=1", "UID=7", "LINENO=1", "SHELL=/x",
		"BASH_ENV=HOME/startup", "ENV=HOME/startup", "ZDOTDIR=HOME/", "FPATH=HOME/bin", "CDPATH=/", "SHELLOPTS=xtrace", "SHELLOPTS=keyword", "EXECIGNORE=*/first/*", "ARGV0=other",
		"BASH_FUNC_exported%%=() {  echo function\n}", "BASH_ARGV0=x", "BASH_COMMAND=x", "BASH_EXECUTION_STRING=x", "ZSH_EXECUTION_STRING=x", "BASH_COMPAT=0", "path=/x",
	}
	paths = []string{
		"PATH=", "NO_PATH=1", "PATH=:HOME/bin", "PATH=.:HOME/bin", "PATH=HOME/bin:", "PATH=../first:HOME/bin", "PATH=~/first:HOME/bin", "PATH=HOME/first/:HOME/bin", "PATH=HOME//bin",
		"PATH=HOME/gone/../first:HOME/bin", "PATH=HOME/link/../first:HOME/bin", "PATH=HOME/startup:HOME/link:HOME/bin", "PATH=HOME/first%builtin:HOME/bin", "PATH=/bin:/usr/bin",
		"PATH=/proc/self/cwd:HOME/bin",
	}
)

// mostly draws from usual, and one time in n from rare.
func mostly(t *rapid.T, usual []string, n int, rare []string) string {
	// rapid favours the ends of a range, and a remainder evens that out.
	if rapid.Uint64().Draw(t, "luck")%uint64(n) == uint64(n-1) {
		usual = rare
	}
	return usual[rapid.Uint64().Draw(t, "choice")%uint64(len(usual))]
}

func drawScript(t *rapid.T) string {
	script := mostly(t, []string{""}, 16, []string{" ", "\n", "! ", "A=1 ", "exec "}) + mostly(t, []string{"args", "env"}, 2, programs)
	if strings.HasSuffix(script, "env") {
		return script
	}
	for range rapid.IntRange(0, 4).Draw(t, "pieces") {
		script += mostly(t, []string{" "}, 3, []string{""}) + mostly(t, plainPieces, 8, otherPieces)
	}
	return script + mostly(t, []string{""}, 8, endings)
}

func TestGeneratedCommandsHaveTheShellsResult(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		direct := 0
		seeded.Check(t, func(t *rapid.T) {
			env := []string{mostly(t, []string{usualPath}, 4, paths)}
			for range rapid.IntRange(0, 4).Draw(t, "variables") {
				env = append(env, mostly(t, variables[:3], 2, variables))
			}
			for range 6 {
				if h.agrees(t.Fatalf, h.spec(drawScript(t), mostly(t, []string{"wörk dir"}, 2, []string{"link", "bin", "."}), env...)) {
					direct++
				}
			}
		})
		if t.Logf("%d went without the shell", direct); direct == 0 && h.replacesItself() {
			t.Error("nothing was compared")
		}
	})
}

// Chance alone would leave some of these out.
func TestEachListedCaseHasTheShellsResult(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		check := func(script string, env ...string) {
			for _, dir := range []string{"wörk dir", "link"} {
				h.agrees(t.Errorf, h.spec(script, dir, env...))
			}
		}
		for _, script := range programs {
			check(script, usualPath)
		}
		for _, piece := range slices.Concat(plainPieces, otherPieces) {
			check("args "+piece, usualPath, "HOME=HOME/")
		}
		for _, ending := range endings {
			check("env"+ending, usualPath)
			check("die TERM"+ending, usualPath)
		}
		for _, variable := range variables {
			for _, script := range []string{"env", "shadowed a=b", "exported"} {
				check(script, usualPath, variable)
			}
		}
		for _, path := range paths {
			for _, script := range []string{"env", "args", "shadowed"} {
				check(script, path, "HOME=HOME/")
			}
		}
	})
}

func TestEverydayCommandsGoWithoutTheShell(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		for _, script := range []string{"env", "args -n 20,60p src/a.go", `args commit -m "it's done" HEAD~1 'a|b'`, "'HOME/bin/args' 'x' ", "die TERM"} {
			spec := h.spec(script, "link", usualPath, "SHLVL=2", "OLDPWD=HOME/bin", "_=/bin/reins", "LANG=C.UTF-8")
			if !h.agrees(t.Errorf, spec) && h.replacesItself() {
				t.Errorf("%s went through the shell", script)
			}
		}
	})
}

func TestChangesBetweenCommandsShow(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		for _, change := range []func(){
			func() {},
			func() { h.write("bin/late", printArgs, 0o755) },
			func() { h.write("old/late", printArgs, 0o755) },
			func() { must(0, os.Chmod(h.home+"/old/late", 0o644)) },
			func() { must(0, os.RemoveAll(h.home+"/old")) },
			func() { must(0, os.Remove(h.home+"/bin/late")) },
		} {
			change()
			for _, script := range []string{"late", "env"} {
				h.agrees(t.Errorf, h.spec(script, ".", "PATH=HOME/old:HOME/bin", "OLDPWD=HOME/old"))
			}
		}
	})
}

func TestNoNameOfTheShellsOwnIsPlain(t *testing.T) {
	for name, script := range map[string]string{"bash": "compgen -b -k", "zsh": "print -rl -- ${(k)builtins} ${(k)reswords} ${(k)aliases}"} {
		h := newHost(t, name, name)
		printed := must((&exec.Cmd{Path: h.shell.Path, Args: h.shell.Args(script)}).Output())
		for word := range strings.FieldsSeq(string(printed)) {
			if plan.Plain(word) != nil || plan.Plain("'"+word+"'") != nil {
				t.Errorf("%s has its own %s", name, word)
			}
		}
	}
}

func TestAShellThatRunsCodeOfItsOwnIsNeverPassedOver(t *testing.T) {
	h := newHost(t, "zsh", "zsh")
	h.zshenvs = openZshenvs([]string{h.home + "/zshenv"})
	for text, want := range map[string]bool{"# nothing\n\n": true, "# a mask\numask 077\n": false, "args() { :; }": false} {
		if h.write("zshenv", text, 0o644); h.isDirect(h.spec("args", ".", usualPath)) != want {
			t.Errorf("with %q in zshenv, direct is not %v", text, want)
		}
	}
	h.write("zsh", "#!/bin/sh\nexec "+h.shell.Path+` "$@"`, 0o755)
	h.Starter = New(shell.Shell{Path: h.home + "/zsh", Name: "zsh"}, h.launcher)
	if h.isDirect(h.spec("args", ".", usualPath)) {
		t.Error("a wrapper was passed over")
	}
}
