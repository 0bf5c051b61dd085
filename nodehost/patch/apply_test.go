//go:build unix

package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestOperations(t *testing.T) {
	for _, c := range []struct {
		name, patch   string
		before, after tree
		summary       string // added, modified, deleted, moved
		refusal       string
	}{
		{name: "all kinds", before: tree{"f": "a\nb\n", "d": ""}, patch: sample,
			after: tree{"n": "a\n\nb\n", "g": "a\nc\n"}, summary: "[n] [] [d] [{f g}]"},
		{name: "empty and unended files", patch: "*** Add File: x/y/e\n*** Add File: x/u\n+a\n\\ No newline at end of file",
			after: tree{"x/y/e": "", "x/u": "a"}, summary: "[x/y/e x/u] [] [] []"},
		{name: "add, update, move", patch: "*** Add File: a\n+1\n*** Update File: ./a\n+2\n*** Update File: a\n*** Move to: b",
			after: tree{"b": "1\n2\n"}, summary: "[b] [] [] []"},
		{name: "delete then add", before: tree{"a": "1"}, patch: "*** Delete File: a\n*** Add File: a\n+2",
			after: tree{"a": "2\n"}, summary: "[] [a] [] []"},
		{name: "a name with a tilde", patch: "*** Add File: ./~a", after: tree{"~a": ""}, summary: "[./~a] [] [] []"},
		{name: "several folders", before: tree{"a/f": "", "a/b/f": "", "c/f": ""},
			patch: "*** Update File: a/f\n+1\n*** Update File: a/b/f\n+2\n*** Update File: c/f\n--- a/c/f\n+++ b/a/g\n*** Move to: a/g",
			after: tree{"a/f": "1\n", "a/b/f": "2\n", "a/g": "", "c": "/"}, summary: "[] [a/f a/b/f] [] [{c/f a/g}]"},
		{name: "add then delete", patch: "*** Add File: d/a\n*** Delete File: d/a", summary: "[] [] [] []"},
		{name: "swap", before: tree{"a": "1", "b": "\xff\xfe2\x00"},
			patch: "*** Update File: a\n*** Move to: t\n*** Update File: b\n*** Move to: a\n*** Update File: t\n*** Move to: b",
			after: tree{"a": "\xff\xfe2\x00", "b": "1"}, summary: "[] [] [] [{b a} {a b}]"},
		{name: "move onto itself", before: tree{"a": "1\n"}, patch: "*** Update File: a\n*** Move to: a\n+2",
			after: tree{"a": "1\n2\n"}, summary: "[] [a] [] []"},
		{name: "file becomes folder", before: tree{"a": "1"}, patch: "*** Update File: a\n*** Move to: a/b",
			after: tree{"a/b": "1"}, summary: "[] [] [] [{a a/b}]"},
		{name: "through a symlink", before: tree{"d/t": "1\n", "l": "-> d/t"}, patch: "*** Update File: l\n+2\n*** Update File: d/t\n+3",
			after: tree{"d/t": "1\n2\n3\n", "l": "-> d/t"}, summary: "[] [l] [] []"},
		{name: "symlink becomes folder", before: tree{"d/t": "1", "l": "-> d"}, patch: "*** Delete File: l\n*** Add File: l/t",
			after: tree{"d/t": "1", "l/t": ""}, summary: "[l/t] [] [l] []"},

		{name: "add over a file", before: tree{"a": "1"}, patch: "*** Add File: a", refusal: "a already exists"},
		{name: "add over a dangling link", before: tree{"a": "-> b"}, patch: "*** Add File: a", refusal: "a already exists"},
		{name: "add over a new folder", patch: "*** Add File: a/b\n*** Add File: a", refusal: "a already exists"},
		{name: "add below a file", before: tree{"a": "1"}, patch: "*** Add File: a/b/c", refusal: "not a folder"},
		{name: "move over a file", before: tree{"a": "1", "b": "2"}, patch: "*** Update File: a\n*** Move to: b", refusal: "b already exists"},
		{name: "move a symlink", before: tree{"a": "1", "l": "-> a"}, patch: "*** Update File: l\n*** Move to: m", refusal: "symlink"},
		{name: "update after delete", before: tree{"a": "1"}, patch: "*** Delete File: a\n*** Update File: a\n+2", refusal: "a does not exist"},
		{name: "delete a folder", before: tree{"d": "/"}, patch: "*** Delete File: d", refusal: "directory"},
		{name: "symlink loop", before: tree{"l": "-> l"}, patch: "*** Update File: l\n+1", refusal: "loop"},
	} {
		for _, confined := range []bool{true, false} {
			t.Run(fmt.Sprint(c.name, " confined=", confined), func(t *testing.T) {
				dir := plant(t, c.before)
				s, err := apply(Options{Workspace: dir, WorkspaceOnly: confined}, envelope(c.patch))
				if c.refusal != "" {
					wantError(t, err, Mismatch, c.refusal)
					wantTree(t, dir, c.before)
					return
				}
				must(t, err)
				wantTree(t, dir, c.after)
				if got := fmt.Sprint(s.Added, s.Modified, s.Deleted, s.Moved); got != c.summary {
					t.Errorf("summary is %s, want %s", got, c.summary)
				}
			})
		}
	}
}

