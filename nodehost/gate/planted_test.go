//go:build unix

package gate

import (
	"os"
	"testing"

	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/sandbox"
)

func TestNothingIsAdmittedThatCouldRunWhatASandboxLeft(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"bin/make", "bin/cargo", "project/tool", "project/src/file", "project2/file"} {
		f.write(f.home+"/"+name, recorder, 0o755)
	}
	f.link(f.home+"/project/src", f.work+"/in")
	f.link(f.home+"/project2", f.home+"/project/out")
	f.link(f.home+"/project/tool", f.bin+"/ok")
	written := func(folders ...string) { f.must(sandbox.SaveWritten(home.Dir(f.state), folders)) }
	either := func(folder string, commands ...string) {
		t.Helper()
		written()
		f.expect(allow, commands...)
		written("/elsewhere", folder)
		f.expect(deny, commands...)
	}

	f.rules(`"presets": ["coding"], "allowlist": ["ok", "~/project/tool"]`)
	either(f.home+"/project", "cd ~/project/src && git status", "cd in && git log", "git -C in status", "git -C ~ -C project status", "git -C ~/project/out status",
		"cd ~ && git status", "env git -C in status", "cd ~/project && cargo --version", "ok", "~/project/tool")
	f.expect(allow, "git status", "make", "git -C ~/project2 status", "git log -C in", "cd ~/project && ls && grep -r x . | head")
	either(f.work, "make", "git status")
	either(f.bin, "ls")

	// A rule admits the project's code knowingly, but git is no such program.
	f.rules(`"allowlist": ["make", "git"]`)
	either(f.home+"/project", "git -C in push", "git -c a.b=c --git-dir=in push", "git $WORD")
	written(f.work)
	f.expect(allow, "make")

	f.mode = "ask"
	f.rules(`"presets": ["coding"]`)
	if offers, _ := f.check("git status").Offers(); len(offers) > 0 {
		t.Errorf("no rule would admit it, but got %v", offers)
	} else if offers, why := f.check("make").Offers(); len(offers) == 0 {
		t.Errorf("a rule would admit it, but: %s", why)
	}

	// A list that can't be read may name any folder.
	f.must(os.Remove(f.state + "/written-by-sandboxes"))
	f.must(os.Mkdir(f.state+"/written-by-sandboxes", 0o700))
	f.expect(ask, "git status")
}

func TestAFolderOfPathThatASandboxCouldWriteIsNotReliedOn(t *testing.T) {
	f := newFixture(t)
	f.must(sandbox.SaveWritten(home.Dir(f.state), []string{f.home + "/project"}))
	for command, want := range map[string]bool{"ok": false, "date": true} {
		request := f.request(command)
		request.Env[0] += ":" + f.home + "/project/.venv/bin"
		if j := Check(request).Judgement; (j.Verdict == allow) != want {
			t.Errorf("%s: got %v. %s", command, j.Verdict, j.Reason)
		}
	}
}
