//go:build unix

package snapshot

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins/nodehost/shell"
)

func TestOtherShellsHaveNoSnapshot(t *testing.T) {
	s := New(Config{Shell: shell.Shell{Path: "/bin/sh", Name: "sh"}})
	defer s.Close()
	snap, warning := s.Current(t.Context())
	args, env := snap.Prepare("ll", []string{"sh"}, snap.Environment([]string{"A=1"}))
	if s != nil || warning != "" || len(args) != 1 || len(env) != 1 {
		t.Error(s, warning, args, env)
	}
}

func TestBashrcIsReadOnceWhateverTheProfile(t *testing.T) {
	for name, profile := range map[string]string{
		"none": "", "ignores it": "true", "sources it": ". ~/.bashrc", "by a function": "f() { source .bashrc; }; f 2>/dev/null",
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t, "bash")
			if profile != "" {
				a.write(".bash_profile", profile)
			}
			a.write(a.rc, "case $- in *i*) ;; *) return;; esac\n[ -z \"$PS1\" ] && return\nn=x$n; alias n=\"echo $n\"")
			a.expect(a.source(patient), "n", "x\n")
		})
	}
}

func TestZdotdir(t *testing.T) {
	a := newAccount(t, "zsh")
	a.write(".zshenv", "ZDOTDIR=~/conf")
	a.write("conf/.zshrc", "[[ -o interactive && -o login ]] && alias hi='echo moved'")
	a.write("other/.zshrc", "alias hi='echo given'")
	a.expect(a.source(patient), "hi; echo ${ZDOTDIR-unset}", "moved\nunset\n")
	a.Env = append(a.Env, "ZDOTDIR="+a.home+"/other")
	a.expect(a.source(patient), "hi; printenv ZDOTDIR", "given\n"+a.home+"/other\n")
}

func TestZshsOwnLoops(t *testing.T) {
	a := newAccount(t, "zsh")
	a.write(a.rc, "pairs() { for k v in a 1 b 2; do echo $k=$v; done; repeat 1 { echo r }; { echo t } always { echo a } }")
	a.expect(a.source(patient), "pairs", "a=1\nb=2\nr\nt\na\n")
}

func TestEditsShowInTheNextCommand(t *testing.T) {
	eachShell(t, func(a *account) {
		s := a.source(patient)
		a.current(s)
		a.write("rc.d/a.sh", "")
		a.write(a.rc, `v() { echo rc; }
			[ -f ~/"one a" ] && . ~/"one a"
			if [[ -r "$HOME/two b" ]]; then source "$HOME/two b"; fi
			for f in ~/rc.d/*.sh; do . "$f"; done`)
		a.expect(s, "v", "rc\n")
		for _, name := range []string{"one a", "two b", "rc.d/b.sh"} {
			for _, word := range []string{"new", "edited"} {
				a.write(name, "v() { echo "+word+"; }")
				a.expect(s, "v", word+"\n")
			}
			a.must(os.Remove(filepath.Join(a.home, name)))
			a.expect(s, "v", "rc\n")
		}
		before := a.current(s)
		a.write("unrelated", "")
		if a.current(s) != before {
			a.Error("captured again for nothing")
		}
		a.must(os.RemoveAll(a.Dir))
		a.expect(s, "eval v", "rc\n")
	})
}

func TestCommandsStartDuringRefreshes(t *testing.T) {
	eachShell(t, func(a *account) {
		a.write(a.rc, "v() { echo ok; }; . ~/extra")
		s := a.source(patient)
		first := a.current(s)
		var commands sync.WaitGroup
		for i := range 10 {
			a.write("extra", strings.Repeat("#", i))
			commands.Go(func() {
				snap, _ := s.Current(a.Context())
				if got := a.exec(snap, "v") + a.exec(first, "eval v"); got != "ok\nok\n" {
					a.Error(got)
				}
			})
			a.current(s)
		}
		commands.Wait()
		if files, _ := os.ReadDir(a.Dir); len(files) != 2 {
			a.Error(files)
		}
	})
}

func TestUnrulyFilesStillGiveASnapshot(t *testing.T) {
	eachShell(t, func(a *account) {
		a.write(a.rc, `v() { echo ok; }
			head -c 3000000 /dev/zero; head -c 3000000 /dev/zero >&2
			read answer; sleep 1000 &
			trap 'echo trapped' EXIT; printf() { :; }; alias read=false; IFS=:
			set -eu; false
			if then fi (`)
		a.expect(a.source(patient), "false; v $unset", "ok\n")
	})
}

func TestFailureKeepsTheLastSnapshotAndIsNotRetried(t *testing.T) {
	eachShell(t, func(a *account) {
		a.write(a.rc, "v() { echo old; }")
		s := a.source(patient)
		good := a.current(s)
		a.write("extra", "echo >>~/runs; exec true")
		a.write(a.rc, "v() { echo new; }; . ~/extra")
		s.Current(a.Context())
		runs := a.read("runs")
		if snap, warning := s.Current(a.Context()); snap != good || !strings.Contains(warning, "ended the shell") || a.read("runs") != runs {
			a.Errorf("warning %q, runs %q", warning, a.read("runs"))
		}
		a.write("extra", "")
		a.expect(s, "v", "new\n")
	})
}

func TestSlowFiles(t *testing.T) {
	const slow = "sleep 1000 & echo $! >~/pid; until [ -e ~/go ]; do sleep 0.01; done; v() { echo late; }"
	for name, end := range map[string]func(*account, *Source){
		"finish": func(a *account, s *Source) {
			a.write("go", "")
			<-s.latest.done
			a.expect(s, "v", "late\n")
		},
		"are mended": func(a *account, s *Source) {
			a.write(a.rc, "v() { echo mended; }")
			s.patience = time.Hour
			a.expect(s, "v", "mended\n")
		},
		"are closed": func(_ *account, s *Source) { s.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			eachShell(t, func(a *account) {
				a.write(a.rc, slow)
				s := a.source(limits{hard: time.Hour})
				if snap, warning := s.Current(a.Context()); snap != nil || !strings.Contains(warning, "slow") {
					a.Fatal(snap, warning)
				}
				for !strings.HasSuffix(a.read("pid"), "\n") {
					time.Sleep(time.Millisecond)
				}
				pid, err := strconv.Atoi(strings.TrimSpace(a.read("pid")))
				a.must(err)
				end(a, s)
				if syscall.Kill(pid, 0) == nil {
					a.Error("the start-up file's child lives on")
				}
			})
		})
	}
}

func TestHardLimit(t *testing.T) {
	eachShell(t, func(a *account) {
		a.write(a.rc, "while :; do echo noise >&2; done")
		s := a.source(limits{patience: time.Hour, hard: 50 * time.Millisecond})
		if _, warning := s.Current(a.Context()); !strings.Contains(warning, "did not finish") {
			a.Error(warning)
		}
	})
}
