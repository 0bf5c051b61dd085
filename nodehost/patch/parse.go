package patch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	beginPatch = "*** Begin Patch"
	endPatch   = "*** End Patch"
	addFile    = "*** Add File:"
	updateFile = "*** Update File:"
	deleteFile = "*** Delete File:"
	moveTo     = "*** Move to:"
	endOfFile  = "*** End of File"
	noNewline  = `\ No newline`

	maxPathBytes = 4096
)

// operation is one file's section of a patch.
type operation struct {
	header  string // addFile, updateFile or deleteFile
	path    string
	content string // of an added file
	moveTo  string
	hunks   []hunk
}

// hunk is one change to a file.
type hunk struct {
	line    int      // in the patch
	anchors []string // lines to pass, in order, before looking for old
	hint    int      // the index where a unified-diff header puts old, or -1
	body    []string // each starts with ' ', '-' or '+'
	old     []string // the text of the context and removed lines
	spare   int      // how many blank context lines end old; they may be mere spacing
	atEnd   bool
	// Whether the old and the new side were marked as lacking a final newline.
	oldOpen, newOpen bool
}

type parser struct {
	lines []string // up to, not including, the End Patch line
	at    int
	crlf  bool // the patch itself has CRLF line ends
}

// Parse reads a patch. It touches no file.
func Parse(input string) (*Patch, error) {
	p := parser{lines: strings.Split(strings.TrimPrefix(input, bom), "\n")}
	if err := p.unwrap(); err != nil {
		return nil, err
	}
	var patch Patch
	for p.skipBlank(); p.more(); p.skipBlank() {
		op, err := p.operation()
		if err != nil {
			return nil, err
		}
		patch.operations = append(patch.operations, op)
	}
	if len(patch.operations) == 0 {
		return nil, malformed(p.at+1, "the patch names no file")
	}
	return &patch, nil
}

func malformed(line int, format string, args ...any) error {
	return errorf(Malformed, "patch line %d: %s", line, fmt.Sprintf(format, args...))
}

func (p *parser) more() bool   { return p.at < len(p.lines) }
func (p *parser) line() string { return strings.TrimSuffix(p.lines[p.at], "\r") }
func (p *parser) sees(prefix string) bool {
	return p.more() && strings.HasPrefix(p.lines[p.at], prefix)
}

func (p *parser) expected(what string) error {
	return malformed(p.at+1, "expected %s, found %q", what, clip(p.line()))
}

func (p *parser) skipBlank() {
	for p.more() && strings.TrimSpace(p.line()) == "" {
		p.at++
	}
}

// unwrap narrows the parser to the lines between Begin Patch and End Patch. Only a code fence
// or a heredoc may surround them: other text could be a part of the patch that would be lost.
func (p *parser) unwrap() error {
	closers := []string{""}
	for p.skipBlank(); p.more() && strings.TrimSpace(p.line()) != beginPatch; p.skipBlank() {
		closer := wrapperEnd(strings.TrimSpace(p.line()))
		if closer == "" || len(closers) > 2 {
			return p.expected(strconv.Quote(beginPatch))
		}
		closers = append(closers, closer)
		p.at++
	}
	if !p.more() {
		return malformed(1, "the input has no %q line", beginPatch)
	}
	p.crlf = strings.HasSuffix(p.lines[p.at], "\r")
	p.at++

	last := len(p.lines) - 1
	for slices.Contains(closers, strings.TrimSpace(p.lines[last])) && last >= p.at {
		last--
	}
	if strings.TrimSpace(p.lines[last]) != endPatch {
		return malformed(last+1, "the last line must be %q, found %q", endPatch, clip(p.lines[last]))
	}
	p.lines = p.lines[:last]
	return nil
}

// wrapperEnd returns the line that closes the code fence or heredoc opened by line, if any.
func wrapperEnd(line string) string {
	if strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~") {
		return line[:len(line)-len(strings.TrimLeft(line, "`~"))]
	}
	command, word, _ := strings.Cut(line, "<<")
	switch strings.TrimSpace(command) {
	case "", "apply_patch", "applypatch":
		return strings.Trim(word, ` -'"`)
	}
	return ""
}

func (p *parser) operation() (op operation, err error) {
	line := strings.TrimSpace(p.line())
	for _, header := range []string{addFile, updateFile, deleteFile} {
		if strings.HasPrefix(line, header) {
			op.header = header
		}
	}
	if op.header == "" {
		return op, p.expected(fmt.Sprintf("%q, %q or %q", addFile, updateFile, deleteFile))
	}
	if op.path, err = p.path(op.header); err != nil {
		return op, err
	}
	switch op.header {
	case addFile:
		op.content, err = p.content()
	case updateFile:
		err = p.update(&op)
	}
	return op, err
}

func (p *parser) path(header string) (string, error) {
	path := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(p.line()), header))
	if path == "" || len(path) > maxPathBytes || strings.HasSuffix(path, "/") || strings.Contains(path, "\x00") {
		return "", p.expected(fmt.Sprintf("a file's path after %q", header))
	}
	if strings.HasPrefix(path, "~") {
		return "", malformed(p.at+1, `"~" is not expanded in %q; use an absolute path, or put "./" before a name that starts with "~"`, clip(path))
	}
	p.at++
	return path, nil
}

