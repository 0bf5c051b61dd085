package strictjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// splicer turns the changes noted on a tree into cuts in its text, laid out like their surroundings.
type splicer struct {
	text    []byte
	lineEnd string // "" in a file of one line
	unit    string // one level of indentation
	cuts    []cut
	err     error
}

// cut replaces text[from:to].
type cut struct {
	from, to int
	with     string
}

func splice(text []byte, root *Node) ([]byte, error) {
	s := splicer{text: text, unit: "  "}
	for _, end := range []string{"\r\n", "\n", "\r"} {
		if s.lineEnd == "" && bytes.Contains(root.raw, []byte(end)) {
			s.lineEnd = end
		}
	}
	if len(root.Items) > 0 && s.startsLine(root.Items[0].start) {
		s.unit = s.indentation(root.Items[0].start)
	}
	s.walk(root)
	slices.SortStableFunc(s.cuts, func(a, b cut) int { return cmp.Compare(a.from, b.from) })
	var out []byte
	done := 0
	for _, c := range s.cuts { // neighbours may both take the blanks between them
		out = append(append(out, text[done:max(done, c.from)]...), c.with...)
		done = max(done, c.to)
	}
	return append(out, text[done:]...), s.err
}

func (s *splicer) cut(from, to int, with string) { s.cuts = append(s.cuts, cut{from, to, with}) }

func (s *splicer) walk(n *Node) {
	if n.replacement != nil {
		s.cut(n.open, n.end, s.inline(n.replacement))
		return
	}
	var kept *Node // the last item that stays
	for _, item := range n.Items {
		if item.removed {
			s.remove(item, kept != nil)
		} else {
			s.walk(item)
			kept = item
		}
	}
	trailingComma := len(n.Items) > 0 && n.Items[len(n.Items)-1].comma != 0
	switch needsComma := trailingComma || len(n.added) > 0; {
	case kept == nil:
	case needsComma && kept.comma == 0:
		s.cut(kept.end, kept.end, ",")
	case !needsComma && kept.comma != 0:
		s.cut(kept.comma, kept.comma+1, "")
	}
	if len(n.added) > 0 {
		s.add(n, kept != nil, trailingComma)
	}
}

// remove takes out an item and its comma, with their lines if nothing else is on them.
func (s *splicer) remove(item *Node, followsAnother bool) {
	end := item.end
	if item.comma == s.afterBlanks(end) {
		end = item.comma + 1
	} else if item.comma != 0 {
		s.cut(item.comma, item.comma+1, "")
	}
	before, after := s.beforeBlanks(item.start), s.afterBlanks(end)
	switch first := s.startsLine(item.start); {
	case first && bytes.HasPrefix(s.text[after:], []byte(s.lineEnd)):
		s.cut(before, after+len(s.lineEnd), "")
	case first || !followsAnother:
		s.cut(item.start, after, "")
	default:
		s.cut(before, end, "")
	}
}

// add puts n's new items before its closing bracket.
func (s *splicer) add(n *Node, followsAnother, trailingComma bool) {
	closer := n.end - 1
	outer := s.indentation(n.open)
	indent, spread, ownLines := outer+s.unit, true, s.lineEnd != ""
	if len(n.Items) > 0 {
		last := n.Items[len(n.Items)-1]
		spread = n.kind == kindObject || bytes.ContainsAny(last.raw, "\r\n")
		if ownLines = s.startsLine(last.start) || s.startsLine(closer); s.startsLine(last.start) {
			indent = s.indentation(last.start)
		}
	}
	separator := " "
	if ownLines {
		separator = s.lineEnd + indent
	}
	var items []string
	for _, m := range n.added {
		text := s.inline(m.value)
		if ownLines && spread {
			text = strings.ReplaceAll(s.encode(m.value, s.unit), "\n", separator)
		}
		if n.kind == kindObject {
			text = s.inline(m.key) + ": " + text
		}
		items = append(items, text)
	}
	text := strings.Join(items, ","+separator)
	if trailingComma {
		text += ","
	}
	switch {
	case s.startsLine(closer):
		text = indent + text + s.lineEnd
	case ownLines && len(n.Items) == 0:
		text = separator + text + s.lineEnd + outer
	case followsAnother:
		text = separator + text
	}
	at := s.beforeBlanks(closer)
	s.cut(at, at, text)
}

func (s *splicer) encode(value any, unit string) string {
	var compact, out bytes.Buffer
	encoder := json.NewEncoder(&compact)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	s.err = errors.Join(s.err, err, json.Indent(&out, bytes.TrimSpace(compact.Bytes()), "", unit))
	return out.String()
}

func (s *splicer) inline(value any) string {
	return strings.ReplaceAll(strings.ReplaceAll(s.encode(value, ""), ",\n", ", "), "\n", "")
}

func (s *splicer) beforeBlanks(pos int) int { return len(bytes.TrimRight(s.text[:pos], " \t")) }

func (s *splicer) afterBlanks(pos int) int {
	return len(s.text) - len(bytes.TrimLeft(s.text[pos:], " \t"))
}

func (s *splicer) startsLine(pos int) bool {
	pos = s.beforeBlanks(pos)
	return s.lineEnd != "" && pos > 0 && (s.text[pos-1] == '\n' || s.text[pos-1] == '\r')
}

// indentation returns that of the line which holds pos.
func (s *splicer) indentation(pos int) string {
	if s.lineEnd == "" {
		return ""
	}
	start := bytes.LastIndexAny(s.text[:pos], "\r\n") + 1
	return string(s.text[start:s.afterBlanks(start)])
}
