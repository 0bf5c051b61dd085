package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

func TestLimitsKeepTroubleInOneSandbox(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to make cgroups")
	}
	forBackends(t, "bwrap docker podman", func(w backendWorld) {
		w.set(writable+`, scope: "session", limits: {memory: "512m", processes: 100, cpus: 1.5}`, "")
		in := func(command string) harness.Reply { w.T.Helper(); return inSession(w.World, "wild", command) }
		bystander := w.Start("cat")
		// /tmp goes with the host inside, so this shows that it has survived.
		in("echo first >/tmp/life; cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us 2>/dev/null | cut -d' ' -f1").Exited(0, "150000\n")
		well := func() {
			w.T.Helper()
			w.Exec("echo other").Exited(0, "other\n")
			in("cat /tmp/life").Exited(0, "first\n")
		}

		const hog = "dd if=/dev/zero of=/dev/null bs=1G count=1"
		for _, command := range []string{"exec " + hog, "cd . && " + hog + "; exit $?"} {
			reply := in(command).Ended("failed", "oom")
			reply.Check(strings.Contains(reply.Text, "memory ran out"), "the cause")
		}
		in(hog + "; exit 2").Warned("memory ran out")
		in("kill -9 $$").Ended("failed", "signal")
		well()

		// It holds all that it can get until it is told to let go.
		w.Write("forks", `for (1..400) { $p = fork; last unless defined $p; $p or sleep(600), exit; push @all, $p }
			open F, ">n"; print F 0+@all; close F; rename "n", "forked"; select undef, undef, undef, .05 until -e "enough"; kill 9, @all; 1 while wait > 0`)
		forks := w.Send(w.Token("main"), args{"tool": "exec", "sessionKey": "wild", "args": args{"command": "perl forks", "background": true}})
		forks.Running()
		w.Await("the forks", func() bool { return w.Read("forked") != "" })
		if count, _ := strconv.Atoi(w.Read("forked")); count < 50 || count > 120 {
			w.T.Errorf("it forked %d times", count)
		}
		w.Exec("echo other").Exited(0, "other\n")
		in("true") // It may be refused, and must be answered.
		w.Write("enough", "")
		w.Await("room for a command", func() bool { return in("true | true").Status == "completed" })
		well()

		full := in("dd if=/dev/zero of=/tmp/fill bs=1M count=1024").Ended("completed", "exit")
		full.Check(strings.Contains(full.Aggregated, "No space left"), "a full disk")
		well()

		w.Process("write", bystander, args{"data": "alive\n"}).OK()
		w.See(bystander, "alive")
		records := w.records()
		w.CLI("down")
		for _, record := range records {
			for _, cgroup := range record.Cgroups {
				if _, err := os.Stat(cgroup); err == nil {
					w.T.Errorf("%s is left", cgroup)
				}
			}
		}
	})
}

func TestCommandsAreTheFirstVictims(t *testing.T) {
	own, err := os.ReadFile("/proc/self/oom_score_adj")
	if err != nil {
		t.Fatal(err)
	}
	forBackends(t, "bwrap docker", func(w backendWorld) {
		w.Exec(`cat /proc/self/oom_score_adj; for p in /proc/[0-9]*; do grep -qs ^reins-node $p/comm && grep -x 1000 $p/oom_score_adj; done; true`).Exited(0, "1000\n")
		w.Config("{}")
		w.Exec("cat /proc/self/oom_score_adj").Exited(0, "1000\n")
		if host, _ := os.ReadFile("/proc/" + strconv.Itoa(w.State().Host.Pid) + "/oom_score_adj"); string(host) != string(own) {
			w.T.Errorf("the host has the score %s", host)
		}
	})
}

func TestGitWorksAndItsHooksAreReadOnly(t *testing.T) {
	harness.Need(t, "git")
	forBackends(t, "bwrap docker", func(w backendWorld) {
		w.set("", "")
		w.Up() // with the variables that name the engine
		project, linked := filepath.Join(w.UserHome, "project"), filepath.Join(w.UserHome, "linked")
		git := func(args ...string) string {
			w.T.Helper()
			cmd := exec.Command("git", append([]string{"-C", project}, args...)...)
			cmd.Env = w.Env
			out, err := cmd.Output()
			w.Must(err)
			return strings.TrimSpace(string(out))
		}
		in := func(dir, command string) harness.Exit {
			w.Prepare = func(cmd *exec.Cmd) { cmd.Dir = dir }
			defer func() { w.Prepare = nil }()
			return w.Try(nil, "exec", "--sandbox", "--", command)
		}
		w.Must(os.MkdirAll(filepath.Join(project, "src"), 0o755))
		w.Must(os.WriteFile(filepath.Join(w.UserHome, ".gitconfig"), []byte("[user]\nname = Tester\nemail = tester@example.com\n"), 0o644))
		git("init", "-q", "--template=")
		git("commit", "--allow-empty", "-m", "first")
		git("worktree", "add", "-b", "side", linked)

		const commit = "echo x >f && git add f && git commit -qm inside && git worktree prune && pwd"
		for dir, want := range map[string]string{filepath.Join(project, "src"): "/workspace/src\n", linked: "/workspace\n"} {
			if got := in(dir, commit); got.Code != 0 || got.Stdout != want {
				w.T.Errorf("a commit in %s: %+v", dir, got)
			}
			for _, change := range []string{"git config a.b c", `touch "$(git rev-parse --git-path hooks)/new"`, "mv /workspace/.git /workspace/old"} {
				if got := in(dir, change); got.Code != 1 && got.Code != 4 {
					w.T.Errorf("%s in %s: %+v", change, dir, got)
				}
			}
		}
		if got := git("log", "--format=%an %s", "--no-walk", "HEAD", "side"); got != "Tester inside\nTester inside" {
			w.T.Errorf("the log has %q", got)
		}
		// Git replaces the file.
		git("config", "from.host", "yes")
		if got := in(project, "git config from.host && ! git config a.b c"); got.Code != 0 || got.Stdout != "yes\n" {
			w.T.Errorf("after a change outside: %+v", got)
		}

		// A folder can't claim a repository that doesn't name it.
		claimant := filepath.Join(w.UserHome, "claimant")
		w.Must(os.Mkdir(claimant, 0o755))
		w.Must(os.WriteFile(filepath.Join(claimant, ".git"), []byte("gitdir: "+project+"/.git/worktrees/linked\n"), 0o644))
		if got := in(claimant, "test ! -e "+project); got.Code != 0 {
			w.T.Errorf("it sees the repository: %+v", got)
		}
		for _, name := range []string{".ssh", ".aws/sso", ".gnupg", ".config/app", ".local", ".other"} {
			w.Must(os.MkdirAll(filepath.Join(w.UserHome, name), 0o700))
			if got := in(filepath.Join(w.UserHome, name), "true"); !strings.Contains(got.Stderr, "keys or settings") {
				w.T.Errorf("in %s: %+v", name, got)
			}
		}
	})
}