// skipFileNames passes the "---" and "+++" lines of a unified diff. A hunk that turns "-- x"
// into "++ y" looks much the same, so they must have git's prefixes or name the file.
func (p *parser) skipFileNames(path string) {
	if !p.sees("--- ") || p.at+1 == len(p.lines) || !strings.HasPrefix(p.lines[p.at+1], "+++ ") {
		return
	}
	name := func(line string) string {
		text, _, _ := strings.Cut(line[len("--- "):], "\t") // a date may follow
		return strings.Trim(text, "\" \r")
	}
	from, to := name(p.lines[p.at]), name(p.lines[p.at+1])
	if base := filepath.Base(path); filepath.Base(from) == base || filepath.Base(to) == base ||
		strings.HasPrefix(from, "a/") && strings.HasPrefix(to, "b/") {
		p.at += 2
	}
}

// content reads an added file. A blank line without its "+" counts only if more lines follow.
func (p *parser) content() (string, error) {
	var lines []string
	kept, end := 0, "\n"
	for ; p.more() && !p.sees("***"); p.at++ {
		line := p.lines[p.at] // in a patch with LF line ends, a CR is content
		if p.crlf {
			line = p.line()
		}
		switch {
		case p.sees("+"):
			lines = append(lines, line[1:])
			kept, end = len(lines), "\n"
		case p.sees(noNewline):
			end = ""
		case strings.TrimSpace(line) == "":
			lines = append(lines, line)
		default:
			return "", p.expected(`"+" before each line of an added file`)
		}
	}
	if p.sees(endOfFile) {
		p.at++
	}
	if kept == 0 {
		return "", nil
	}
	return strings.Join(lines[:kept], "\n") + end, nil
}

func (p *parser) update(op *operation) (err error) {
	headerLine := p.at
	p.skipFileNames(op.path)
	if p.sees(moveTo) {
		if op.moveTo, err = p.path(moveTo); err != nil {
			return err
		}
		p.skipFileNames(op.path)
	}
	for {
		// Blank lines before a header are spacing. Before anything else they are context.
		start := p.at
		if p.skipBlank(); !p.more() || p.sees("***") {
			break
		}
		if !p.sees("@@") {
			p.at = start
		}
		h, err := p.hunk()
		if err != nil {
			return err
		}
		if len(h.body) > 0 {
			op.hunks = append(op.hunks, h)
		} else if len(h.anchors) > 0 {
			return malformed(h.line, "the hunk has no lines")
		}
	}
	if len(op.hunks) == 0 && op.moveTo == "" {
		return malformed(headerLine, "the update of %s has no hunk and no %q", op.path, moveTo)
	}
	return nil
}

func (p *parser) hunk() (hunk, error) {
	h := hunk{line: p.at + 1, hint: -1}
	for ; p.sees("@@"); p.at++ {
		h.readHeader(p.line()[2:])
	}
	bare := 0 // empty lines at the end of the body that came without their space
	for ; p.more() && !p.sees("@@") && !p.sees("***"); p.at++ {
		switch line := p.line(); {
		case line == "":
			h.body, h.old = append(h.body, " "), append(h.old, "")
			bare++
		case line[0] == ' ' || line[0] == '-':
			h.body, h.old, bare = append(h.body, line), append(h.old, line[1:]), 0
		case line[0] == '+':
			h.body, bare = append(h.body, line), 0
		case p.sees(noNewline) && len(h.body) > 0:
			sign := h.body[len(h.body)-1][0]
			h.oldOpen = h.oldOpen || sign != '+'
			h.newOpen = h.newOpen || sign != '-'
		default:
			return h, p.expected(`a line starting with " " (context), "-", "+" or "@@"`)
		}
	}
	if h.atEnd = p.sees(endOfFile); h.atEnd {
		p.at++
	}
	if bare == len(h.old) { // spacing after a plain insertion must not decide where it goes
		h.body, h.old = h.body[:len(h.body)-bare], nil
	}
	for h.spare < len(h.old)-1 && h.body[len(h.body)-1-h.spare] == " " {
		h.spare++
	}
	return h, nil
}

// readHeader takes what follows "@@": nothing, an anchor, or the ranges of a unified diff.
// The heading after such ranges is no anchor, as diff programs cut it short.
func (h *hunk) readHeader(text string) {
	ranges, _, _ := strings.Cut(text, "@@")
	if f := strings.Fields(ranges); len(f) == 2 && f[0][0] == '-' && f[1][0] == '+' {
		first, count, _ := strings.Cut(f[0][1:], ",")
		if n, err := strconv.ParseUint(first, 10, 30); err == nil {
			if h.hint = int(n); count != "0" { // an empty range names the line before it
				h.hint--
			}
			return
		}
	}
	if anchor := strings.TrimPrefix(strings.TrimSuffix(text, " @@"), " "); strings.TrimSpace(anchor) != "" {
		h.anchors = append(h.anchors, anchor)
	}
}
