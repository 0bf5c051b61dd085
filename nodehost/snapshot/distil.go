package snapshot

import (
	"maps"
	"slices"
	"strings"

	"github.com/reins/reins/services/environ"
)

// A Snapshot is what commands get of the start-up files. It never changes, and
// a nil Snapshot adds nothing.
type Snapshot struct {
	dialect *dialect
	dir     string

	path      []string // folders
	variables []string // NAME=value
	extglob   bool
	// definitions has the functions first, so that no alias is expanded in them twice.
	definitions []definition
	byName      map[string][]int
}

// A definition is an alias or a function.
type definition struct {
	load string // one line of code that ends in a semicolon
	// uses and everything are its reach.
	uses       []int
	everything bool
}

// distil keeps what is useful and harmless.
func (s *Source) distil(st *state) *Snapshot {
	snap := &Snapshot{dialect: s.dialect, dir: s.Dir, extglob: st.options["extglob"], byName: map[string][]int{}}
	secrets := newSecrets(st, s.Env)
	for _, name := range slices.Sorted(maps.Keys(st.exports)) {
		if value := st.exports[name]; isShared(name) && !environ.IsSecret(name, value) && !secrets.in(value) {
			snap.variables = append(snap.variables, name+"="+value)
		}
	}
	for dir := range strings.SplitSeq(st.exports["PATH"], ":") {
		// A relative folder would let the workdir supply programs.
		if strings.HasPrefix(dir, "/") && !slices.Contains(snap.path, dir) && !secrets.in(dir) {
			snap.path = append(snap.path, dir)
		}
	}

	var reaches []reach
	add := func(name, load, code string) {
		snap.byName[name] = append(snap.byName[name], len(snap.definitions))
		snap.definitions = append(snap.definitions, definition{load: load})
		reaches = append(reaches, s.dialect.reach(code))
	}
	for _, name := range slices.Sorted(maps.Keys(st.functions)) {
		if code := st.functions[name]; !isInteractiveFunction(name, code) && !secrets.in(code) {
			add(name, loadFunction(withGlobOptions(code, st.options)), code)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(st.aliases)) {
		if value := st.aliases[name]; !asksFirst(name, value) && !secrets.in(value) {
			// The argument shows whether the alias makes a command of what follows it.
			add(name, loadAlias(name, value), value+` "$1"`)
		}
	}
	for i, r := range reaches {
		snap.definitions[i].uses, snap.definitions[i].everything = snap.lookup(r.names), r.everything
	}
	return snap
}

// lookup returns the definitions that have one of the names.
func (s *Snapshot) lookup(names []string) []int {
	var found []int
	for _, name := range names {
		found = append(found, s.byName[name]...)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// isInteractiveFunction finds hooks, which the shell would call unasked, and
// the machinery of prompts, line editing and completion.
func isInteractiveFunction(name, code string) bool {
	switch name {
	case "command_not_found_handle", "command_not_found_handler", "chpwd", "precmd", "preexec", "periodic",
		"zshexit", "zshaddhistory", "zsh_directory_name",
		"compinit", "compaudit", "compdef", "compdump", "compinstall", "bashcompinit", "compgen", "complete",
		"promptinit", "add-zle-hook-widget",
		"builtin": // loading relies on the real one
		return true
	}
	return strings.HasPrefix(name, "TRAP") || strings.HasPrefix(name, "zle-") || strings.HasPrefix(name, "azhw:") ||
		strings.HasPrefix(name, "prompt_") && containsAny(name, "_setup", "_precmd", "_preexec", "_preview", "_help", "_cleanup") ||
		strings.HasPrefix(name, "_") && containsAny(code, "COMPREPLY", "COMP_WORDS", "COMP_LINE", "_init_completion",
			"compopt", "compadd", "compstate", "_arguments ", "_describe ", "zle ")
}

// asksFirst finds the likes of rm='rm -i'. With nobody to answer, such a
// command does nothing and reports success.
func asksFirst(name, value string) bool {
	return slices.Contains([]string{"rm", "cp", "mv", "ln"}, name) && slices.ContainsFunc(words(value), func(word string) bool {
		if strings.HasPrefix(word, "--") {
			return strings.HasPrefix(word, "--interactive")
		}
		return strings.HasPrefix(word, "-") && strings.ContainsAny(word, "iI")
	})
}

// withGlobOptions turns zsh's pattern options on inside a function that may
// need them. Left on for the command, extendedglob would break "git show HEAD^".
func withGlobOptions(code string, options map[string]bool) string {
	var needed string
	if options["extendedglob"] && strings.ContainsAny(code, "^#~") {
		needed += " extendedglob"
	}
	if options["kshglob"] && hasExtglob(code) {
		needed += " kshglob"
	}
	if needed == "" {
		return code
	}
	return strings.Replace(code, "{\n", "{ builtin setopt localoptions"+needed+"\n", 1)
}
