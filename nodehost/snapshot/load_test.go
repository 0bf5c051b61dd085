//go:build unix

package snapshot

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const definitions = `
leaf() { echo "leaf $*"; }
branch() { leaf branch "$@"; }
loop() { [ $# = 0 ] || loop; leaf; }
run() { "$@"; }
fails() { absent-program; }
doc() { cat <<END
it's $(leaf) \\ é
END
}
dashed-name.x() { echo dashed; }
late() { echo $(hi); }
alias hi='echo hi' via=branch chain='via ' after='true;' b=builtin quoted="echo \"it's\"" ld='ls -d' die='sh -c'
`

func TestClosureBehavesAsLoadingEverything(t *testing.T) {
	scripts := []string{
		"leaf 1", "branch", "loop 1", "run leaf", "fails", "doc", "dashed-name.x", "late", "hi", "via", "chain hi", "quoted", "ld",
		"after leaf", "x=le; after ${x}af", "x=le; b eval ${x}af", `\leaf`, `le"a"f`, `l\eaf`, `$'le\x61f'`, `\hi`, "'hi'",
		"x=le; ${x}af", "{le,}af", "touch leaf; le?f", "x=le; eval ${x}af", "x=le; trap ${x}af EXIT", "echo leaf >s; . ./s",
		"x=le; command eval ${x}af", "x=le; builtin eval ${x}af", "x=le; command -v ${x}af", "x=le; type ${x}af", "x=le; run ${x}af",
		"alias", "typeset -f", "set | grep -c 'bran[c]h'", "echo `leaf`", "cat <(leaf)", "cat <<E\n$(branch)\nE", "echo ${x:-$(hi)}",
		"A=1 leaf", "! leaf", "if leaf; then hi; fi", "f() { branch; }; f", "(leaf) | cat", "leaf &\nwait", "leaf; (", "unset -f leaf; branch",
		"x=le; export -f ${x}af; bash -c ${x}af", "echo ${#BASH_ALIASES[@]} ${#aliases} ${#functions}", "a=(1); x='a[$(leaf >&2)1]'; echo $((x))",
		"x=le; noglob ${x}af", "x=le; repeat 1 ${x}af", "echo /(+leaf)", "x='$(le'; x+='af)'; echo ${(e)x}", "x='$(le'; x+='af)'; echo ${x@P}",
	}
	eachShell(t, func(a *account) {
		a.write(a.rc, definitions)
		snap := a.current(a.source(patient))
		for _, script := range scripts {
			want := a.run(snap.inject(snap.loadAll(), nil, a.Shell.Args(script), snap.Environment(a.Env)))
			if got := a.exec(snap, script); got != want {
				a.Errorf("%s\n got %q\nwant %q", script, got, want)
			}
		}
		if got, want := a.exec(snap, "chain hi; doc; quoted"), "leaf branch echo hi\nit's leaf  \\ é\nit's\n"; got != want {
			a.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestOnlyWhatIsReachableIsLoaded(t *testing.T) {
	eachShell(t, func(a *account) {
		a.write(a.rc, definitions)
		snap := a.current(a.source(patient))
		for script, want := range map[string][]string{
			"git status | wc -l": nil, `set -e; for f in *; do [ -f "$f" ] && ~/bin/x "$f"; done`: nil, "'git' 'log'": nil,
			"via": {"leaf ()", "branch ()", "via="}, "hi": {"hi="}, "$x": {allFile},
		} {
			_, env := snap.Prepare(script, a.Shell.Args(script), nil)
			code := strings.Join(env, " ")
			for _, part := range []string{"leaf ()", "branch ()", "loop ()", "via=", "hi=", allFile} {
				if strings.Contains(code, part) != slices.Contains(want, part) || want == nil && env != nil {
					a.Errorf("%s: wrong about %q: %s", script, part, code)
				}
			}
		}
	})
}

func TestCommandsBehaveAsInAPlainShell(t *testing.T) {
	scripts := []string{
		`echo "$_" $0 $? $# $- $SHLVL $LINENO`, "true\n\nabsent-program", "exit 3", "true; (", "env | sort", "/bin/ls /dev/fd/",
		"sh -c 'kill -USR1 $$'", "bash -c 'type leaf'", "zsh -c 'type leaf'", "hi() { echo mine; }\nhi", "set -o",
		"echo ${BASH_ENV-unset} ${ZDOTDIR-unset} ${" + codeVariable + "-unset}", "if !(false); then echo yes; fi",
	}
	eachShell(t, func(a *account) {
		a.write(a.rc, definitions)
		a.write("hook", `export HOOKED=yes; : bash`)
		snap := a.current(a.source(patient))
		for _, extra := range []string{"A=1", "BASH_ENV=" + a.home + "/hook", "ZDOTDIR=/none", "POSIXLY_CORRECT=1"} {
			env := append(slices.Clone(a.Env), extra)
			for _, script := range scripts {
				// Naming a function in a comment loads it.
				for _, comment := range []string{" # branch", " # PS4"} {
					args := a.Shell.Args(script + comment)
					if got, want := a.run(snap.Prepare(script+comment, args, env)), a.run(args, env); got != want {
						a.Errorf("%s %s%s\n got %q\nwant %q", extra, script, comment, got, want)
					}
				}
			}
		}
		if got := a.exec(snap, "die 'kill -USR1 $$'"); !strings.HasPrefix(got, "[signal: ") {
			a.Errorf("an alias for a program did not replace the shell: %q", got)
		}
	})
}

func TestABrokenDefinitionSparesTheRest(t *testing.T) {
	eachShell(t, func(a *account) {
		snap := (&Source{Config: a.Config, dialect: dialectOf(a.Shell.Name)}).distil(&state{
			functions: map[string]string{"a": "a () { if; ( }", "b": "b () { echo '", "d": "d () { x=(;); }", "z": "z () { echo ok; }"},
			aliases:   map[string]string{"a/ b": "x", "y": "z"},
		})
		_, err := snap.write()
		a.must(err)
		if got := a.exec(snap, "eval y"); got != "ok\n" {
			a.Errorf("got %q", got)
		}
	})
	// bash prints this one as "a[ () ...", which it takes for the start of a subscript.
	a := newAccount(t, "bash")
	a.write(a.rc, "function a[ { :; }; z() { echo ok; }")
	s := a.source(patient)
	a.expect(s, "eval z", "ok\n")
	if a.current(s).byName["a["] != nil {
		t.Error("kept a function that cannot be loaded")
	}
}

// BenchmarkCommand has a 2,000-line .bashrc. Each command takes turns with a
// bare one, so that the ratio holds on a busy machine.
func BenchmarkCommand(b *testing.B) {
	a := newAccount(b, "bash")
	var rc strings.Builder
	for i := range 400 {
		fmt.Fprintf(&rc, "alias a%d='echo %[1]d'\nf%[1]d() {\n  local x=$1\n  echo \"%[1]d $x\"\n}\n", i)
	}
	a.write(a.rc, rc.String())
	s := a.source(patient)
	a.current(s)
	for _, row := range [][3]string{
		{"nothing", "echo 7 | cat", "echo 7 | cat"},
		{"closure", "f7 | cat", "echo 7 | cat"},
		{"everything", "eval f7 | cat", "eval echo 7 | cat"},
	} {
		b.Run(row[0], func(b *testing.B) {
			var ours, bare []time.Duration
			for b.Loop() {
				start := time.Now()
				a.exec(a.current(s), row[1])
				middle := time.Now()
				a.run([]string{"bash", "-c", row[2]}, a.Env)
				ours, bare = append(ours, middle.Sub(start)), append(bare, time.Since(middle))
			}
			b.ReportMetric(median(ours), "ns/op")
			b.ReportMetric(median(bare), "bare-ns/op")
			b.ReportMetric(median(ours)/median(bare), "x-bare")
		})
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}
