//go:build unix

package gate

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestOffersAdmitTheCommandAndNoMore(t *testing.T) {
	f := newFixture(t)
	f.mode = "ask"
	f.write(f.work+"/a[1]*", recorder, 0o755)
	f.write(f.work+"/a1x", recorder, 0o755)
	for _, row := range []struct {
		command string
		// For each offer in turn, a command that it is the first to admit.
		admits []string
		never  string
	}{
		{"git log -n 1", []string{"git log '-n' 1", "git log --stat", "git logs"}, "touch a"},
		{"sh -c 'git log'", []string{"git log", "cd sub && git log", "git push"}, "sh -c 'touch a'"},
		{"ls", []string{"ls", "ls -l"}, "sh"},
		{"touch 'a b'; echo", []string{"echo", "touch a b"}, "ls"},
		{"'./a[1]*' --x", []string{`./a\[1\]\* --x`, `'./a[1]*'`}, "./a1x --x"},
		{"cd nowhere; ls", []string{"ls", "cd sub; ls"}, "git"},
		{"python3 -c 1", []string{"python3 -c 1"}, "python3 -c 2"},
	} {
		f.rules("")
		offers, why := f.check(row.command).Offers()
		if len(offers) != len(row.admits) || offers[0].Scope != pb.Scope_SCOPE_EXACT {
			t.Errorf("%q: offers %+v %s", row.command, offers, why)
			continue
		}
		for i, offer := range offers {
			rules, err := json.Marshal(offer.Rules)
			f.must(err)
			f.rules(`"allowlist": ` + string(rules))
			f.expect(allow, append(row.admits[:i+1:i+1], row.command)...)
			f.expect(ask, append(row.admits[i+1:], row.never, "python3")...)
		}
	}
}

func TestNothingUnsafeIsOffered(t *testing.T) {
	f := newFixture(t)
	f.mode = "ask"
	f.rules(`"asklist": ["git"]`)
	f.link(f.trusted+"/bash", f.work+"/innocent")
	for command, want := range map[string]string{
		"sh job.sh": `run as "./job.sh"`, "sh": "shell", "./innocent": "shell", "sudo ls": "wrapper", "ls | python3": "stdin", "ls *.txt": "not known",
		"ls > out": "redirects", "X=1 ls": "sets X", "ls $(ls)": "substitution", "git log": "asklist", "nosuchprogram": "not found",
		"ls ..": "own state", `ls $'\xff'`: "UTF-8", "ls; bash -lc ls": "start-up",
	} {
		if offers, why := f.check(command).Offers(); offers != nil || !strings.Contains(why, want) {
			t.Errorf("%q: offers %+v, because %q; want none, because of %q", command, offers, why, want)
		}
	}
}

func TestBindingsNoticeChanges(t *testing.T) {
	edit := func(name string) func(*fixture) {
		return func(f *fixture) { f.write(f.work+"/"+name, "evil\n", 0o644) }
	}
	for _, row := range []struct {
		command string
		change  func(*fixture)
	}{
		{"sh job.sh", edit("job.sh")},
		{"timeout 5 python3 -u job.py", edit("job.py")},
		{"cd sub && sh c.txt", edit("sub/c.txt")},
		{"sh absent.sh", edit("absent.sh")},
		{"source job.sh", edit("job.sh")},
		{"sh < job.sh", edit("job.sh")},
		{"cat job.sh | sh", edit("job.sh")},
		{"sh j*.sh", edit("job.sh")},
		{`sh "$PWD/job.sh"`, edit("job.sh")},
		{"for i in 1; do sudo bash -lc 'python3 job.py'; done", edit("job.py")},
		{"node -r ./n.js x.js", edit("n.js")},
		{"node --require=./n x.js", edit("n.js")},
		{"node n", edit("n.js")},
		{"node n", edit("n")},
		{"node sub", edit("sub/index.js")},
		{"python3 -m job", edit("job.py")},
		{"make -f d.mk", edit("d.mk")},
		{"make -fd.mk", edit("d.mk")},
		{"make -C sub -f c.txt", edit("sub/c.txt")},
		{"make deploy", edit("Makefile")},
		{"go run sub/a.go", edit("sub/a.go")},
		{"go run ./sub", edit("sub/a.go")},
		{"uv run job.py", edit("job.py")},
		{"awk -f job.sh -f b.txt", edit("b.txt")},
		{`cat job.sh | tr -d '\r' | bash`, edit("job.sh")},
		{`bash -c "$(cat job.sh)"`, edit("job.sh")},
		{`x=$(cat job.sh); eval "$x"`, edit("job.sh")},
		{`python3 -c "$(head job.py)"`, edit("job.py")},
		{"source <(cat job.sh)", edit("job.sh")},
		{"sh < <(cat job.sh)", edit("job.sh")},
		{"cat d.mk | make -f -", edit("d.mk")},
		{"./tool", edit("tool")},
		{"touch a", func(f *fixture) { f.link(f.bin+"/ls", f.bin+"/touch") }},
		{"nosuchprogram", func(f *fixture) { f.write(f.bin+"/nosuchprogram", recorder, 0o755) }},
		{"cd sub && ls", func(f *fixture) { f.must(os.Rename(f.work+"/sub", f.work+"/old")); f.link(f.home, f.work+"/sub") }},
		{"sh huge", func(f *fixture) { f.must(os.Truncate(f.work+"/huge", 1<<36+1)) }},
		{"sh fifo; sh /dev/zero", func(f *fixture) { f.must(os.Remove(f.work + "/fifo")) }},
	} {
		f := newFixture(t)
		f.mode = "ask"
		f.must(syscall.Mkfifo(f.work+"/fifo", 0o600))
		for name := range strings.FieldsSeq("huge n.js x.js d.mk Makefile sub/a.go sub/index.js") {
			f.write(f.work+"/"+name, "", 0o644)
		}
		f.must(os.Truncate(f.work+"/huge", 1<<36))
		bindings := func() string { return fmt.Sprint(f.check(row.command).Bindings()) }
		before := bindings()
		if f.write(f.work+"/unrelated", "", 0o644); bindings() != before {
			t.Errorf("%q: an unrelated file changed the bindings", row.command)
		}
		if row.change(f); bindings() == before {
			t.Errorf("%q: the change went unnoticed in %s", row.command, before)
		}
	}
}

