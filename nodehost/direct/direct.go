// Package direct starts a plain command without the shell, where all that the shell would do
// is to replace itself with the program. It knows nothing of policy or snapshots: it is handed
// the shell that is about to start.
//
// It imitates no shell. What the host's own does to an environment is learnt by trying it, and
// whatever is in doubt or fails is left to the shell.
package direct

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/reins/reins/nodehost/plan"
	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/shell"
	"github.com/reins/reins/services/account"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/environ"
)

// maxSettings bounds the settings that are remembered.
const maxSettings = 256

// A setting stands for all that decides what the shell hands to a program.
type setting [sha256.Size]byte

// A Starter is safe for concurrent use.
type Starter struct {
	shell    shell.Shell
	launcher *proctree.Launcher
	// zshenvs tell whether each of the files that zsh always reads is inert.
	zshenvs []*config.File[bool]
	// needed is set for a shell that does more than to replace itself.
	needed atomic.Bool

	mu sync.Mutex
	// handovers has nil for a setting that was seen once: one that never returns is not worth a trial.
	handovers map[setting]*handover
}

// New starts nothing.
func New(sh shell.Shell, launcher *proctree.Launcher) *Starter {
	s := &Starter{shell: sh, launcher: launcher, handovers: map[setting]*handover{}}
	s.needed.Store(runtime.GOOS == "windows" || !slices.Contains([]string{"bash", "zsh", "dash", "ash", "sh"}, sh.Name))
	if sh.Name == "zsh" {
		s.zshenvs = openZshenvs(systemZshenvs())
	}
	return s
}

// Start is Launcher.Start, with the same result. user is the one that spec.IDs are of.
func (s *Starter) Start(spec proctree.Spec, user *account.User) (*proctree.Tree, error) {
	if program, ok := s.program(spec, user); ok {
		// After an error nothing has run. The shell may know what to do, or else says why not in its own words.
		if tree, err := s.launcher.Start(program); err == nil {
			return tree, nil
		}
	}
	return s.launcher.Start(spec)
}

// program returns what the shell of a spec would replace itself with.
func (s *Starter) program(spec proctree.Spec, user *account.User) (_ proctree.Spec, ok bool) {
	// A shell reads and sets up its terminal.
	if s.needed.Load() || spec.Terminal || spec.Path != s.shell.Path || len(spec.Args) == 0 || !filepath.IsAbs(spec.Dir) {
		return spec, false
	}
	script := spec.Args[len(spec.Args)-1]
	argv := plan.Plain(script)
	if argv == nil || !slices.Equal(spec.Args, s.shell.Args(script)) || slices.ContainsFunc(spec.Env, steers) || !allInert(s.zshenvs) {
		return spec, false
	}
	var path string
	var hasOldDir bool
	if user.Do(func() error {
		path, hasOldDir = plan.Locate(argv[0], environ.Lookup(spec.Env, "PATH")), isDir(environ.Lookup(spec.Env, "OLDPWD"))
		return nil
	}) != nil || path == "" {
		return spec, false
	}
	// Plain knows the builtins of bash and zsh. Any other shell is asked.
	var doubted string
	if s.shell.Name != "bash" && s.shell.Name != "zsh" {
		doubted = argv[0]
	}
	h := s.handover(settingOf(spec, doubted, hasOldDir), spec, doubted)
	if h == nil || h.variables == nil {
		return spec, false
	}
	spec.Path, spec.Args, spec.Env = path, argv, h.environment(spec.Env, spec.Dir, path)
	return spec, true
}

// steers reports whether a variable makes the shell act in a way that one trial does not show.
func steers(pair string) bool {
	switch name, value, _ := strings.Cut(pair, "="); name {
	case "BASH_ENV", "ENV", "SHELLOPTS", "BASHOPTS", "EXECIGNORE", "ARGV0", "STTY", "LINENO", "SECONDS":
		return true
	case "OLDPWD":
		return value != "" && !filepath.IsAbs(value)
	default:
		return strings.HasPrefix(name, "BASH_FUNC_") || strings.HasPrefix(value, "() {")
	}
}

func isDir(path string) bool {
	if path == "" {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// settingOf leaves out the values that differ from run to run, and that no shell reads.
// bash drops an OLDPWD that is no folder.
func settingOf(spec proctree.Spec, doubted string, hasOldDir bool) setting {
	text := fmt.Append(make([]byte, 0, 4<<10), spec.IDs, hasOldDir, doubted)
	for _, pair := range spec.Env {
		switch name, value, _ := strings.Cut(pair, "="); {
		case name == environ.RunIDVariable, name == "TRACEPARENT", name == "PWD" && value == spec.Dir:
			pair = name
		}
		text = append(append(text, 0), pair...)
	}
	return sha256.Sum256(text)
}

// handover returns nil while it is not known.
func (s *Starter) handover(key setting, spec proctree.Spec, doubted string) *handover {
	s.mu.Lock()
	known, seen := s.handovers[key]
	if !seen {
		if len(s.handovers) >= maxSettings {
			clear(s.handovers)
		}
		s.handovers[key] = nil
	} else if known == nil {
		s.handovers[key] = &handover{} // others use the shell meanwhile
	}
	s.mu.Unlock()
	if known != nil || !seen {
		return known
	}
	learnt := s.learn(spec, doubted)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handovers[key] = learnt
	return learnt
}
