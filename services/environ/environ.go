// Package environ holds the rules for a command's environment: what a caller
// may set, and what is withheld. It is pure.
package environ

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// RunIDVariable names the run in each command's environment.
const RunIDVariable = "REINS_RUN_ID"

// quietPagers are set empty, since these programs start a pager of their own otherwise.
var quietPagers = []string{"PAGER", "GIT_PAGER", "GH_PAGER", "AWS_PAGER", "SYSTEMD_PAGER"}

// canonical returns the spelling by which names are compared. Windows ignores their case.
func canonical(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// Inherited returns the NAME=value pairs that a command may inherit: no pager,
// and no secret but those that pass names. Names in pass may hold * and ?.
func Inherited(pairs, pass []string) []string {
	kept := make([]string, 0, len(pairs))
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if name = canonical(name); !ok || name == "" || isPager(name) || isOurs(name) || strings.IndexByte(pair, 0) >= 0 {
			continue
		}
		if !IsSecret(name, value) || !strings.HasPrefix(name, "REINS_") && passes(pass, name) {
			kept = append(kept, pair)
		}
	}
	return kept
}

func passes(pass []string, name string) bool {
	return slices.ContainsFunc(pass, func(pattern string) bool {
		matched, _ := path.Match(canonical(pattern), name)
		return matched
	})
}

// Compose returns a command's environment. The overrides have passed CheckOverride.
func Compose(inherited []string, overrides map[string]string, dir, runID string) []string {
	env := make([]string, 0, len(inherited)+len(overrides)+len(quietPagers)+3)
	// Of two spellings of one name, the last in order counts.
	spelled := make(map[string]string, len(overrides))
	names := slices.Sorted(maps.Keys(overrides))
	for _, name := range names {
		spelled[canonical(name)] = name
	}
	for _, pair := range inherited {
		name, _, _ := strings.Cut(pair, "=")
		if name = canonical(name); spelled[name] == "" && name != "PWD" {
			env = append(env, pair)
		}
	}
	for _, name := range names {
		if key := canonical(name); spelled[key] == name && !isPager(key) {
			env = append(env, name+"="+overrides[name])
		}
	}
	for _, name := range quietPagers {
		env = append(env, name+"=")
	}
	return append(env, "PWD="+dir, "OPENCLAW_SHELL=exec", RunIDVariable+"="+runID)
}

// Prepend puts folders at the front of PATH.
func Prepend(pairs, folders []string) []string {
	if len(folders) == 0 {
		return pairs
	}
	// With no PATH at all, a shell would have used a default like this one.
	rest := filepath.SplitList(cmp.Or(Lookup(pairs, "PATH"), "/usr/local/bin:/usr/bin:/bin"))
	rest = slices.DeleteFunc(rest, func(folder string) bool { return slices.Contains(folders, folder) })
	return append(without(pairs, "PATH"), "PATH="+strings.Join(slices.Concat(folders, rest), string(filepath.ListSeparator)))
}

// InTerminal replaces what describes the terminal that the variables were inherited in.
func InTerminal(pairs []string, term string) []string {
	return append(without(pairs, "TERM", "COLUMNS", "LINES", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"), "TERM="+term)
}

// InTrace replaces the trace that the variables were inherited in.
func InTrace(pairs []string, traceparent string) []string {
	return append(without(pairs, "TRACEPARENT", "TRACESTATE"), "TRACEPARENT="+traceparent)
}

func without(pairs []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(pairs), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(names, canonical(name))
	})
}

// Lookup returns a variable's value among NAME=value pairs.
func Lookup(pairs []string, name string) string {
	for _, pair := range pairs {
		if len(pair) > len(name) && pair[len(name)] == '=' && canonical(pair[:len(name)]) == canonical(name) {
			return pair[len(name)+1:]
		}
	}
	return ""
}

// CheckOverride refuses a variable that a caller may not set: one that changes
// which code runs before or in place of the command.
func CheckOverride(name, value string) error {
	upper := strings.ToUpper(name)
	var why string
	switch {
	case name == "" || strings.ContainsAny(name, "=\x00"):
		why = "it is not a variable's name"
	case strings.IndexByte(value, 0) >= 0:
		why = "its value holds a NUL byte"
	case upper == "PATH" || upper == "PATHEXT":
		why = "it changes which programs run. Give a program's full path, or have the operator set tools.exec.pathPrepend"
	case strings.HasPrefix(upper, "LD_") || strings.HasPrefix(upper, "DYLD_") || upper == "GCONV_PATH" || upper == "GLIBC_TUNABLES":
		why = "it changes what the loader puts into every program"
	case isStartup(canonical(name)) || upper == "PSMODULEPATH" || upper == "COMSPEC" || upper == "DOTNET_STARTUP_HOOKS":
		why = "it changes how the shell starts"
	case isPager(upper) && (canonical(name) != "PAGER" && canonical(name) != "GIT_PAGER" || value != "" && value != "cat"):
		why = "pagers are off, so leave it out"
	case isOurs(canonical(name)) || upper == "PWD":
		why = "Reins sets it"
	default:
		return nil
	}
	return fmt.Errorf("env %.80q is refused: %s", name, why)
}

func isOurs(name string) bool { return name == "OPENCLAW_SHELL" || name == RunIDVariable }

func isPager(name string) bool {
	return strings.HasSuffix(name, "_PAGER") || name == "PAGER" || name == "MANPAGER" || name == "LESSOPEN" || name == "LESSCLOSE"
}

// isStartup minds letter case, as shells do: `env` is an ordinary name.
func isStartup(name string) bool {
	switch name {
	case "BASH_ENV", "ENV", "SHELLOPTS", "BASHOPTS", "ZDOTDIR", "SHELL", "IFS", "PS4", "PROMPT_COMMAND", "CDPATH",
		"GLOBIGNORE", "EXECIGNORE", "FPATH", "BASH_XTRACEFD", "BASH_LOADABLES_PATH", "NULLCMD", "READNULLCMD", "MODULE_PATH":
		return true
	}
	return strings.HasPrefix(name, "BASH_FUNC_")
}
