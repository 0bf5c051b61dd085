package textview

import (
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
		if got := Text([]byte(raw)); got != want {
			t.Errorf("%q: got %q, want %q", raw, got, want)
		}
	}
}

func whole(raw []byte, from int, complete bool) *pb.Excerpt {
	return &pb.Excerpt{Start: int64(from), End: int64(len(raw)), Complete: complete, Spans: []*pb.Excerpt_Span{{Offset: int64(from), Data: raw[from:]}}}
}

func checkChunking(t rapid.TB, raw []byte, nextSize func() int) {
	var polled string
	for cursor, written := 0, 0; cursor < len(raw); {
		written = min(len(raw), written+nextSize())
		view := Ends(whole(raw[:written], cursor, written == len(raw)), 1<<30)
		polled, cursor = polled+view.Text, int(view.Next)
	}
	want := Text(raw)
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
		view := Ends(whole([]byte(text), 0, true), budget)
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
