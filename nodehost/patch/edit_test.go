package patch

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reins/reins/services/seeded"
)

func TestHunks(t *testing.T) {
	const classes = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\nclass C:\n  def f():\n    x\n"
	const marker = `\ No newline at end of file`
	for _, c := range []struct{ name, file, hunks, want, note, refusal string }{
		{name: "BOM, CRLF, no final newline", file: bom + "a\r\nb\r\nc", hunks: "@@\n-a\n+A\n b\n c\n+d", want: bom + "A\r\nb\r\nc\r\nd"},
		{name: "BOM in the patch", file: bom + "a\n", hunks: "-" + bom + "a\n+" + bom + "b", want: bom + "b\n", note: "typographic"},
		{name: "mixed line ends", file: "a\nb\r\nc\nd\r\n", hunks: " a\n-b\n-c\n+B\n+C\n d\n+e", want: "a\nB\r\nC\nd\r\ne\r\n"},
		{name: "insert at the top", file: "a\r\n", hunks: "+z\n a", want: "z\r\na\r\n"},
		{name: "Latin-1", file: "caf\xe9\nb\n\xff\n", hunks: " caf\ufffd\n-b\n+B", want: "caf\xe9\nB\n\xff\n", note: "typographic"},
		{name: "remove an unended last line", file: "a\nb", hunks: "-b", want: "a"},
		{name: "remove everything", file: "a\n", hunks: "-a", want: ""},
		{name: "empty file", file: "", hunks: "+a", want: "a\n"},
		{name: "append", file: "a\n\nb\n", hunks: "@@\n+c\n", want: "a\n\nb\nc\n"},
		{name: "insert under an anchor", file: "a\nb\n", hunks: "@@ a\n+x", want: "a\nx\nb\n"},
		{name: "first exact match", file: "x\nx\nx\n", hunks: "-x\n+1\n@@\n-x\n+2", want: "1\n2\nx\n", note: "lines 1, 2 and 3, and perhaps between; used 1 (2 hunks"},
		{name: "end of file", file: "x\nx\n", hunks: "-x\n+y\n*** End of File", want: "x\ny\n"},
		{name: "stacked anchors", file: classes, hunks: "@@ class B:\n@@ def f():\n-    x\n+    y", want: strings.Replace(classes, "x\nclass C", "y\nclass C", 1), note: "lines 6 and 9; used 6"},
		{name: "two exact matches", file: "a\nx\nb\nc\nd\nx\n", hunks: "-x", want: "a\nb\nc\nd\nx\n", note: "a hunk matches at lines 2 and 6; used 2"},
		{name: "two exact anchors", file: "a\na\n", hunks: "@@ a\n+x", want: "a\nx\na\n", note: "an @@ line matches at lines 1 and 2; used 1"},
		{name: "a match at the anchor and after it", file: "f\na\nf\na\n", hunks: "@@ f\n f\n-a", want: "f\na\nf\n", note: "lines 1 and 3; used 3"},
		{name: "anchor starts a line", file: "x\n  def run(q):\nx\ny\n# def run\n", hunks: "@@ def run\n-x\n@@ def run\n-y", want: "x\n  def run(q):\n# def run\n"},
		{name: "anchor is part of a line", file: "a\nint run(run_t r) {\nb\n", hunks: "@@ run\n+x", want: "a\nint run(run_t r) {\nx\nb\n"},
		{name: "file names of a diff", file: "a\n", hunks: "--- a/f.txt\n+++ b/f.txt\n@@ -1 +1 @@\n-a\n+b", want: "b\n"},
		{name: "file names with dates", file: "a\n", hunks: "--- f.txt.orig\t2001\n+++ f.txt\t2002\n-a\n+b", want: "b\n"},
		{name: "lines like file names", file: "-- x\n", hunks: "--- x\n+++ y", want: "++ y\n"},
		{name: "anchor repeated as context", file: "f\na\n", hunks: "@@ f\n f\n-a\n+b", want: "f\nb\n"},
		{name: "anchor used twice", file: "f\na\nb\n", hunks: "@@ f\n-a\n+A\n@@ f\n-b\n+B", want: "f\nA\nB\n"},
		{name: "unified header picks the line", file: "x\nx\nx\n", hunks: "@@ -2,1 +2,1 @@ func cut\n-x\n+y", want: "x\ny\nx\n"},
		{name: "unified header is wrong", file: "a\nb\n", hunks: "@@ -70,3 +1,4 @@\n-b\n+B", want: "a\nB\n"},
		{name: "unified insertion", file: "a\nb\n", hunks: "@@ -1,0 +2 @@\n+x", want: "a\nx\nb\n"},
		{name: "bare empty context", file: "a\nb\na\n\nb\n", hunks: " a\n\n-b\n+B", want: "a\nb\na\n\nB\n"},
		{name: "spacing between hunks", file: "a\nb\n", hunks: "\n@@\n-a\n+A\n\n@@\n-b\n+B\n", want: "A\nB\n"},
		{name: "drop the final newline", file: "a\na\n", hunks: "-a\n+b\n" + marker, want: "a\nb"},
		{name: "add a final newline", file: "a", hunks: "-a\n" + marker + "\n+a", want: "a\n"},
		{name: "trailing spaces", file: "a \t\nb\n", hunks: "@@ \n a\n-b  \n+B", want: "a \t\nB\n", note: "trailing whitespace"},
		{name: "typography", file: "“a”\u00a0— it’s\nb\n", hunks: " \"a\" - it's\n-b\n+B", want: "“a”\u00a0— it’s\nB\n", note: "typographic"},
		{name: "indentation", file: "\ta\nb\n", hunks: "   a\n-b\n+B", want: "\ta\nB\n", note: "indentation"},
		{name: "exact beats loose", file: "a \na\n", hunks: "-a\n+b", want: "a \nb\n"},
		{name: "no change", file: "a\n", hunks: " a", want: "a\n", note: "change nothing"},

		{name: "ambiguous", file: "a \nb\na\t\n", hunks: "-a\n+x", refusal: "at line 1 and at line 3"},
		{name: "ambiguous anchor", file: classes, hunks: "@@ def f():\n-    x", refusal: "at line 2 and at line 8"},
		{name: "missing anchor", file: classes, hunks: "@@ class B()\n-    x", refusal: "4 | class B:"},
		{name: "anchor is part of two lines", file: classes, hunks: "@@ def f\n+x", refusal: "at line 5 and at line 8"},
		{name: "partial anchor out of order", file: "f(a)\nb\nc\n", hunks: "-b\n@@ f\n-c", refusal: "only at line 1"},
		{name: "anchor like a long line", file: "def r():\n" + strings.Repeat("\n", 8) + "    def run(self, query, limit):\n", hunks: "@@ def runs\n+x", refusal: "at line 10"},
		{name: "out of order", file: "a\nb\n", hunks: "-b\n@@\n-a", refusal: "only at line 1"},
		{name: "not at the end", file: "a\nb\n", hunks: "-a\n*** End of File", refusal: "not the last"},
		{name: "closest by lines", file: strings.Repeat("-\n", 50) + "a\nb\nc\n", hunks: " a\n-B\n c", refusal: "52 | b"},
		{name: "closest by spelling", file: strings.Repeat("other\n", 50) + "limit = 10\n", hunks: "-limit = 20", refusal: "51 | limit = 10"},
		{name: "UTF-16", file: "\xff\xfea\x00", hunks: "+b", refusal: "UTF-16"},
		{name: "UTF-16 without a BOM", file: "a\x00\n\x00", hunks: "+b", refusal: "UTF-16"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := plant(t, tree{"f.txt": c.file})
			summary, err := apply(within(dir), envelope("*** Update File: f.txt\n"+c.hunks))
			if c.refusal != "" {
				wantError(t, err, Mismatch, "f.txt")
				wantError(t, err, Mismatch, c.refusal)
				c.want = c.file
			} else {
				must(t, err)
			}
			wantTree(t, dir, tree{"f.txt": c.want})
			if notes := strings.Join(summary.Notes, "\n"); !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
				t.Errorf("notes are %q, want %q", notes, c.note)
			}
		})
	}
}

