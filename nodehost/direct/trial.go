package direct

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/services/shellquote"
	"github.com/reins/reins/services/signals"
)

const (
	// Any user can enter trialDir, and hardly any variable names it.
	trialDir   = "/dev"
	envProgram = "/usr/bin/env"
	// trialLimit bounds what a trial can add to a command's time.
	trialLimit = 2 * time.Second
)

// A handover is the environment that the shell gives a program, in the shell's own order.
type handover struct {
	// variables is nil if the shell is needed.
	variables []variable
}

// A variable is one of the shell's own environment, by its index, or else text with what follows it.
type variable struct {
	index     int
	text      string
	dir, path bool
}

func (h *handover) environment(env []string, dir, path string) []string {
	pairs := make([]string, len(h.variables))
	for i, v := range h.variables {
		switch {
		case v.text == "":
			pairs[i] = env[v.index]
		case v.dir:
			pairs[i] = v.text + dir
		case v.path:
			pairs[i] = v.text + path
		default:
			pairs[i] = v.text
		}
	}
	return pairs
}

// learn tries the shell as the user and with the environment of a spec. It returns nil if the trial itself failed.
func (s *Starter) learn(spec proctree.Spec, doubted string) *handover {
	pwd := slices.Index(spec.Env, "PWD="+spec.Dir)
	if pwd < 0 || slices.Contains(spec.Env, "OLDPWD="+trialDir) || isWrapper(s.shell.Path) {
		return &handover{}
	}
	trial := proctree.Spec{Path: spec.Path, Env: slices.Clone(spec.Env), Dir: trialDir, IDs: spec.IDs}
	trial.Env[pwd] = "PWD=" + trialDir

	// A shell that stays as the parent, as Debian's dash does, words a signal and turns it into an exit code.
	// BusyBox's leaves SIGQUIT ignored, and then it can't be trapped.
	_, status, err := s.try(trial, `/bin/sh -c 'trap "kill -TERM $$" QUIT; kill -QUIT $$'`)
	if err != nil {
		return nil
	} else if status.Signal != signals.Term {
		// Any other end may be due to this one environment.
		if status.Code == 0 || status.Code == 128+int(syscall.SIGTERM) {
			s.needed.Store(true)
		}
		return &handover{}
	}
	if doubted != "" {
		if found, _, err := s.try(trial, "command -v "+shellquote.Quote(doubted)); err != nil {
			return nil
		} else if !strings.HasPrefix(found, "/") {
			return &handover{}
		}
	}
	printed, status, err := s.try(trial, envProgram+" -0")
	if err != nil {
		return nil
	} else if status.Code != 0 {
		return &handover{}
	}
	return &handover{variables: compare(trial.Env, printed)}
}

// compare explains what env printed by what the shell was given. It returns nil if there is anything else
// in it, such as a warning about the locale or a value that the shell computes.
func compare(given []string, printed string) (variables []variable) {
	indexes := make(map[string]int, len(given))
	for i, pair := range given {
		name, _, _ := strings.Cut(pair, "=")
		indexes[name] = i
	}
	printed, ended := strings.CutSuffix(printed, "\x00")
	if !ended || len(indexes) != len(given) {
		return nil
	}
	for pair := range strings.SplitSeq(printed, "\x00") {
		name, value, _ := strings.Cut(pair, "=")
		switch i, had := indexes[name]; {
		case name == "_" && value == envProgram:
			if had && given[i] == pair {
				return nil // there is no telling whether the shell set it
			}
			variables = append(variables, variable{text: "_=", path: true})
		case name == "OLDPWD" && value == trialDir:
			variables = append(variables, variable{text: "OLDPWD=", dir: true})
		case had && given[i] == pair:
			variables = append(variables, variable{index: i})
		case name == "SHLVL", !had && (name == "HOME" || name == "LOGNAME"):
			variables = append(variables, variable{text: strings.Clone(pair)})
		default:
			return nil
		}
	}
	return variables
}

// isWrapper reports whether a shell may be a script, which could do anything first.
func isWrapper(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	var head [2]byte
	_, err = io.ReadFull(file, head[:])
	return err != nil || string(head[:]) == "#!"
}

// try returns all that the shell prints for a script, and how it ends.
func (s *Starter) try(spec proctree.Spec, script string) (string, proctree.Status, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return "", proctree.Status{}, err
	}
	defer ours.Close()
	spec.Args, spec.Stdout, spec.Stderr = s.shell.Args(script), theirs, theirs
	tree, err := s.launcher.Start(spec)
	if _ = theirs.Close(); err != nil {
		return "", proctree.Status{}, err
	}
	defer tree.Release()
	deadline := time.Now().Add(trialLimit)
	_ = ours.SetReadDeadline(deadline)
	printed, err := io.ReadAll(ours)
	select {
	case <-tree.Gone():
		<-tree.Exited()
	case <-time.After(time.Until(deadline)):
		tree.End(signals.Kill)
		return "", proctree.Status{}, os.ErrDeadlineExceeded
	}
	if status := tree.Status(); status.Unknown || status.Signal == signals.Kill {
		err = errors.New("it was killed")
	}
	return string(printed), tree.Status(), err
}