func TestConfinement(t *testing.T) {
	files := tree{"out/f": "1\n", "ws/dir": "-> ../out", "ws/file": "-> ../out/f", "alias": "-> ws"}
	dir := plant(t, files)
	options := within(dir + "/alias")
	for _, body := range []string{
		"*** Add File: ../x", "*** Add File: dir/x", "*** Add File: dir/../x", "*** Add File: " + dir + "/ws2/x",
		"*** Update File: file\n+2", "*** Delete File: dir/f", "*** Add File: a\n*** Update File: a\n*** Move to: ../x",
	} {
		_, err := apply(options, envelope(body))
		wantError(t, err, Outside, "outside the workspace")
	}
	wantTree(t, dir, files)

	_, err := apply(options, envelope("*** Add File: "+dir+"/ws/a\n*** Add File: "+dir+"/alias/b"))
	must(t, err)
	_, err = apply(Options{Workspace: options.Workspace}, envelope("*** Update File: file\n+2"))
	must(t, err)
	files["ws/a"], files["ws/b"], files["out/f"] = "", "", "1\n2\n"
	wantTree(t, dir, files)
}

func TestFolderSwappedForSymlinkAfterPlanning(t *testing.T) {
	dir := plant(t, tree{"out": "/", "ws/d": "/"})
	options := within(dir + "/ws")
	options.Check = func([]string) error { return errors.Join(os.Remove(dir+"/ws/d"), os.Symlink("../out", dir+"/ws/d")) }
	_, err := apply(options, envelope("*** Add File: d/x"))
	wantError(t, err, Failed, "d/x")
	wantTree(t, dir, tree{"out": "/", "ws/d": "-> ../out"})
}

func TestFolderMovedOutAfterPlanning(t *testing.T) {
	dir := plant(t, tree{"ws/d/f": "1\n"})
	options := within(dir + "/ws")
	options.Check = func([]string) error { return os.Rename(dir+"/ws/d", dir+"/out") }
	_, err := apply(options, envelope("*** Update File: d/f\n+2"))
	wantError(t, err, Failed, "d/f")
	wantTree(t, dir, tree{"ws": "/", "out/f": "1\n"})
}

func TestCheck(t *testing.T) {
	files := tree{"real/f": "a\nb\n", "f": "a\nb\n", "d": "-> f", "l": "-> real"}
	dir, refusal := plant(t, files), errors.New("needs approval")
	options := within(dir)
	var got []string
	options.Check = func(paths []string) error { got = paths; return refusal }
	if _, err := apply(options, envelope(sample+"\n*** Update File: l/f\n+c")); !reflect.DeepEqual(err, refusal) {
		t.Errorf("got %v", err)
	}
	if want := []string{dir + "/n", dir + "/f", dir + "/g", dir + "/d", dir + "/real/f"}; !slices.Equal(got, want) {
		t.Errorf("checked %q, want %q", got, want)
	}
	wantTree(t, dir, files)
}

