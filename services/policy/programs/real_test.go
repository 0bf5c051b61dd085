//go:build unix

package programs

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reins/reins/services/seeded"
)

// run fills in unknown words with a file's name.
func run(dir, program string, args []Arg) (string, error) {
	cmd := exec.Command(program)
	for _, arg := range args {
		if !arg.Known {
			arg.Text += "a.txt"
		}
		cmd.Args = append(cmd.Args, arg.Text)
	}
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		// Reading refreshes the times that the index caches, so its entries are compared instead.
		if files[path] = ""; err != nil || entry.IsDir() || entry.Name() == "index" {
			return err
		}
		data, err := os.ReadFile(path)
		files[path] = string(data)
		return err
	})
	if err == nil {
		files["index"], err = run(dir, "git", []Arg{{Text: "ls-files", Known: true}, {Text: "--stage", Known: true}})
	}
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func need(t *testing.T, program string) {
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("needs %s", program)
	}
}

func TestReadOnlyChangesNothing(t *testing.T) {
	need(t, "git")
	dir := t.TempDir()
	const setup = `git init -q; git config user.name a; git config user.email a@example.com
		printf 'one\ntwo\n' >a.txt; git add .; git commit -qm one; echo 3 >>a.txt; git stash -q; echo 4 >>a.txt`
	if out, err := run(dir, "sh", []Arg{{Text: "-ec", Known: true}, {Text: setup, Known: true}}); err != nil {
		t.Fatal(err, out)
	}
	before := contents(t, dir)
	for _, command := range lines(reading) {
		program, args := words(command)
		if _, err := exec.LookPath(program); err != nil {
			t.Logf("%s is not installed", program)
			continue
		}
		// A program that rejects its options proves nothing. git config exits with 1 when it finds no value.
		if out, err := run(dir, program, args); err != nil && out != "" {
			t.Errorf("%s: %v: %s", command, err, out)
		}
		if !maps.Equal(before, contents(t, dir)) {
			t.Fatalf("%s changed the repository", command)
		}
	}
}

// TestAdmittedScriptsWriteNothing splices a harmless write into scripts made of the pieces that confuse scanners.
func TestAdmittedScriptsWriteNothing(t *testing.T) {
	for _, tc := range []struct {
		program, before, write, after string
		pieces                        []string
		onlyPrints                    func(string) bool
	}{
		{"sed", "s/", "w out", "/", []string{"/", "/", "[", "]", `\`, "^", "[:alpha:]", ";", ";s/", "y/", "a", "\n"}, sedOnlyPrints},
		{"awk", "BEGIN{x=1;", `;print 1 >"out";`, "}", []string{"/", `"`, `/"/`, `\`, "[", "]", "x", "++", "(x)", "if", " length ", ";"}, awkOnlyPrints},
	} {
		t.Run(tc.program, func(t *testing.T) {
			need(t, tc.program)
			dir, admitted := t.TempDir(), 0
			noise := rapid.SliceOfN(rapid.SampledFrom(tc.pieces), 0, 5)
			seeded.Check(t, func(t *rapid.T) {
				for range 20 {
					script := tc.before + strings.Join(noise.Draw(t, "left"), "") + tc.write + strings.Join(noise.Draw(t, "right"), "") + tc.after
					if !tc.onlyPrints(script) {
						continue
					}
					admitted++
					_, _ = run(dir, tc.program, []Arg{{Text: script, Known: true}}) // A syntax error is as good as success.
					if written, _ := os.ReadDir(dir); len(written) > 0 {
						t.Fatalf("%q wrote %s", script, written[0].Name())
					}
				}
			})
			if admitted == 0 {
				t.Error("no script was admitted, so none was tried")
			}
		})
	}
}
