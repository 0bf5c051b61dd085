//go:build unix

package gate

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/nodehost/shell"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

const (
	allow = pb.Verdict_VERDICT_ALLOW
	ask   = pb.Verdict_VERDICT_ASK
	deny  = pb.Verdict_VERDICT_DENY
)

// recorder writes its path, directory and arguments to a file of its own in $RECORDS. `no` also fails.
const recorder = `#!/bin/sh
printf '%s\0' "$0" "$(pwd -P)" "$@" >"$RECORDS/$$"
[ "${0##*/}" != no ]
`

// fixture is a home folder with Reins's state and its default workspace. PATH has
// recording stubs, and a trusted folder with the real wrappers and filters.
type fixture struct {
	tb                              testing.TB
	home, state, work, bin, trusted string
	mode                            string
	shell                           string
	approvals                       *config.Approvals
}

func newFixture(tb testing.TB) *fixture {
	home, err := filepath.EvalSymlinks(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Setenv("HOME", home)
	f := &fixture{tb: tb, home: home, mode: "allowlist", shell: "bash"}
	f.state, f.bin, f.trusted = home+"/.reins", home+"/bin", home+"/trusted"
	f.work = f.state + "/workspace"
	for name := range strings.FieldsSeq("date cat git touch ok no ls grep find xargs sudo ssh python3 node") {
		f.write(f.bin+"/"+name, recorder, 0o755)
	}
	for name := range strings.FieldsSeq("jq cut uniq head tail tr wc") {
		f.write(f.trusted+"/"+name, recorder, 0o755)
	}
	for name := range strings.FieldsSeq("env nice nohup stdbuf timeout sh bash dash zsh true") {
		path, err := exec.LookPath(name)
		if err != nil {
			tb.Skipf("needs %s", name)
		}
		f.link(path, f.trusted+"/"+name)
	}
	for name := range strings.FieldsSeq("head sh env tool sub/date sub/tool") {
		f.write(f.work+"/"+name, recorder, 0o755)
	}
	for name := range strings.FieldsSeq("notes.txt b.txt job.sh job.py sub/c.txt ../exec-approvals.json ../identity/key") {
		f.write(filepath.Join(f.work, name), "text\n", 0o644)
	}
	f.link(f.state+"/identity", f.work+"/sub/keys")
	f.rules(`"allowlist": ["date", "echo", "cat", "printf", "test", "ok", "no", {"pattern": "git", "argPattern": "^(version|status)$"}]`)
	return f
}

func (f *fixture) must(err error) {
	f.tb.Helper()
	if err != nil {
		f.tb.Fatal(err)
	}
}

func (f *fixture) write(path, content string, mode os.FileMode) {
	f.must(os.MkdirAll(filepath.Dir(path), 0o755))
	f.must(os.WriteFile(path, []byte(content), mode))
}

func (f *fixture) link(target, path string) {
	f.must(os.MkdirAll(filepath.Dir(path), 0o755))
	_ = os.Remove(path)
	f.must(os.Symlink(target, path))
}

// rules sets the members of the main agent's entry in the approvals file.
func (f *fixture) rules(members string) {
	f.tb.Helper()
	var err error
	f.approvals, err = config.ParseApprovals([]byte(`{"version": 1, "agents": {"main": {` + members + `}}}`))
	f.must(err)
}

func (f *fixture) request(command string) Request {
	level := map[string]*pb.Policy_Level{
		"deny": {Security: "deny"}, "allowlist": {Security: "allowlist", Ask: "off"},
		"ask": {Security: "allowlist", Ask: "on-miss"}, "full": {Security: "full", Ask: "off"},
	}[f.mode]
	level.Layer = "reins.json"
	return Request{
		Command: command, Dir: f.work, Workspace: f.work, StateDir: f.state, AgentID: "main",
		Env: []string{
			"PATH=" + f.bin + ":" + f.trusted, "HOME=" + f.home, "PWD=" + f.work, "REINS_HOME=" + f.state,
			"WORD=status", "TWO=x y", "PROGRAM=touch", "CDPATH=" + f.home,
		},
		Shell: shell.Shell{Name: f.shell, Path: f.trusted + "/" + f.shell},
		Policy: &pb.Policy{
			Levels: []*pb.Policy_Level{level}, SafeBins: strings.Fields("jq cut uniq head tail tr wc"),
			SafeBinTrustedDirs: []string{f.trusted}, MaxNesting: 64,
		},
		Approvals: f.approvals, Now: time.UnixMilli(1_000_000),
	}
}

func (f *fixture) check(command string) *Result { return Check(f.request(command)) }

func (f *fixture) expect(want pb.Verdict, commands ...string) {
	f.tb.Helper()
	for _, command := range commands {
		if j := f.check(command).Judgement; j.Verdict != want {
			f.tb.Errorf("%.200q in mode %s under %s: got %v, want %v. %s", command, f.mode, f.shell, j.Verdict, want, j.Reason)
		}
	}
}

// commands reads a table with a command on each line, in which ⏎ stands for a newline and ␍ for CR.
func commands(tb testing.TB, name string) []string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		tb.Fatal(err)
	}
	var all []string
	for line := range strings.SplitSeq(string(data), "\n") {
		if line != "" && !strings.HasPrefix(line, "## ") {
			all = append(all, strings.NewReplacer("⏎", "\n", "␍", "\r").Replace(line))
		}
	}
	return all
}
