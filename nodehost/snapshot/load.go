package snapshot

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The shell reads a loader that never changes, which evaluates the code in
// codeVariable. That code holds the definitions, or reads allFile if they are
// many. So no file is written for a command, and none is ever removed.
const (
	codeVariable = "REINS_SNAPSHOT_CODE"
	allFile      = "definitions"
	maxInline    = 32 << 10

	// The code ends in ":". Both loaders leave $_ as it was, by making it the last
	// argument: in bash of eval, which sees it as a comment, and in zsh of ":".
	loaderBash = `builtin eval "$` + codeVariable + ` #" "${_%%$'\n'*}" 2>/dev/null`
	loaderZsh  = `builtin eval "$` + codeVariable + `" "${(qq)_}" 2>/dev/null`
)

// Prepare returns what to start so that a script sees the aliases and functions.
// args is Shell.Args(script) and env is the command's final environment. Neither
// is modified, and both come back as they are if the script can reach nothing.
func (s *Snapshot) Prepare(script string, args, env []string) (newArgs, newEnv []string) {
	if s == nil || len(s.definitions) == 0 {
		return args, env
	}
	r := s.dialect.reach(script)
	// Inherited code can call anything.
	r.everything = r.everything || !s.dialect.isZsh() && slices.ContainsFunc(env, func(pair string) bool {
		return strings.HasPrefix(pair, "BASH_ENV=") || strings.HasPrefix(pair, "BASH_FUNC_")
	})
	code, ok := s.closure(r)
	switch {
	case !ok:
		code = s.loadAll()
	case code == "" && (!s.extglob || !hasExtglob(script)):
		return args, env
	}
	return s.inject(code, r.defines, args, env)
}

// closure returns the code that loads all that r can reach, or false if
// everything should be loaded.
func (s *Snapshot) closure(r reach) (code string, ok bool) {
	if r.everything {
		return "", false
	}
	reached := map[int]bool{}
	for queue := s.lookup(r.names); len(queue) > 0; queue = queue[1:] {
		if i := queue[0]; !reached[i] {
			if s.definitions[i].everything {
				return "", false
			}
			reached[i] = true
			queue = append(queue, s.definitions[i].uses...)
		}
	}
	var text strings.Builder
	for _, i := range slices.Sorted(maps.Keys(reached)) {
		text.WriteString(s.definitions[i].load)
	}
	return text.String(), text.Len() <= maxInline
}

// loadAll uses eval rather than ".", so that an error in a function reads the
// same whichever way it was loaded.
func (s *Snapshot) loadAll() string {
	return `builtin eval "$(<` + quote(filepath.Join(s.dir, allFile)) + `)";`
}

// inject makes the shell run code first and then forget how it was told to.
// defines are the script's own functions, whose names must not be aliases.
func (s *Snapshot) inject(code string, defines, args, env []string) (newArgs, newEnv []string) {
	hook := s.dialect.hook
	if !s.dialect.isZsh() && isPosixMode(env) {
		return args, env
	}
	for _, name := range defines {
		if s.byName[name] != nil {
			code += "builtin unalias -- " + quote(name) + ";"
		}
	}
	code = "builtin unset " + hook + " " + codeVariable + ";" + code
	value, restore := s.dir, ""
	env = slices.Clone(env)
	if i := index(env, hook); i >= 0 {
		restore = "builtin export " + quote(env[i]) + ";"
		env = slices.Delete(env, i, i+1)
	}
	if s.dialect.isZsh() {
		// -f would skip the loader, so the loader sets it.
		args = slices.Delete(slices.Clone(args), 1, 2)
		code = "builtin unsetopt rcs;" + code + restore
	} else {
		// bash expands BASH_ENV as if it were in double quotes.
		value = escape(filepath.Join(s.dir, s.dialect.loaderFile), "\\$`\"")
		code = "builtin shopt -s extglob;" + code
		if !s.extglob {
			code += "builtin shopt -u extglob;"
		}
		code += "builtin shopt -s expand_aliases;"
		if restore != "" {
			code += restore + `builtin . "$BASH_ENV";`
		}
	}
	env = slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, codeVariable+"=") })
	return args, append(env, hook+"="+value, codeVariable+"="+code+"builtin :")
}

// isPosixMode reports whether bash would ignore BASH_ENV.
func isPosixMode(env []string) bool {
	i := index(env, "SHELLOPTS")
	return index(env, "POSIXLY_CORRECT") >= 0 || i >= 0 && strings.Contains(env[i], "posix")
}

// write stores the files that commands read, and returns their paths.
func (s *Snapshot) write() ([]string, error) {
	var all strings.Builder
	for _, d := range s.definitions {
		all.WriteString(d.load)
	}
	paths := []string{filepath.Join(s.dir, s.dialect.loaderFile), filepath.Join(s.dir, allFile)}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return paths, err
	}
	if err := replaceFile(paths[0], s.dialect.loader+"\n"); err != nil {
		return paths, err
	}
	return paths, replaceFile(paths[1], all.String())
}

// replaceFile lets a starting command read the old content or the new, whole.
func replaceFile(path, content string) error {
	if err := os.WriteFile(path+".new", []byte(content), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// loadCode uses an eval of its own, which contains a syntax error.
func loadCode(code string) string { return "builtin eval " + quote(code) + ";" }

func loadAlias(name, value string) string { return "builtin alias -- " + quote(name+"="+value) + ";" }

// quote keeps to one line, so that line numbers do not depend on what else is loaded.
func quote(text string) string {
	return "$'" + strings.ReplaceAll(escape(text, `\'`), "\n", `\n`) + "'"
}

func escape(text, special string) string {
	var escaped strings.Builder
	for i := range len(text) {
		if strings.IndexByte(special, text[i]) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(text[i])
	}
	return escaped.String()
}
