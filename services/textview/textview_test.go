package textview

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/seeded"
)

func TestText(t *testing.T) {
	for raw, want := range map[string]string{
		" plain\r\n\t\x00 ":                        " plain\r\n\t\x00 ",
		"a\xff\xfeb\xe4\xb8":                       "a\uFFFD\uFFFDb\uFFFD\uFFFD",
		"\x1b[1;38:5:9mred\x1b(B\x1b[m\x1b7!":      "red!",
		"\x1b]0;✓ title\x07text":                   "text",
		"\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\": "link",
		"\x1b]never closed\nnext":                  "never closed\nnext",
		"\x1b[12\nnext":                            "\nnext",
		"\x9b\x90 é\u009b":                         "\uFFFD\uFFFD é",
		"end\x1b":                                  "end",
	} {
		if got := Pipe.Text([]byte(raw)); got != want {
			t.Errorf("%q: got %q, want %q", raw, got, want)
		}
	}
}

func whole(raw []byte, from int, complete bool) *pb.Excerpt {
	return &pb.Excerpt{Start: int64(from), End: int64(len(raw)), Complete: complete, Spans: []*pb.Excerpt_Span{{Offset: int64(from), Data: raw[from:]}}}
}

func checkChunking(t rapid.TB, raw []byte, nextSize func() int) {
	if text := Terminal.Text(raw); !utf8.ValidString(text) || strings.ContainsAny(text, "\x1b\r\b") ||
		strings.Count(text, "\n") != strings.Count(string(raw), "\n") || len(text) > 4*len(raw)*maxJump {
		t.Fatalf("%q on a terminal is %q", raw, text)
	}
	var polled string
	for cursor, written := 0, 0; cursor < len(raw); {
		written = min(len(raw), written+nextSize())
		view := Pipe.Ends(whole(raw[:written], cursor, written == len(raw)), 1<<30)
		polled, cursor = polled+view.Text, int(view.Next)
	}
	want := Pipe.Text(raw)
	if want != strip(raw) {
		return // redraws are folded in each poll by itself
	}
	if polled != want || !utf8.ValidString(want) || strings.Contains(want, "\x1b") || strings.Count(want, "\n") != strings.Count(string(raw), "\n") {
		t.Fatalf("%q polled as %q, whole as %q", raw, polled, want)
	}
}

func TestAnyChunkingGivesTheSameText(t *testing.T) {
	pieces := []string{"a", "\n", "\r", "中", "😀", "\xff", "\xe4", "\x1b", "\x1b[", "1;2", "m", "\x1b]", "\x07", "\x1b\\", "\x1bP", "(", "\u009b"}
	seeded.Check(t, func(t *rapid.T) {
		raw := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 20, 200).Draw(t, "pieces"), "")
		checkChunking(t, []byte(raw), func() int { return rapid.IntRange(1, 5).Draw(t, "size") })
	})
}

func FuzzText(f *testing.F) {
	f.Add([]byte("a\x1b]0;t\x1b\\b\x1b[31m\xe4\xb8\xad\n"), uint8(0))
	f.Fuzz(func(t *testing.T, raw []byte, size uint8) { checkChunking(t, raw, func() int { return int(size) + 1 }) })
}

func TestEndsFitTheBudgetAndCountTheRest(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := strings.Repeat(rapid.SampledFrom([]string{"line\n", "中文", "x"}).Draw(t, "unit"), rapid.IntRange(0, 2000).Draw(t, "count"))
		budget := rapid.IntRange(100, 3000).Draw(t, "budget")
		view := Pipe.Ends(whole([]byte(text), 0, true), budget)
		if utf8.RuneCountInString(text) <= budget {
			if view.Truncated || view.Text != text {
				t.Fatalf("changed to %q", view.Text)
			}
			return
		}
		head, rest, _ := strings.Cut(view.Text, "[... ")
		if !strings.HasPrefix(text, head) {
			head = strings.TrimSuffix(head, "\n")
		}
		count, tail, _ := strings.Cut(rest, " bytes omitted ...]\n")
		if !view.Truncated || utf8.RuneCountInString(view.Text) > budget || head == "" || tail == "" ||
			!strings.HasPrefix(text, head) || !strings.HasSuffix(text, tail) || count != fmt.Sprint(len(text)-len(head)-len(tail)) {
			t.Fatalf("got %q", view.Text)
		}
	})
}

func TestRedrawnLines(t *testing.T) {
	for raw, want := range map[string]string{
		"one\r\ntwo\r\r\n":                       "one\ntwo\n",
		" 10%\r 50%\r100%\r\ndone":               "100%\ndone",
		"abcdef\rXY":                             "XYcdef",
		"long line\r\x1b[Kshort":                 "short",
		"long line\x1b[2K\x1b[1Gshort":           "short",
		"abcd\b\b\b\x1b[1K":                      "  cd",
		"typo\b\b\x1b[Kpe\a":                     "type",
		"ac\b\x1b[1@b\x1b[2D\x1b[P":              "bc",
		"top\x1b[3;5Hhere\x1b[A\x1b[1mup\x1b[0m": "top here up",
		"a\x1b[3Cb\tc":                           "a   b\tc",
	} {
		if got := Terminal.Text([]byte(raw)); got != want {
			t.Errorf("%q: got %q, want %q", raw, got, want)
		}
	}
	if rows := strings.Repeat("row,a\r", 30); Pipe.Text([]byte(rows)) != rows {
		t.Error("short data with CR line ends was folded")
	}
	bar := "start\n" + strings.Repeat("\r 50%", 999) + "\r100%\r\nend\ra\r\n"
	if got, want := Pipe.Text([]byte(bar)), "start\n[... 999 redraws omitted ...]\r100%\r\nend\ra\r\n"; got != want {
		t.Errorf("in a pipe: %q", got)
	}
}

func TestDisplayKeepsOnlyDrawing(t *testing.T) {
	const drawing = "a\x1b[1;31m\x1b[2J\x1b[?1049h\x1b(B\x1b7\x1b[2 q✓\r\n"
	const others = "\x1b[6n\x1b[c\x1b[>0q\x1b[?2026$p\x1b[?u\x1b[21t\x1b]52;c;eA==\x07\x1b]11;?\x1b\\\x1bP$qm\x1b\\\x1bZ\x05\u009b\x1b[?4m\x1b[?6h\x1b[20h"
	if got := Display([]byte(others + drawing + others)); string(got) != drawing {
		t.Errorf("got %q", got)
	}
}

// What an onlooker is shown holds nothing more to take out, also where a removal has joined its neighbours.
func FuzzDisplay(f *testing.F) {
	for _, seed := range []string{"\x1b[1;31ma\x1b]52;c;eA==\a\x1b[6n", "\x1b\x05[6n", "\x1b[?1049h\x1b(0\xc2\x9b6n", "\x1b(\x1b[6n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		shown := Display(raw)
		if again := Display(shown); !bytes.Equal(again, shown) || !utf8.Valid(shown) || bytes.IndexByte(shown, enquiry) >= 0 || bytes.Contains(shown, []byte("\x1b]")) {
			t.Fatalf("got %q, and then %q", shown, again)
		}
	})
}