func TestGeneratedPatchRoundTrips(t *testing.T) {
	text := rapid.SampledFrom([]string{"", "x", " x", "x ", "“x”", "\xe9", "@@", "+", "-", endPatch})
	seeded.Check(t, func(t *rapid.T) {
		end := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")
		// Each hunk starts at a line of its own. All other lines repeat and resemble each other.
		var before, after, body []string
		for i := range rapid.IntRange(1, 6).Draw(t, "hunks") {
			untouched := rapid.SliceOfN(text, 0, 3).Draw(t, "untouched")
			shared := slices.Concat(untouched, []string{fmt.Sprint("unique ", i)})
			before, after = append(before, shared...), append(after, shared...)
			body = append(body, "@@", " "+shared[len(shared)-1])
			for _, line := range rapid.SliceOfN(text, 1, 6).Draw(t, "lines") {
				sign := rapid.SampledFrom([]string{" ", "-", "+"}).Draw(t, "sign")
				if body = append(body, sign+line); sign != "+" {
					before = append(before, line)
				}
				if sign != "-" {
					after = append(after, line)
				}
			}
		}
		head := rapid.SampledFrom([]string{"", bom}).Draw(t, "head")
		tail := rapid.SampledFrom([]string{end, end + "unended"}).Draw(t, "tail")

		p, err := Parse(envelope("*** Update File: f\n" + strings.Join(body, "\n")))
		if err != nil {
			t.Fatal(err)
		}
		got, notes, err := edit("f", head+strings.Join(before, end)+tail, p.operations[0].hunks)
		if want := head + strings.Join(after, end) + tail; got != want || len(notes) > 0 || err != nil {
			t.Fatalf("got %q, %q, %v; want %q", got, notes, err, want)
		}
	})
}

func TestSearchAgreesWithBruteForce(t *testing.T) {
	line := rapid.SampledFrom([]string{"a", "b"})
	seeded.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(line, 0, 30).Draw(t, "lines")
		patterns := rapid.SliceOfN(rapid.SliceOfN(line, 1, 5), 1, 8).Draw(t, "patterns")
		for i, got := range survey(lines, patterns, exact.key) {
			want, first := lastTwo{-1, -1}, -1
			for at := 0; at+len(patterns[i]) <= len(lines); at++ {
				if slices.Equal(lines[at:at+len(patterns[i])], patterns[i]) {
					if want = (lastTwo{at, want.last}); first < 0 {
						first = at
					}
				}
			}
			if (lastTwo{max(got.last, -1), max(got.previous, -1)}) != want || firstMatch(lines, patterns[i], 0, exact.key) != first {
				t.Fatalf("pattern %d: got %v, want %v and first %d", i, got, want, first)
			}
		}
	})
}

func TestPartsAgreeWithBruteForce(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.StringMatching(`[ab]{0,6}`), 0, 10).Draw(t, "lines")
		parts := rapid.SliceOfN(rapid.StringMatching(`\n?[ab]{1,3}`), 1, 8).Draw(t, "parts")
		for i, got := range surveyParts(lines, parts) {
			want := lastTwo{-1, -1}
			for at, line := range lines {
				if strings.Contains("\n"+line, parts[i]) {
					want = lastTwo{at, want.last}
				}
			}
			if got != want {
				t.Fatalf("part %d: got %v, want %v", i, got, want)
			}
		}
	})
}
