package config

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/reins/reins/services/strictjson"
)

// Unmatchable says why a pattern can name no program and what to write instead, as the rest of a
// sentence about it, or returns "". A space that is meant can always be written as "[ ]".
func Unmatchable(pattern string) string {
	glob := strings.ReplaceAll(filepath.ToSlash(strings.TrimSpace(pattern)), "[ ]", "?")
	quoted := strictjson.Quote(pattern)
	if program := programBeforeArguments(glob); program != "" {
		return fmt.Sprintf(`%s has arguments, but a pattern names only the program: write %s, and match its arguments with argPattern (--args). `+
			`If the space is part of a name, write it as "[ ]"`, quoted, strictjson.Quote(program))
	}
	switch {
	case !strings.Contains(glob, "/"):
		return ""
	case !isRooted(glob):
		return fmt.Sprintf(`%s is a relative path, which never matches: write the absolute path, one that starts with "~/" or "**/", or just %s`,
			quoted, strictjson.Quote(path.Base(glob)))
	case strings.HasSuffix(glob, "/"):
		return fmt.Sprintf("%s names a folder, which never matches: write %s for the programs in it", quoted, strictjson.Quote(glob+"*"))
	case strings.Contains(glob[1:], "//") || strings.Contains(glob+"/", "/./") || strings.Contains(glob+"/", "/../"):
		return fmt.Sprintf("%s is not a clean path: write %s", quoted, strictjson.Quote(path.Clean(glob)))
	}
	return ""
}

// isRooted reports whether a glob could match an absolute path.
func isRooted(glob string) bool {
	for _, start := range []string{"/", "~/", "**/", "*/**", "*:/", "?:/", "{", "["} {
		if strings.HasPrefix(glob, start) {
			return true
		}
	}
	return filepath.IsAbs(glob)
}

// programBeforeArguments returns the start of a glob that is really a command line, or "". Paths
// may have spaces, so one counts as a command line only if it is no file and its start is a program.
func programBeforeArguments(glob string) string {
	for i, c := range glob {
		if !unicode.IsSpace(c) {
			continue
		}
		start := glob[:i]
		if !strings.Contains(start, "/") {
			return start
		}
		if _, err := os.Stat(inUserHome(glob)); err == nil {
			return ""
		}
		program := inUserHome(start)
		if strings.ContainsAny(path.Dir(start), "*?[{") {
			program = path.Base(start)
		}
		if _, err := exec.LookPath(program); err == nil {
			return start
		}
	}
	return ""
}

func inUserHome(file string) string {
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		user, _ := os.UserHomeDir()
		return filepath.Join(user, rest)
	}
	return file
}
