package plan

import (
	"errors"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/reins/reins/services/policy"
)

// dialect is the family of the shell that would read a text.
type dialect int

const (
	foreign dialect = iota
	posix
	bash
	zsh
)

func dialectOf(shell string) dialect {
	switch shell {
	case "bash":
		return bash
	case "zsh":
		return zsh
	case "sh", "dash", "ash", "ksh", "mksh":
		return posix
	}
	return foreign
}

// source is one text that a shell would read.
type source struct {
	text    string
	dialect dialect
	within  *span // the command that holds it, unless it is the whole command
	// The parser takes CR for white space and drops it before LF, which no shell does.
	// So it is given this byte instead.
	standIn string
}

// restore undoes the stand-in for CR.
func (src *source) restore(text string) string {
	if src.standIn == "" {
		return text
	}
	return strings.ReplaceAll(text, src.standIn, "\r")
}

// script plans a whole text and returns it written back.
func (b *builder) script(text string, d dialect, s scope) string {
	src := &source{text: text, dialect: d}
	if s.src != nil {
		src.within = new(s.site)
	}
	s.src, s.tested = src, false
	file, err := b.parse(src)
	switch {
	case b.work < 0:
	case errors.Is(err, errTooDeep):
		b.tooDeep(s)
	case err != nil:
		b.blind(s, s.site, policy.Unparsed, "it could not be parsed ("+clip(err.Error())+")")
	default:
		written, _ := b.statements(file.Stmts, s)
		return written
	}
	return ""
}

var errTooDeep = errors.New("too deep")

func (b *builder) parse(src *source) (*syntax.File, error) {
	text := src.text
	if strings.Contains(text, "\x00") {
		return nil, errors.New("it holds a NUL byte")
	}
	if strings.Contains(text, "\r") {
		if src.standIn = "\x1e"; strings.Contains(text, src.standIn) {
			return nil, errors.New("it holds control characters")
		}
		text = strings.ReplaceAll(text, "\r", src.standIn)
	}
	// The grammar of bash serves all: it is what agents write, and the plan is what runs.
	parser := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true))
	for b.spend(fileCost + len(text)*parseCost) {
		file, err := parser.Parse(&shallowReader{strings.NewReader(text), (b.command.MaxNesting + 8) * framesPerLevel}, "")
		if err != nil {
			return nil, err
		}
		at, doubtful := b.misreadComments(file, text)
		if doubtful {
			return nil, errors.New("shells disagree on whether a # in it starts a comment, or where that ends")
		} else if at < 0 {
			return file, nil
		}
		text = text[:at] + " " + text[at+1:]
	}
	return nil, errors.New("it is too large")
}

// misreadComments returns the offset of the first backslash that ends a comment, or -1: the parser joins the next line
// to the command there, which no shell does. A comment is doubtful if it is attached to a word, as in a=(1)#, or stands in backquotes.
func (b *builder) misreadComments(file *syntax.File, text string) (continued int, doubtful bool) {
	continued = -1
	if !strings.Contains(text, "#") {
		return continued, false
	}
	var backquoted syntax.CmdSubst
	b.walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			if node.Backquotes && node.Right.After(backquoted.Right) {
				backquoted = *node
			}
		case *syntax.Comment:
			start := min(int(node.Hash.Offset()), len(text))
			attached := start > 0 && !strings.ContainsAny(text[start-1:start], " \t\n;&|(")
			doubtful = doubtful || attached || node.Hash.After(backquoted.Left) && backquoted.Right.After(node.Hash)
			line, _, ended := strings.Cut(text[start:], "\n")
			if at := start + len(line) - 1; ended && strings.HasSuffix(line, `\`) && (continued < 0 || at < continued) {
				continued = at
			}
		}
		return !doubtful
	})
	return continued, doubtful
}

// maxTreeDepth bounds the stack in a long expression, which is a deep tree without being nested.
const maxTreeDepth = 2000

// walk is syntax.Walk within the limits on work and depth.
func (b *builder) walk(root syntax.Node, visit func(syntax.Node) bool) {
	depth := 0
	syntax.Walk(root, func(node syntax.Node) bool {
		switch {
		case node == nil:
			depth--
		case depth >= maxTreeDepth:
			b.work = -1
		case b.work >= 0 && visit(node):
			depth++
			return true
		}
		return false
	})
}

// framesPerLevel is more than the parser and the builder need for one level of nesting.
const framesPerLevel = 64

// shallowReader stops the parser, whose own limit is far higher, once its stack is too deep.
// The parser reads a kilobyte at a time, which bounds how far it gets between two looks.
type shallowReader struct {
	text   *strings.Reader
	frames int
}

func (r *shallowReader) Read(into []byte) (int, error) {
	var frame [1]uintptr
	if r.text.Len() > 0 && int64(r.text.Len()) < r.text.Size() && runtime.Callers(r.frames, frame[:]) > 0 {
		return 0, errTooDeep
	}
	return r.text.Read(into)
}

// clip shortens text that is quoted in an explanation.
func clip(text string) string {
	const limit = 200
	if len(text) > limit {
		return text[:limit] + "…"
	}
	return text
}
