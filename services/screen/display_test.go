package screen

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"
)

func TestScreen(t *testing.T) {
	for _, c := range []struct {
		name, output, text string
		row, col           int
	}{
		{"wrap", "abcdefgh", "abcdef\ngh", 1, 2},
		{"full row", "abcdef\r\ng", "abcdef\ng", 1, 1},
		{"no wrap", "\x1b[?7labcdefgh", "abcdeh", 0, 5},
		{"scroll", "1\r\n2\r\n3\r\n4", "2\n3\n4", 2, 1},
		{"wide fills the row", "abcd世x", "abcd世\nx", 1, 1},
		{"wide does not fit", "abcde世", "abcde\n世", 1, 2},
		{"delete moves wide", "a世界\r\x1b[P", "世界", 0, 0},
		{"insert splits wide", "ab世界\r\x1b[@", " ab世", 0, 0},
		{"insert, then delete the line", "ab\r\x1b[4@\x1b[M", "", 0, 0},
		{"insert, then scroll", "ab\r\x1b[4@\x1b[S", "", 0, 0},
		{"combine with a blank, then scroll", "\x1b[3C\u0301\x1b[S", "", 0, 3},
		{"insert mode", "abc\r\x1b[4hxy", "xyabc", 0, 2},
		{"combining", "abcdee\u0301x\u0301", "abcdee\u0301\nx\u0301", 1, 1},
		{"invalid UTF-8", "a\xe4\xb8b\x9b", "a\ufffd\ufffdb\ufffd", 0, 5},
		{"title with the byte of ST", "\x1b]0;✜ title\aok", "ok", 0, 2},
		{"strings", "\x1bPq\ax\x1b\\\x1b_y\x1b\\ok", "ok", 0, 2},
		{"line drawing", "\x1b)0q\x0eq\x0fq\x1b(0x", "q─q│", 0, 4},
		{"repeat", "é\x1b[2b", "ééé", 0, 3},
		{"erase above", "abc\r\ndef\b\b\x1b[1J", "\n  f", 1, 1},
		{"erase scrollback", "abc\x1b[3J", "abc", 0, 3},
		{"zero means one", "\x1b[0Cx\x1b[0Bx", " x\n  x", 1, 3},
		{"save and restore", "a\x1b[s\r\nb\x1b[uc", "ac\nb", 0, 2},
		{"alternate keeps the cursor", "ab\x1b[?1049hc", "  c", 0, 3},
		{"back from alternate", "ab\x1b[?1049h\r\nc\x1b[?1049ld", "abd", 0, 3},
		{"region too tall", "top\x1b[2;99r\n\n\n\nx", "top\n\nx", 2, 1},
		{"origin", "\x1b[2;3r\x1b[?6h\x1b[1;2Hx\ry", "\nyx", 1, 1},
		{"tabs", "\x1b[3G\x1bH\r\tx\ty", "  x  y", 0, 5},
		{"reset", "\x1b[?1049h\x1b(0a\x1bcq", "q", 0, 1},
	} {
		d := New(Size{6, 3}, false)
		d.Feed([]byte(c.output))
		if s := d.Screen(); s.Text != c.text || s.CursorRow != c.row || s.CursorCol != c.col {
			t.Errorf("%s: got %q at %d,%d, want %q at %d,%d", c.name, s.Text, s.CursorRow, s.CursorCol, c.text, c.row, c.col)
		}
	}
}

