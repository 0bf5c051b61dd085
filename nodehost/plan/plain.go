package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxPlain     = 16 << 10
	alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

	// otherShellWords and shellWords are all the names that bash and zsh know without looking for a file.
	otherShellWords = `: echo false help kill printf pwd test true
 case do done elif else end esac fi for function if in select then time until while
 comparguments compadd compcall compctl compdescribe compfiles compgroups compquote compset comptags comptry compvalues
 echotc echoti log private r run-help ttyctl whence where which which-command zregexparse`
)

// Plain returns the words of a script that does nothing but name a program and its arguments, in a
// way that every shell reads alike. For any other script it returns nil.
func Plain(script string) []string {
	if len(script) > maxPlain || hasOddBytes(script) {
		return nil
	}
	b := &builder{Machine: &Machine{work: maxWork}, command: Command{MaxNesting: defaultNesting}}
	s := scope{src: &source{text: script, dialect: bash}}
	file, err := b.parse(s.src)
	if err != nil || len(file.Stmts) != 1 || len(file.Stmts[0].Redirs) > 0 {
		return nil
	}
	call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr)
	// Even a comment or a semicolon makes some shells start the program as a child.
	if !ok || len(call.Assigns) > 0 || s.spanOf(call).text != strings.Trim(script, " ") {
		return nil
	}
	for _, w := range call.Args {
		if slices.ContainsFunc(w.Parts, mayExpand) {
			return nil
		}
	}
	argv := make([]string, len(call.Args))
	for i, w := range b.words(call.Args, s) {
		if argv[i], ok = w.literal(); !ok {
			return nil
		}
	}
	if name := argv[0]; !strings.HasPrefix(name, "/") && (!isFileName(name) || isShellWord(name) || lists(otherShellWords, name)) {
		return nil
	}
	return argv
}

func isFileName(name string) bool {
	return name != "" && strings.Trim(name, alphanumeric+"_.+-") == ""
}

// hasOddBytes finds the control characters that shells use as marks of their own, continued
// lines, and a backslash that some encodings take for the end of the character before it.
func hasOddBytes(script string) bool {
	for i := range len(script) {
		switch c := script[i]; {
		case c < ' ' && c != '\n' && c != '\t' || c == 0x7f:
			return true
		case c == '\\' && (i > 0 && script[i-1] >= 0x80 || i+1 == len(script) || script[i+1] == '\n'):
			return true
		}
	}
	return false
}

// mayExpand reports whether any shell could do more to a part than take its quoting off.
func mayExpand(part syntax.WordPart) bool {
	switch part := part.(type) {
	case *syntax.SglQuoted:
		return part.Dollar
	case *syntax.DblQuoted:
		return part.Dollar || slices.ContainsFunc(part.Parts, func(inner syntax.WordPart) bool {
			text, ok := inner.(*syntax.Lit)
			return !ok || strings.ContainsAny(text.Value, "$`")
		})
	case *syntax.Lit:
		for text, i := part.Value, 0; i < len(text); i++ {
			switch c := text[i]; {
			case c == '\\' && i+1 < len(text) && text[i+1] < 0x80:
				i++
			case c == '~' && i > 0 && strings.IndexByte(alphanumeric, text[i-1]) >= 0: // as in HEAD~1
			case strings.IndexByte(plainChars+"+,=@%", c) < 0:
				return true
			}
		}
		return false
	}
	return true
}

// Locate returns the path that every shell would execute for the first of Plain's words, spelled
// as they would spell it. It returns "" if there is none, or if they might not agree.
func Locate(name, searchPath string) string {
	if isPerProcess(name) {
		return ""
	} else if strings.HasPrefix(name, "/") {
		return name
	}
	folders := filepath.SplitList(searchPath)
	// Shells have rules of their own for relative folders, for ~ and, in dash, for %.
	if odd := slices.IndexFunc(folders, func(folder string) bool {
		return !strings.HasPrefix(folder, "/") || strings.Contains(folder, "%") || strings.Contains(folder, "..") || isPerProcess(folder)
	}); odd >= 0 {
		folders = folders[:odd]
	}
	if folder, path := (&Machine{work: maxWork}).firstIn(folders, name, ""); path == folder+"/"+name {
		return path
	}
	return ""
}

// isPerProcess reports whether a path, such as /proc/self/exe, may mean one file to a shell and another to the host.
func isPerProcess(path string) bool {
	path = filepath.Clean(path)
	return strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/dev/")
}
