package patch

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tree maps paths to contents. "-> target" is a symlink, and "/" an empty folder.
type tree map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func plant(t testing.TB, files tree) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, path))
		} else if content == "/" {
			must(t, os.Mkdir(path, 0o755))
		} else {
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return dir
}

// wantTree compares all of dir, so it also catches leftover temporary files and folders.
func wantTree(t *testing.T, dir string, want tree) {
	t.Helper()
	got := tree{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		delete(got, filepath.ToSlash(filepath.Dir(name)))
		if d.IsDir() {
			got[name] = "/"
		} else if target, notLink := os.Readlink(filepath.Join(dir, name)); notLink == nil {
			got[name] = "-> " + target
		} else {
			content, err := os.ReadFile(filepath.Join(dir, name))
			got[name] = string(content)
			return err
		}
		return nil
	}))
	if !maps.Equal(got, want) {
		t.Errorf("files are\n%q, want\n%q", got, want)
	}
}

func envelope(body string) string { return beginPatch + "\n" + body + "\n" + endPatch + "\n" }

func apply(options Options, input string) (Summary, error) {
	p, err := Parse(input)
	if err != nil {
		return Summary{}, err
	}
	return p.Apply(options)
}

func within(dir string) Options { return Options{Workspace: dir, WorkspaceOnly: true} }

func wantError(t *testing.T, err error, kind Kind, text string) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Kind != kind || !strings.Contains(e.Message, text) {
		t.Errorf("got %#v, want kind %d with %q", err, kind, text)
	}
}
