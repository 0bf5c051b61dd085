// Package shell decides what a command starts as: which shell, with which
// arguments and environment. It starts nothing.
package shell

import (
	"cmp"
	"errors"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/reins/reins/services/sandbox"
	"github.com/reins/reins/services/shellquote"
)

// Shell is a program that runs commands.
type Shell struct {
	Path string
	// Name is the file's name without its folder and extension, such as "bash".
	Name string
}

// Choose returns the user's shell, given $SHELL. Agents write POSIX syntax, so
// bash or else sh stands in for a shell that reads something else or nothing.
func Choose(preferred string) (Shell, error) {
	// The rest of PATH may lie in a sandbox's workspace.
	candidates := []string{cmp.Or(sandbox.SystemProgram("bash"), "bash"), "sh", "/bin/sh"}
	switch name(preferred) {
	case "", "fish", "csh", "tcsh", "nu", "elvish", "xonsh", "false", "nologin":
	default:
		candidates = append([]string{preferred}, candidates...)
	}
	if runtime.GOOS == "windows" {
		candidates = windowsShells()
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return Shell{Path: path, Name: name(path)}, nil
		}
	}
	return Shell{}, errors.New("no shell found: tried " + strings.Join(candidates, ", "))
}

func name(path string) string {
	_, file := filepath.Split(path)
	if runtime.GOOS == "windows" {
		file = strings.ToLower(file)
	}
	return strings.TrimSuffix(file, ".exe")
}

// MaxInline is the length from which a script must be put in a file.
func (s Shell) MaxInline() int {
	if IsPowerShell(s.Name) {
		return maxInlinePowerShell
	}
	return 127 << 10 // a little less than what fits in one argument on Linux
}

// Args returns the argv with which a POSIX shell runs a script without reading any start-up file.
func (s Shell) Args(script string) []string {
	// With a space in front, a script that starts with - or + is not an option.
	if strings.HasPrefix(script, "-") || strings.HasPrefix(script, "+") {
		script = " " + script
	}
	switch s.Name {
	case "bash":
		return []string{s.Name, "--noprofile", "--norc", "-c", script}
	case "zsh":
		// Agents write bash, where a[1], a URL with ? and ==== are plain words.
		return []string{s.Name, "-f", "-o", "nonomatch", "-o", "noequals", "-c", script}
	}
	return []string{s.Name, "-c", script}
}

// ArgvScript returns a script that runs the words as they are.
func (s Shell) ArgvScript(argv [][]byte) string {
	if IsPowerShell(s.Name) {
		words := []string{"&"}
		for _, word := range argv {
			words = append(words, quotePowerShell(string(word)))
		}
		return strings.Join(words, " ")
	}
	return shellquote.Quote(string(argv[0])) + " " + shellquote.Join(argv[1:])
}

// SourceScript returns a POSIX script that runs the one in a file.
func SourceScript(path string) string { return ". " + shellquote.Quote(path) }