func TestRollback(t *testing.T) {
	const first = sample + "\n*** Update File: u\n+2\n*** Add File: x/y/z\n"
	for _, c := range []struct{ name, last, intruder, want string }{
		{"name too long", "*** Add File: new/" + strings.Repeat("n", 300), "", "too long"},
		{"file appears", "*** Add File: late", "late", "exists"},
		{"file changes", "*** Update File: v\n+2", "v", "changed it meanwhile"},
	} {
		t.Run(c.name, func(t *testing.T) {
			files := tree{"f": "a\nb\n", "d": "x", "u": "1\n", "v": "1\n"}
			dir := plant(t, files)
			before := stat(t, dir+"/u")
			options := within(dir)
			if c.intruder != "" {
				files[c.intruder] = "theirs"
				options.Check = func([]string) error { return os.WriteFile(filepath.Join(dir, c.intruder), []byte("theirs"), 0o644) }
			}
			_, err := apply(options, envelope(first+c.last))
			wantError(t, err, Failed, c.want)
			wantTree(t, dir, files)
			if !unchanged(before, stat(t, dir+"/u")) {
				t.Error("u came back as a different file")
			}
		})
	}
}

// linkless is a file system without hard links, like FAT.
type linkless struct{ anywhere }

func (linkless) Link(string, string) error { return errors.ErrUnsupported }

func TestWithoutHardLinks(t *testing.T) {
	dir := plant(t, tree{"a": "1", "u": "1\n"})
	run := func(body string) error {
		p, err := Parse(envelope(body))
		must(t, err)
		plan := newPlan(&workspace{dir: dir, files: linkless{}})
		for _, op := range p.operations {
			must(t, plan.include(op))
		}
		return commit(linkless{}, plan.changes())
	}
	const body = "*** Update File: a\n*** Move to: b\n*** Update File: u\n+2"
	wantError(t, run(body+"\n*** Add File: d/"+strings.Repeat("n", 300)), Failed, "cannot write d/")
	wantTree(t, dir, tree{"a": "1", "u": "1\n"})
	must(t, run(body))
	wantTree(t, dir, tree{"b": "1", "u": "1\n2\n"})
}

func stat(t *testing.T, path string) fs.FileInfo {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	return info
}

func TestModeAndOwnerStay(t *testing.T) {
	for body, result := range map[string]string{
		"*** Update File: a\n+2":                 "a",
		"*** Update File: a\n*** Move to: b\n+2": "b",
		"*** Delete File: a\n*** Add File: a":    "a",
	} {
		dir := plant(t, tree{"a": "1\n"})
		if os.Getuid() == 0 {
			must(t, os.Chown(dir+"/a", 1234, 5678))
		}
		must(t, os.Chmod(dir+"/a", 0o772|fs.ModeSetuid))
		identity := func(name string) string {
			s := stat(t, filepath.Join(dir, name)).Sys().(*syscall.Stat_t)
			return fmt.Sprintf("%o %d:%d", s.Mode, s.Uid, s.Gid)
		}
		want := identity("a")
		_, err := apply(within(dir), envelope(body))
		must(t, err)
		if got := identity(result); got != want {
			t.Errorf("%q: got %s, want %s", body, got, want)
		}
	}
}

func TestUneditableFiles(t *testing.T) {
	dir := plant(t, tree{"locked": "1\n", "huge": ""})
	must(t, errors.Join(os.Chmod(dir+"/locked", 0o444), os.Truncate(dir+"/huge", maxFileBytes+1), syscall.Mkfifo(dir+"/pipe", 0o644)))
	for name, want := range map[string]string{"locked": "read-only", "huge": "64 MiB", "pipe": "FIFO", "pipe/f": "does not exist"} {
		_, err := apply(within(dir), envelope("*** Update File: "+name+"\n+2"))
		wantError(t, err, Mismatch, want)
	}
}

func TestHardLinkDoesNotCarryAnEditOut(t *testing.T) {
	dir := plant(t, tree{"store": "1\n", "ws": "/"})
	must(t, os.Link(dir+"/store", dir+"/ws/a"))
	s, err := apply(within(dir+"/ws"), envelope("*** Update File: a\n+2"))
	must(t, err)
	wantTree(t, dir, tree{"store": "1\n", "ws/a": "1\n2\n"})
	if !strings.Contains(fmt.Sprint(s.Notes), "hard links") {
		t.Errorf("notes are %q", s.Notes)
	}
}

func TestConcurrentPatchesAllLand(t *testing.T) {
	dir := plant(t, tree{"f": ""})
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			if _, err := apply(within(dir), envelope("*** Update File: f\n+x")); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	wantTree(t, dir, tree{"f": strings.Repeat("x\n", 50)})
}
