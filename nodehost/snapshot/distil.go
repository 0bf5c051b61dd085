package snapshot

import (
	"maps"
	"regexp"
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

// A definition is an alias, a function, or a variable that one of those names.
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

	var drafts []draft
	add := func(d draft, code string) {
		d.reach = s.dialect.reach(code)
		d.mentions = mentions(code, d.reach.file)
		snap.byName[d.name] = append(snap.byName[d.name], len(drafts))
		drafts = append(drafts, d)
	}
	for _, name := range slices.Sorted(maps.Keys(st.functions)) {
		if code := st.functions[name]; !isForEyes(name, code) && !isInteractiveFunction(name, code) && !secrets.in(code) {
			head, _, _ := strings.Cut(code, "()")
			add(draft{name: name, load: loadCode(withOptions(code, st.options)), standIn: func(command string) string {
				return loadCode(head + "() { " + command + "; }")
			}}, code)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(st.aliases)) {
		if value := st.aliases[name]; !isForEyes(name, value) && !secrets.in(value) {
			// The argument shows whether the alias makes a command of what follows it.
			add(draft{name: name, load: loadAlias(name, value), standIn: func(command string) string {
				return loadAlias(name, command)
			}}, value+` "$1"`)
		}
	}
	snap.link(drafts, ownVariables(st, secrets, s.loginEnv()))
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
		"promptinit", "add-zle-hook-widget":
		return true
	}
	return strings.HasPrefix(name, "TRAP") || strings.HasPrefix(name, "zle-") || strings.HasPrefix(name, "azhw:") ||
		strings.HasPrefix(name, "prompt_") && containsAny(name, "_setup", "_precmd", "_preexec", "_preview", "_help", "_cleanup") ||
		strings.HasPrefix(name, "_") && containsAny(code, "COMPREPLY", "COMP_WORDS", "COMP_LINE", "_init_completion",
			"compopt", "compadd", "compstate", "_arguments ", "_describe ", "zle ")
}

// isForEyes finds a standard utility that was redefined for colour, paging or
// questions. Those corrupt a pipe or, with nobody to answer, do nothing and report success.
func isForEyes(name, code string) bool {
	if !isStandard(name) {
		return false
	}
	asks := slices.Contains([]string{"rm", "cp", "mv", "ln"}, name)
	viewers := strings.Fields("bat batcat eza exa lsd fd fdfind rg z __zoxide_z less dust duf procs htop btop delta colordiff grc pygmentize")
	return slices.ContainsFunc(strings.FieldsFunc(code, func(c rune) bool { return strings.ContainsRune(" \t\n;|&/'\"", c) }), func(word string) bool {
		short := strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--")
		return strings.HasPrefix(word, "--colo") || word != name && slices.Contains(viewers, word) ||
			asks && (strings.HasPrefix(word, "--interactive") || short && strings.ContainsAny(word, "iI"))
	})
}

// isStandard lists the utilities and builtins that scripts expect to behave as documented.
func isStandard(name string) bool {
	switch name {
	case "ls", "dir", "vdir", "tree", "cat", "tac", "nl", "head", "tail", "less", "more", "man", "tee", "od", "xxd", "hexdump", "strings",
		"grep", "egrep", "fgrep", "zgrep", "zegrep", "zfgrep", "xzgrep", "xzegrep", "xzfgrep", "rg", "find", "xargs", "jq",
		"sed", "awk", "cut", "tr", "sort", "uniq", "wc", "paste", "join", "split", "fold", "fmt", "rev", "column", "iconv",
		"diff", "cmp", "comm", "patch", "base64", "cksum", "md5sum", "sha1sum", "sha256sum", "shasum",
		"rm", "cp", "mv", "ln", "mkdir", "rmdir", "touch", "chmod", "chown", "chgrp", "install", "mktemp", "mkfifo", "truncate", "dd",
		"stat", "file", "du", "df", "mount", "readlink", "realpath", "basename", "dirname",
		"tar", "gzip", "gunzip", "zcat", "bzip2", "xz", "zip", "unzip", "curl", "wget", "ping", "ip", "ss", "netstat",
		"ps", "top", "free", "pgrep", "pkill", "lsof", "nice", "nohup", "timeout", "sleep", "time",
		"env", "printenv", "id", "whoami", "uname", "hostname", "date", "seq", "expr", "bc", "yes", "which", "sh", "bash",
		"cd", "pushd", "popd", "dirs", "pwd", "echo", "printf", "read", "test", "[", "true", "false", ":", ".", "source",
		"eval", "exec", "exit", "return", "set", "unset", "export", "local", "declare", "typeset", "shift", "trap", "umask", "ulimit",
		"type", "alias", "unalias", "kill", "wait", "jobs", "command", "builtin":
		return true
	}
	return false
}

// commandPath matches zsh's =name.
var commandPath = regexp.MustCompile(`\s=[A-Za-z]`)

// withOptions turns zsh's expansion options on inside a function that may
// need them. Left on for the command, extendedglob would break "git show HEAD^".
func withOptions(code string, options map[string]bool) string {
	var needed string
	if options["extendedglob"] && strings.ContainsAny(code, "^#~") {
		needed += " extendedglob"
	}
	if options["kshglob"] && hasExtglob(code) {
		needed += " kshglob"
	}
	if options["equals"] && commandPath.MatchString(code) {
		needed += " equals"
	}
	if needed == "" {
		return code
	}
	return strings.Replace(code, "{\n", "{ builtin setopt localoptions"+needed+"\n", 1)
}
