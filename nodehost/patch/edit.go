package patch

import (
	"slices"
	"strings"
)

const bom = "\ufeff"

// document is a file's content as lines, from which the same bytes can be put back together.
type document struct {
	bom     string
	body    string   // all after the BOM
	lines   []string // without their line ends
	offsets []int    // of each line in body, then of its end
}

func split(content string) document {
	d := document{body: strings.TrimPrefix(content, bom)}
	d.bom = content[:len(content)-len(d.body)]
	n := strings.Count(d.body, "\n") + 1
	d.lines, d.offsets = make([]string, 0, n), make([]int, 1, n+1)
	for line := range strings.Lines(d.body) {
		d.offsets = append(d.offsets, d.offsets[len(d.lines)]+len(line))
		d.lines = append(d.lines, trimLineEnd(line))
	}
	return d
}

func trimLineEnd(text string) string {
	if rest, ok := strings.CutSuffix(text, "\n"); ok {
		return strings.TrimSuffix(rest, "\r")
	}
	return text
}

// lineEnd returns the end of line i, or of the nearest line that has one.
func (d document) lineEnd(i int) string {
	for i = min(max(i, 0), len(d.lines)-1); i >= 0; i-- {
		if end := d.body[d.offsets[i]+len(d.lines[i]) : d.offsets[i+1]]; end != "" {
			return end
		}
	}
	return "\n"
}

// isWide recognises UTF-16 and UTF-32 by their BOM, or by the zeros in their first letters.
func isWide(s string) bool {
	return strings.HasPrefix(s, "\xff\xfe") || strings.HasPrefix(s, "\xfe\xff") || strings.HasPrefix(s, "\x00\x00\xfe\xff") ||
		len(s) >= 4 && (s[0] == 0 && s[2] == 0 || s[1] == 0 && s[3] == 0)
}

// edit returns content with the hunks applied, and notes on those that may be misplaced.
func edit(name, content string, hunks []hunk) (edited string, notes []string, err error) {
	if isWide(content) {
		return "", nil, errorf(Mismatch, "%s is UTF-16, UTF-32 or binary, which a patch cannot edit; convert it to UTF-8 first", name)
	}
	d := split(content)
	places, err := match(name, d.lines, hunks)
	if err != nil {
		return "", nil, err
	}
	w := rewriter{document: d, open: d.body != "" && !strings.HasSuffix(d.body, "\n")}
	w.out.Grow(len(content))
	w.out.WriteString(d.bom)
	for i, p := range places {
		w.apply(&hunks[i], p)
	}
	notes = []string{looseNote(name, places), choiceNote(name, places)}
	return w.finish(), slices.DeleteFunc(notes, func(note string) bool { return note == "" }), nil
}

// rewriter builds the edited file front to back.
type rewriter struct {
	document
	out  strings.Builder
	at   int    // the first line neither copied nor dropped yet
	owed string // the end of the last line written, held back in case the file stops there
	open bool   // the result is to have no final newline
}

func (w *rewriter) write(text, end string) {
	w.out.WriteString(w.owed)
	w.out.WriteString(text)
	w.owed = end
	if text == "" { // an empty line is nothing without its end
		w.out.WriteString(end)
		w.owed = ""
	}
}

func (w *rewriter) copyUntil(line int) {
	for ; w.at < line; w.at++ {
		w.write(w.lines[w.at], w.lineEnd(w.at))
	}
}

func (w *rewriter) apply(h *hunk, p place) {
	w.copyUntil(p.start)
	replaced := w.at // lines from here to w.at were dropped, and lend their ends to added ones
	for _, line := range h.body {
		switch text := line[1:]; line[0] {
		case ' ':
			w.copyUntil(min(w.at+1, p.end)) // spare lines may lie beyond the place
			replaced = w.at
		case '-':
			w.at++
		case '+':
			if w.out.Len() == len(w.bom) {
				text = strings.TrimPrefix(text, w.bom)
			}
			w.write(text, w.lineEnd(min(replaced, w.at-1)))
			replaced++
		}
	}
	if p.end == len(w.lines) && (h.oldOpen || h.newOpen) {
		w.open = h.newOpen
	}
}

func (w *rewriter) finish() string {
	w.copyUntil(len(w.lines))
	if !w.open {
		w.out.WriteString(w.owed)
	}
	return w.out.String()
}
