package screen

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"charm.land/cvt"
	"pgregory.net/rapid"

	"github.com/reins/reins/services/seeded"
)

var (
	plainPieces = []string{"a", "bc", "defgh", "0123456789", " ", "\r", "\r\n", "\n", "\x1b[31m", "\x1b[44m", "\x1b[1m", "\x1b[m"}
	floodPieces = append([]string{"é", "█", "世", "\u0301", "\t", "\b", "\r", "\r", "\x1b[K", "\x1b[1K", "\x1b[2K", "\x1b[39m",
		"\x1b[38:2::1:2:3m"}, plainPieces...)
	otherPieces = strings.Fields("7 8 M D E H c = (0 (B [H [2;3H [99;99H [A [2B [3C [D [J [1J [2J [L [M [S [T [2@ [P [3X [3b [Z " +
		"[2;3r [r [4h [4l [?7l [?7h [?6h [?6l [?1049h [?1049l [?47h [?25l [?1002h [6n [!p ]0;✜\a ]0;open [3")
)

func drawSize(t *rapid.T) Size {
	return Size{rapid.IntRange(1, 12).Draw(t, "cols"), rapid.IntRange(1, 5).Draw(t, "rows")}
}

// drawOutput makes floods from a few pieces each, with other sequences between them.
func drawOutput(t *rapid.T, pieces, between []string) (output []byte) {
	for range rapid.IntRange(1, 5).Draw(t, "floods") {
		if between != nil {
			for _, sequence := range rapid.SliceOfN(rapid.SampledFrom(between), 0, 3).Draw(t, "between") {
				output = append(output, "\x1b"+sequence...)
			}
		}
		few := rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Draw(t, "few")
		length := rapid.IntRange(0, 120).Draw(t, "length")
		output = append(output, strings.Join(rapid.SliceOfN(rapid.SampledFrom(few), length, length).Draw(t, "flood"), "")...)
	}
	return output
}

// unskipped emulates each byte as it comes, which leaves nothing to cut.
func unskipped(size Size, output []byte) *Display {
	d := New(size, true)
	for i := range output {
		d.Feed(output[i : i+1])
		d.catchUp()
	}
	return d
}

func sameScreen(t rapid.TB, got, want Screen) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %q\n%q\nwant %q\n%q", got.Text, got.Repaint, want.Text, want.Repaint)
	}
}

func TestSkippingChunkingAndSleepChangeNothing(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		size, output := drawSize(t), drawOutput(t, floodPieces, otherPieces)
		d, want := New(size, true), unskipped(size, output).Screen()
		for len(output) > 0 {
			n := rapid.IntRange(1, len(output)).Draw(t, "chunk")
			d.Feed(output[:n])
			if output = output[n:]; rapid.IntRange(0, 9).Draw(t, "look") == 9 {
				d.Screen()
				d.Sleep()
			}
		}
		sameScreen(t, d.Screen(), want)
	})
}

func TestPlainFloodsMatchTheBareEmulator(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		size, output := drawSize(t), drawOutput(t, plainPieces, nil)
		d, bare := New(size, false), cvt.NewEmulator(size.Cols, size.Rows)
		d.Feed(output)
		d.catchUp()
		_, _ = bare.Write(output)
		if got, want := d.grid.emulator.Render(), bare.Render(); got != want || d.grid.cursor() != bare.CursorPosition() {
			t.Fatalf("got %q at %v, want %q at %v", got, d.grid.cursor(), want, bare.CursorPosition())
		}
	})
}

func TestRepaintAndTheRestGiveTheSameScreen(t *testing.T) {
	// A repaint leaves out tab stops and the last character, and restoring a cursor does not restore origin mode.
	var between []string
	for _, piece := range otherPieces {
		if piece != "H" && piece != "[3b" && piece != "[3" && piece != "[?6h" && piece != "[?47h" {
			between = append(between, piece)
		}
	}
	seeded.Check(t, func(t *rapid.T) {
		size, output := drawSize(t), drawOutput(t, floodPieces, between)
		d, joined := New(size, false), New(size, false)
		d.Feed(output[:rapid.IntRange(0, len(output)).Draw(t, "join")])
		at := d.Screen()
		d.Feed(output[at.Fed:])
		joined.Feed(append(at.Repaint, output[at.Fed:]...))
		joined.fed = d.fed
		sameScreen(t, joined.Screen(), d.Screen())
	})
}

