package patch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func repeat(n, step int, format string) string {
	var text strings.Builder
	for i := 0; i < n; i += step {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func BenchmarkApply(b *testing.B) {
	const update = "*** Update File: f\n"
	long, same := tree{"f": repeat(100_000, 1, "this is line number %d\n")}, tree{"f": strings.Repeat("x\n", 100_000) + "y\n"}
	many := tree{}
	for i := range 500 {
		many[fmt.Sprintf("d/%d", i)] = "a\nb\nc\n"
	}
	for _, c := range []struct {
		name, body string
		files      tree
	}{
		{"100k-lines", update + "-this is line number 99990\n+changed", long},
		{"100k-lines-10k-hunks", update + repeat(100_000, 10, "@@\n-this is line number %d\n+changed\n"), long},
		{"100k-lines-10k-loose-hunks", update + repeat(100_000, 10, "@@\n- this is line number %d\n+changed\n"), long},
		{"100k-lines-10k-partial-anchors", update + repeat(100_000, 10, "@@ number %d.\n+added\n"), tree{"f": repeat(100_000, 1, "this is line number %d.\n")}},
		{"100k-equal-lines", update + strings.Repeat(" x\n", 50_000) + "-y", same},
		{"8MiB-patch", update + repeat(100_000, 1, "@@\n-this is line number %[1]d\n+and this much longer line takes the place of number %[1]d\n"), long},
		{"500-files", repeat(500, 1, "*** Update File: d/%d\n a\n-b\n+B\n"), many},
	} {
		b.Run(c.name, func(b *testing.B) {
			dir, input := plant(b, c.files), envelope(strings.TrimSuffix(c.body, "\n"))
			b.ReportAllocs()
			for b.Loop() {
				_, err := apply(within(dir), input)
				must(b, err)
				b.StopTimer()
				for name, content := range c.files {
					// Overwriting would make ext4 flush the file, and the next round wait for the disk.
					must(b, os.Remove(filepath.Join(dir, name)))
					must(b, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
				}
				b.StartTimer()
			}
		})
	}
}
