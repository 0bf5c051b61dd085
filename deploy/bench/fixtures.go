package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	megabyte  = 1_000_000
	lineBytes = 100
	textFile  = "text.log"
)

// text is numbered lines of lineBytes each. Zeros would spare the host its indexing of lines.
type text []byte

func newText() text {
	var t text
	for line := 0; len(t) < 10*megabyte; line++ {
		t = fmt.Appendf(t, "%09d %-*s\n", line, lineBytes-11, "compiling a package of the example project")
	}
	return t
}

func writeText(r *rig) (text, error) {
	t := newText()
	return t, os.WriteFile(filepath.Join(r.Workspace, textFile), t, 0o600)
}

// job prints a part of the text, or a whole number of copies. One cat of a
// cached file is quick enough not to be what is measured.
func (t text) job(size int64) job {
	command := fmt.Sprintf("head -c %d %s", size, textFile)
	if copies := int(size) / len(t); copies > 0 {
		command = "cat" + strings.Repeat(" "+textFile, copies)
	}
	return job{command: command, want: content{t, size}}
}

// inSourceTree makes the workspace a small Git repository with a change in it.
func inSourceTree(next measure) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		files := map[string]string{
			"README.md":    strings.Repeat("A line about the example project.\n", 40),
			"src/table.go": source("Table", 1450),
		}
		for pkg := range 8 {
			for file := range 10 {
				files[fmt.Sprintf("src/pkg%d/file%d.go", pkg, file)] = source(fmt.Sprintf("Step%d_%d", pkg, file), 45)
			}
		}
		for name, body := range files {
			if err := writeOld(filepath.Join(r.Workspace, name), body); err != nil {
				return nil, err
			}
		}
		const commit = "git init -q && git add . && git -c user.name=bench -c user.email=bench@example.com commit -qm start && echo more >>README.md"
		if _, err := newJob(r, commit, content{}); err != nil {
			return nil, err
		}
		return next(ctx, r)
	}
}

func source(name string, functions int) string {
	body := []byte("package example\n")
	for i := range functions {
		body = fmt.Appendf(body, "\nfunc %s_%d(value int) int {\n\treturn value*%d + len(table)\n}\n", name, i, i)
	}
	return string(body)
}

// writeOld backdates the file, since git rereads those that are as new as its index.
func writeOld(path, body string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(body), 0o600); err != nil {
		return err
	}
	return os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour))
}

// withStartUpFile gives the user a long .bashrc. As in stock files, ls is an alias.
func withStartUpFile(next measure) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		var text strings.Builder
		text.WriteString("alias ls='ls --color=auto'\n")
		for i := range 400 {
			fmt.Fprintf(&text, "alias a%d='git log -n %[1]d'\nf%[1]d() {\n  local n=%[1]d\n  echo \"$n $*\" | tr a-z A-Z\n}\n", i)
		}
		if err := os.WriteFile(filepath.Join(r.UserHome, ".bashrc"), []byte(text.String()), 0o644); err != nil {
			return nil, err
		}
		if err := viaRun(ctx, r, "", job{command: "f399 >/dev/null"}); err != nil {
			return nil, err
		}
		return next(ctx, r)
	}
}
