package cgroups

import (
	"path"
	"strings"
	"testing"
)

// The kernel escapes a mount point, and the folder is found below it all the same.
func FuzzLocate(f *testing.F) {
	f.Add("/sys/fs/c group", "a - cgroup2 b:c")
	f.Add("\r", "0")
	f.Fuzz(func(t *testing.T, point, name string) {
		own := path.Join("/", name)
		if point = path.Join("/", point); strings.Contains(own, "\n") {
			return
		}
		escaped := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(point)
		if got, err := Locate(Unified, "0::"+own+"\n", "1 2 0:3 / "+escaped+" rw - cgroup2 cgroup2 rw\n"); got != path.Join(point, own) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
