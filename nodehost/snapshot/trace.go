package snapshot

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// tracePrefix is the PS4 of the capture scripts. bash repeats its first character.
const tracePrefix = "+reins+ "

// Every watched path costs each command a system call.
const (
	maxSourced = 512
	maxMissing = 64
)

// A trace collects the paths on which the start-up files' outcome depends.
type trace struct {
	home             string
	sourced, missing map[string]bool
}

// tracedPaths reads a shell's xtrace to its end, in constant memory. It returns
// the files that were sourced, the folders from which a pattern may have picked
// them, and the files that were looked for in vain.
func tracedPaths(r io.Reader, home string) []string {
	t := trace{filepath.Clean(home), map[string]bool{}, map[string]bool{}}
	parser := syntax.NewParser()
	lines := bufio.NewReaderSize(r, 16<<10)
	for {
		line, err := lines.ReadSlice('\n')
		if _, command, ok := strings.Cut(string(line), tracePrefix); ok {
			t.note(parser, command)
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			maps.Copy(t.sourced, t.missing)
			return slices.Sorted(maps.Keys(t.sourced))
		}
	}
}

func (t *trace) note(parser *syntax.Parser, command string) {
	command = strings.TrimPrefix(strings.TrimPrefix(command, "builtin "), "command ")
	name, rest, _ := strings.Cut(command, " ")
	switch name {
	case ".", "source":
		if args := tracedWords(parser, strings.TrimPrefix(rest, "-- ")); len(args) > 0 {
			t.source(args[0])
		}
	case "[", "'['", "[[", "test":
		args := tracedWords(parser, rest)
		for i := 1; i < len(args); i++ {
			if slices.Contains([]string{"-e", "-f", "-r", "-s", "-d", "-x"}, args[i-1]) {
				t.test(args[i])
				// bash does not quote inside [[ ]], where it traces one test a line.
				if name == "[[" && i+2 < len(args) && !strings.ContainsAny(rest, "'&|") {
					t.test(strings.Join(args[i:len(args)-1], " "))
				}
			}
		}
	}
}

func (t *trace) source(path string) {
	if path, ok := t.resolve(path); ok && len(t.sourced) < maxSourced {
		t.sourced[path] = true
		t.folder(filepath.Dir(path))
	}
}

func (t *trace) test(path string) {
	path, ok := t.resolve(path)
	if !ok || len(t.missing) >= maxMissing {
		return
	}
	info, err := os.Stat(path)
	switch {
	case strings.Contains(filepath.Base(path), "*"): // a pattern that matched nothing
		t.folder(filepath.Dir(path))
	case err != nil || info.Mode().IsRegular() && info.Size() == 0:
		t.missing[path] = true
	case strings.HasSuffix(path, ".d"):
		t.folder(path)
	}
}

// folder leaves out those in which other files come and go all the time.
func (t *trace) folder(dir string) {
	if dir != t.home && dir != "/etc" && dir != "/tmp" && len(t.sourced) < maxSourced {
		t.sourced[dir] = true
	}
}

func (t *trace) resolve(path string) (string, bool) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(t.home, path)
	}
	return filepath.Clean(path), !strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/proc/")
}

// tracedWords undoes the trace's quoting.
func tracedWords(parser *syntax.Parser, text string) []string {
	var words []string
	text = strings.NewReplacer(" && ", " ", " || ", " ", " ( ", " ", " ) ", " ").Replace(text)
	for word, err := range parser.WordsSeq(strings.NewReader(text)) {
		if err != nil {
			break
		}
		value, _ := literal(word)
		words = append(words, value)
	}
	return words
}