func TestAnswers(t *testing.T) {
	for query, want := range map[string]string{
		"ab\r\nc\x1b[6nmore":              "\x1b[2;2R",
		"\x1b[3;9r\x1b[?6h\n\x1b[?6n":     "\x1b[?2;1R",
		"\x1b[5n":                         "\x1b[0n",
		"\x1b[c\x1b[>c":                   "\x1b[?62;22c\x1b[>1;10;0c",
		"\x1b[?2004h\x1b[?2004$p":         "\x1b[?2004;1$y",
		"\x1b[4$p\x1b[?2048h\x1b[?2048$p": "\x1b[4;2$y\x1b[?2048;0$y",
		"\x1b[18t":                        "\x1b[8;24;80t",
		"\x1b]11;?\a":                     "\x1b]11;rgb:0000/0000/0000\a",
		"\x1b]10;?\x1b\\":                 "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
		"\x1b]4;196;?\a":                  "\x1b]4;196;rgb:ffff/0000/0000\a",
		// Titles and the clipboard would let output type what it likes.
		"\x1b]0;x\a\x1b[21t\x1b]52;c;?\a\x1b]4;1;?\rx;?\a": "",
	} {
		if got := New(Size{80, 24}, true).Feed([]byte(query)); string(got) != want {
			t.Errorf("%q: got %q, want %q", query, got, want)
		}
		if got := New(Size{80, 24}, false).Feed([]byte(query)); got != nil {
			t.Errorf("%q: answered %q in a real terminal's place", query, got)
		}
	}
}

func TestResizeKeepsTheCursorsLine(t *testing.T) {
	for _, around := range [][2]string{{"", ""}, {"\x1b[?1049h\x1b[H", "\x1b[?1049l"}} {
		d := New(Size{8, 4}, false)
		d.Feed([]byte("1\r\n2\r\n3 is cut\r\n$ " + around[0]))
		d.Resize(Size{4, 2})
		d.Feed([]byte(around[1] + "x"))
		if got := d.Screen().Text; got != "3 is\n$ x" {
			t.Errorf("%q: got %q", around, got)
		}
	}
}

func TestRepaintCarriesColoursAndModes(t *testing.T) {
	d := New(Size{20, 5}, false)
	d.Feed([]byte("\x1b[2;4r\x1b[31mred\x1b[0;44m\x1b[?1;1002;2004h\x1b[?25l\x1b=\x1b[3"))
	repaint := string(d.Screen().Repaint)
	for _, want := range []string{"\x1b[31mred", "\x1b[44m", "\x1b[2;4r", "[?1h", "[?1002h", "[?2004h", "[?25l", "\x1b=", "[1;4H"} {
		if !strings.Contains(repaint, want) {
			t.Errorf("%q lacks %q", repaint, want)
		}
	}
}

func TestTheAlternateScreensBackgroundStaysThere(t *testing.T) {
	d := New(Size{20, 3}, false)
	d.Feed([]byte("hi\x1b[?1049h\x1b[41m\x1b[?1049l\x1b[m"))
	if repaint := d.Screen().Repaint; bytes.Contains(repaint, []byte("\x1b[41m")) {
		t.Errorf("got %q", repaint)
	}
}

func TestEndlessOutputIsBounded(t *testing.T) {
	for _, c := range [][2]string{
		{"\x1b]0;", "title"}, {"\x1bP", "data"}, {"\x1b[", "1;"}, {"\x1b", " "}, {"e", "\u0301"},
		{"", "\x1b[6n"}, {"", "\x1b[31m"}, {"", "\x1b[K"}, {"x", "\x1b[99999999999999999999b"},
	} {
		d := New(Size{20, 5}, true)
		replies := d.Feed(append([]byte(c[0]), bytes.Repeat([]byte(c[1]), 100_000)...))
		if held := len(replies) + cap(d.backlog.commands) + len(d.Screen().Repaint); held > 64<<10 {
			t.Errorf("%q: %d bytes are held", c, held)
		}
	}
}

func TestSpansJoinCellsThatLookAlike(t *testing.T) {
	d := New(Size{20, 3}, false)
	d.Feed([]byte("ab\x1b[1mcd\x1b[m中文\r\n$ "))
	want := [][]Span{
		{{Text: "ab"}, {Text: "cd", Style: uv.Style{Attrs: uv.AttrBold}}, {Text: "中", Wide: true}, {Text: "文", Wide: true}},
		{{Text: "$ "}, {Text: " ", Cursor: true}}, nil,
	}
	if got := d.Spans(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
