package patch

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

const sample = "*** Add File: n\n+a\n\n+b\n\n*** Update File: f\n*** Move to: g\n@@ a\n-b\n+c\n*** End of File\n*** Delete File: d"

func TestWrappersChangeNothing(t *testing.T) {
	plain := envelope(sample)
	want, err := Parse("\n" + plain)
	must(t, err)
	for _, input := range []string{
		"```diff\n" + plain + "```\n",
		"<<EOF\n" + plain + "EOF",
		"apply_patch <<'PATCH'\n" + plain + "PATCH\n\n",
		strings.ReplaceAll("\n"+plain, "\n", "\r\n"),
		strings.NewReplacer("Patch\n", "Patch  \n", ": f\n", ": f \n", "File\n", "File \n").Replace("\n" + plain),
	} {
		if got, err := Parse(input); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", input, got, err)
		}
	}
}

func TestMalformed(t *testing.T) {
	for input, want := range map[string]string{
		"":                                     "line 1: the input has no",
		beginPatch:                             "line 1: the last line",
		"--- a/f\n+++ b/f":                     "line 1: expected \"*** Begin",
		beginPatch + "\n*** Add File: f\n+a\n": "line 3: the last line",
		envelope(sample) + "more":              "line 15: the last line",
		envelope(sample) + envelope(sample):    "line 14: expected",
		envelope(""):                           "line 3: the patch names no file",
		envelope("*** Rename File: f"):         "line 2: expected",
		envelope("*** Add File: "):             "line 2: expected a file's path",
		envelope("*** Add File: ~/z.txt"):      `line 2: "~" is not expanded`,
		envelope("*** Update File: f\n*** Move to: ~me/f"): `line 3: "~" is not expanded`,
		envelope("*** Add File: d/"):                       "line 2: expected a file's path",
		envelope("*** Add File: f\ntext"):                  "line 3: expected \"+\"",
		envelope("*** Delete File: f\n-a"):                 "line 3: expected",
		envelope("*** Update File: f\n@@"):                 "line 2: the update of f has no hunk",
		envelope("*** Update File: f\n@@ a"):               "line 3: the hunk has no lines",
		envelope("*** Update File: f\n-a\nb"):              "line 4: expected a line starting",
	} {
		_, err := Parse(input)
		wantError(t, err, Malformed, want)
	}
}

// FuzzParse also edits a file with whatever parses, in memory.
func FuzzParse(f *testing.F) {
	f.Add(envelope(sample), "a\nb\n")
	f.Add("```\n"+envelope("*** Update File: f\n@@ -1,2 +1 @@\n a\n\n-b\n\\ No newline\n+c\n\n@@ x\n@@ y\n+z")+"```", bom+"a \r\n\r\nb")
	f.Fuzz(func(t *testing.T, input, content string) {
		p, err := Parse(input)
		if err != nil {
			wantError(t, err, Malformed, "patch line ")
			return
		}
		for _, op := range p.operations {
			edited, _, err := edit("f", content, op.hunks)
			if e, ok := errors.AsType[*Error](err); err != nil && (!ok || e.Kind != Mismatch) {
				t.Fatal(err)
			}
			if err == nil && len(op.hunks) == 0 && edited != content {
				t.Fatalf("no hunks turned %q into %q", content, edited)
			}
		}
	})
}