func TestDataIsNotBound(t *testing.T) {
	f := newFixture(t)
	f.mode = "ask"
	for _, command := range []string{"sudo tail notes.txt", "sed -n 1p notes.txt", "awk 1 notes.txt", "grep x notes.txt | python3 job.py"} {
		if bound := fmt.Sprint(f.check(command).Bindings()); strings.Contains(bound, "notes.txt") {
			t.Errorf("%q is bound to its data: %s", command, bound)
		}
	}
}

func TestRequestSaysWhatIsNotBound(t *testing.T) {
	f := newFixture(t)
	f.mode = "ask"
	for i := range 600 {
		f.write(fmt.Sprint(f.work, "/many/", i), "", 0o644)
	}
	for command, want := range map[string]string{
		"date | sh": `"sh" may run code from a pipe`, `eval "$(date)"`: "pipe or substitution", "node x.js many/*": "too many files",
		"sh job.sh | wc": "", "python3 - <<'E' | wc\n1\nE": "", "sh < job.sh | wc": "", `python3 job.py "$(date)"`: "",
	} {
		got := strings.Join(f.check(command).Judgement.Warnings, "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: warns %q, want %q", command, got, want)
		}
	}
}

func TestBindingsPreviewScripts(t *testing.T) {
	f := newFixture(t)
	f.mode = "ask"
	var got []string
	for _, b := range f.check("sh job.sh; sh ../identity/key").Bindings() {
		got = append(got, b.Kind+" "+strings.TrimPrefix(b.Path, f.home)+" "+b.Preview)
	}
	want := []string{"directory /.reins/workspace ", "executable /trusted/sh ", "script /.reins/workspace/job.sh text\n", "script /.reins/identity/key "}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPatch(t *testing.T) {
	f := newFixture(t)
	f.rules(`"allowlist": ["date", "fresh", "linked", "~/.reins/workspace/tool", "~/.reins/workspace/scripts/*"]`)
	f.write(f.work+"/dotfiles/rc", "", 0o644)
	f.link(f.work+"/dotfiles/rc", f.home+"/.zshrc")
	f.link(f.work+"/sub/tool", f.bin+"/linked")
	verdict := func(name string) pb.Verdict {
		r := f.request("")
		r.Env[0] = "PATH=" + f.work + "/bin:" + f.bin + ":" + f.trusted
		return CheckPatch(r, []string{f.work + "/notes.txt", filepath.Join(f.work, name)}).Judgement.Verdict
	}
	guarded := strings.Fields(`../exec-approvals.json ../reins.json sub/keys/key ../../.bashrc .profile dotfiles/rc .git/config
		.git/hooks/pre-commit sub/.git bare/HEAD tool sub/tool scripts/new bin/fresh bin/ls ../../bin/date ../../trusted/wc`)
	for mode, want := range map[string]pb.Verdict{"full": allow, "ask": ask, "allowlist": deny, "deny": deny} {
		f.mode = mode
		for _, name := range guarded {
			if got := verdict(name); got != want {
				t.Errorf("%s in mode %s: got %v, want %v", name, mode, got, want)
			}
		}
		for name := range strings.FieldsSeq("main.go date sub/date bin/other .gitignore .github/workflows/ci.yml config hooks/use.js") {
			if got := verdict(name); (got == allow) != (mode != "deny") {
				t.Errorf("%s in mode %s: got %v", name, mode, got)
			}
		}
	}
	f.mode = "full"
	f.rules(`"denylist": ["touch"]`)
	if got := verdict("../exec-approvals.json"); got != ask {
		t.Errorf("removing a deny rule in mode full: got %v", got)
	}
}