var floods = map[string]string{
	"short lines":    "y\r\n",
	"plain lines":    strings.Repeat("plain text ", 7) + "\r\n",
	"long lines":     strings.Repeat("世界 and text ", 300) + "\r\n",
	"coloured lines": "\x1b[32mok\x1b[39m \x1b[1mgithub.com/example/package\x1b[22m\t0.012s coverage: 80% of statements\x1b[K\r\n",
	"endless line":   `{"name":"café","values":[1,2,3]},`,
	"progress bar":   "\r\x1b[36m 42%\x1b[m |████████        | 420/1000 [00:04<00:06]\r\x1b[?25l 43% shorter",
}

func TestFloodsDoNotReachTheEmulator(t *testing.T) {
	for name, unit := range floods {
		d := New(Size{120, 30}, true)
		if d.Feed(bytes.Repeat([]byte(unit), 1<<20/len(unit))); d.grid.awake() {
			t.Errorf("%s woke the emulator", name)
		}
	}
}

func FuzzDisplay(f *testing.F) {
	for _, piece := range otherPieces {
		f.Add([]byte("a世\r\nb\x1b"+piece+"c\u0301"), []byte("\x1b8\x1bH\x1b[9999999999Lx\x1b[?1049l"), uint8(0x49), uint8(0x11))
	}
	f.Fuzz(func(t *testing.T, before, after []byte, first, second uint8) {
		size := func(b uint8) Size { return Size{int(b&15) + 1, int(b>>4&7) + 1} }
		d, want := New(size(first), true), unskipped(size(first), before)
		d.Feed(before)
		for _, each := range []*Display{d, want} {
			each.Resize(size(second))
			each.Feed(after)
		}
		d.Sleep()
		s := d.Screen()
		sameScreen(t, s, want.Screen())
		possibleScreen(t, s)
	})
}

// The fuzzer is slow to find whole sequences, so this makes them, with extreme parameters.
func TestNoSequenceBreaksTheEmulator(t *testing.T) {
	sequence := rapid.StringMatching(`\x1b\[\??((|0|1|2|3|4|5|6|7|38|47|1049|99999999999999999999)[;:]?){0,4}[@-~]|\x1b[0-~]|[世a\x{301}\n\t\x08]{1,9}`)
	seeded.Check(t, func(t *rapid.T) {
		d := New(drawSize(t), true)
		for range 10 {
			d.Feed([]byte(strings.Join(rapid.SliceOfN(sequence, 30, 30).Draw(t, "output"), "")))
			d.Resize(drawSize(t))
			possibleScreen(t, d.Screen())
		}
	})
}

func possibleScreen(t rapid.TB, s Screen) {
	if s.CursorRow >= s.Rows || s.CursorCol >= s.Cols || strings.Count(s.Text, "\n") >= s.Rows || strings.Contains(s.Text, "\x1b") {
		t.Fatalf("impossible screen %+v", s)
	}
}

func BenchmarkFeed(b *testing.B) {
	for name, unit := range floods {
		b.Run(name, func(b *testing.B) {
			term := New(Size{120, 30}, true)
			defer term.Screen()
			chunk := bytes.Repeat([]byte(unit), 4096/len(unit)+1)
			b.SetBytes(int64(len(chunk)))
			for b.Loop() {
				term.Feed(chunk)
			}
		})
	}
}

func BenchmarkLastScreen(b *testing.B) {
	for _, lines := range []int{1, 1000} {
		b.Run(fmt.Sprint(lines, " lines"), func(b *testing.B) {
			output := bytes.Repeat([]byte(floods["plain lines"]), lines)
			for b.Loop() {
				term := New(Size{120, 30}, true)
				term.Feed(output)
				term.Screen()
			}
		})
	}
}
