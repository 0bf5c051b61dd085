package textview

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/output"
)

// View is an excerpt as text.
type View struct {
	Text string
	// Truncated says that the budget or a gap left part of the selection out.
	Truncated bool
	// Next is the offset at which to read on.
	Next int64
	// Line is the line that Text starts in.
	Line int64
	// Dropped counts the bytes beside a page that are no longer stored.
	Dropped int64
}

// nearLine is how many bytes a cut gives up to fall between two lines.
const nearLine = 200

// BytesFor returns how many bytes can be needed to fill a budget of characters.
func BytesFor(budget int) int64 { return max(int64(budget)*utf8.UTFMax, output.MinStorage) }

// EndsQuery selects what Ends needs of the output from an offset on.
func EndsQuery(offset int64, budget int) *pb.OutputQuery {
	return &pb.OutputQuery{Offset: offset, HeadBytes: BytesFor(budget) / 2, TailBytes: BytesFor(budget) / 2}
}

// Ends shows a selection in at most budget characters: all of it, or its head
// and tail with a note of how much lies between.
func (s Source) Ends(excerpt *pb.Excerpt, budget int) View {
	var head, tail string
	view := View{Next: excerpt.End}
	omitted := excerpt.End - excerpt.Start
	for _, span := range excerpt.Spans {
		data := span.Data
		if span.Offset != excerpt.Start {
			data = skipPartialStart(data)
		}
		if last := output.SpanEnd(span) == excerpt.End; !last || !excerpt.Complete {
			unsettled := int64(len(data) - Settled(data))
			data = data[:int64(len(data))-unsettled]
			if last {
				view.Next, omitted = view.Next-unsettled, omitted-unsettled
			}
		}
		omitted -= int64(len(data))
		if span.Offset == excerpt.Start {
			head = s.Text(data)
		} else {
			tail = s.Text(data)
		}
	}
	if omitted == 0 && (len(head) <= budget || utf8.RuneCountInString(head) <= budget) {
		view.Text = head
		return view
	}
	omitted += int64(len(head) + len(tail))
	whole := omitted == int64(len(head))
	room := max(budget-len(omission(omitted)), budget/2)
	keptHead := firstChars(head, room/2)
	if whole {
		tail = head[len(keptHead):]
	}
	keptTail := lastChars(tail, room-utf8.RuneCountInString(keptHead))
	note := omission(omitted - int64(len(keptHead)+len(keptTail)))
	if keptHead == "" || strings.HasSuffix(keptHead, "\n") {
		note = note[1:]
	}
	view.Text, view.Truncated = keptHead+note+keptTail, true
	return view
}

func omission(size int64) string { return fmt.Sprintf("\n[... %d bytes omitted ...]\n", size) }

func firstChars(text string, count int) string {
	end := 0
	for ; count > 0 && end < len(text); count-- {
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
	}
	if line := strings.LastIndexByte(text[:end], '\n') + 1; end-line < min(nearLine, end/2) {
		end = line
	}
	return text[:end]
}

func lastChars(text string, count int) string {
	start := len(text)
	for ; count > 0 && start > 0; count-- {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	if rest := strings.IndexByte(text[start:], '\n') + 1; start > 0 && text[start-1] != '\n' && rest < min(nearLine, (len(text)-start)/2) {
		start += rest
	}
	return text[start:]
}

// Tail returns the end of a text, from a line's start if one is near.
func Tail(text string, chars int) string { return lastChars(text, chars) }

// skipPartialStart drops the rest of a character whose start was cut off.
func skipPartialStart(data []byte) []byte {
	for skipped := 1; skipped < utf8.UTFMax && len(data) > 0 && !utf8.RuneStart(data[0]); skipped++ {
		data = data[1:]
	}
	return data
}

// FirstPage shows the start of a selection, as whole lines where the budget allows.
func (s Source) FirstPage(excerpt *pb.Excerpt) View {
	if len(excerpt.Spans) == 0 {
		return emptyPage(excerpt)
	}
	span := excerpt.Spans[0]
	data := span.Data
	cut := output.SpanEnd(span) < excerpt.End
	if line := bytes.LastIndexByte(data, '\n'); cut && line >= 0 {
		data = data[:line+1]
	} else if settled := Settled(data); cut && settled > 0 || !cut && !excerpt.Complete {
		data = data[:settled]
	}
	return View{
		Text: s.Text(data), Truncated: cut, Next: span.Offset + int64(len(data)),
		Line: span.Line, Dropped: span.Offset - excerpt.Start,
	}
}

// LastPage shows the end of a selection, as whole lines where the budget allows.
func (s Source) LastPage(excerpt *pb.Excerpt) View {
	if len(excerpt.Spans) == 0 {
		return emptyPage(excerpt)
	}
	span := excerpt.Spans[len(excerpt.Spans)-1]
	view := View{Truncated: span.Offset > excerpt.Start, Next: output.SpanEnd(span), Line: span.Line}
	data := span.Data
	if view.Truncated {
		start := LineStart(data)
		data, view.Line = data[start:], view.Line+int64(bytes.Count(data[:start], []byte{'\n'}))
	}
	if !excerpt.Complete {
		settled := Settled(data)
		data, view.Next = data[:settled], view.Next-int64(len(data)-settled)
	}
	view.Text = s.Text(data)
	return view
}

// LineStart returns where to begin in bytes whose start was cut off: at the next line, or else at the next character.
func LineStart(data []byte) int {
	if line := bytes.IndexByte(data, '\n'); line >= 0 && line+1 < len(data) {
		return line + 1
	}
	return len(data) - len(skipPartialStart(data))
}

func emptyPage(excerpt *pb.Excerpt) View {
	return View{Next: excerpt.End, Line: excerpt.EndLine, Truncated: excerpt.End < excerpt.TotalBytes, Dropped: excerpt.End - excerpt.Start}
}
