package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/reins/reins/deploy/conformance"
	"github.com/reins/reins/deploy/harness"
	pb "github.com/reins/reins/proto/reins/v1"
)

const nobody = 65534

func needRoot(t *testing.T, why string) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root to " + why)
	}
}

func TestHostWithoutCgroupConforms(t *testing.T) {
	w := newWorld(t)
	w.Env = append(w.Env, "REINS_CGROUP=0")
	if w.Up(); w.State().Host.Containment != "subreaper" {
		t.Fatalf("containment is %+v", w.State().Host)
	}
	conformance.Run(t, conformance.Host{World: w, Kind: "gateway", Sessions: true})
}

func TestHostOfAnOrdinaryUserConforms(t *testing.T) {
	needRoot(t, "become another user")
	w := newWorld(t)
	w.Must(filepath.WalkDir(w.Dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, nobody, nobody) }))
	w.Env = append(w.Env, "PATH=/usr/bin:/bin")
	w.Prepare = func(cmd *exec.Cmd) {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	w.Exec("id -u").Exited(0, fmt.Sprintln(nobody))
	w.Must(os.Mkdir(w.Path("private"), 0o700))
	w.Exec("true", args{"workdir": "private"}).Refused(400, "private", "permission denied")
	conformance.Run(t, conformance.Host{World: w, Kind: "gateway", Sessions: true})
}

func TestHostAsPID1LeavesNoZombies(t *testing.T) {
	needRoot(t, "make a PID namespace")
	unshare := harness.Need(t, "unshare")
	w := newWorld(t)
	w.Up()
	w.Signal(w.State().Host.Pid, syscall.SIGTERM)
	w.Await("the host to stop", func() bool { return w.State().Host.Pid == 0 })
	host := exec.Command(unshare, "--pid", "--fork", "--kill-child=SIGTERM", "--mount-proc", filepath.Join(w.Bin, "reins-node"), "--local")
	host.Env = w.Env
	w.Must(host.Start())
	// Its pid means nothing out here, so `reins down` must not be the one to stop it.
	defer func() {
		_, _ = host.Process.Kill(), host.Wait()
		w.Await("the host to stop", func() bool { return w.State().Host.Pid == 0 })
	}()
	w.Await("the host to connect", func() bool { return w.State().Host.Ready })
	w.Exec("cat /proc/1/comm; for i in 1 2 3; do (true &); done; (sleep 600 &)").Exited(0, "reins-node\n")
	w.Await("the zombies to be reaped", func() bool {
		return w.Exec("cat /proc/[0-9]*/status 2>/dev/null | grep -c '^State:.Z'").Aggregated == "0\n"
	})
}

func TestFullDiskLosesOnlyTheMiddle(t *testing.T) {
	needRoot(t, "mount a small file system")
	w := newWorld(t)
	dir := filepath.Join(w.Home, "data", "host", "output")
	w.Must(os.MkdirAll(dir, 0o700))
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=256k"); err != nil {
		t.Skipf("needs to mount a tmpfs: %v", err)
	}
	defer func() { w.Must(syscall.Unmount(dir, syscall.MNT_DETACH)) }()
	// The second run finds no room at all.
	for range 2 {
		run := w.Exec("seq 1 300000").Ended("completed", "exit")
		for want, page := range map[string]args{"1\n": {"offset": 0, "limit": 1}, "300000\n": {"limit": 1}} {
			reply := w.Process("log", run.RunID, page)
			reply.Check(reply.Output == want && reply.TotalLines == 300000, want)
		}
	}
}

func TestTerminalsLeaveNothingOpen(t *testing.T) {
	w := newWorld(t)
	gateway, host := w.GRPC(), w.State().Host.Pid
	// Other descriptors belong to pools, which come and go.
	open := func() (count int) {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", host))
		for _, link := range links {
			if target, _ := os.Readlink(link); strings.HasPrefix(target, "/dev/pt") || strings.Contains(target, "pidfd") {
				count++
			}
		}
		return count
	}
	w.Exec("true").OK()
	before := open()
	var group errgroup.Group
	group.SetLimit(4)
	for range 500 {
		group.Go(func() error {
			_, err := gateway.Run(t.Context(), &pb.ExecRequest{Command: "echo hi", Pty: true})
			return err
		})
	}
	w.Must(group.Wait())
	w.Await("the descriptors to close", func() bool { return open() <= before })
}

func TestRunAsSeparatesTheUsers(t *testing.T) {
	needRoot(t, "become another user")
	for _, cgroup := range []string{"1", "0"} {
		t.Run("REINS_CGROUP="+cgroup, func(t *testing.T) {
			w := newWorld(t)
			w.Env = append(w.Env, "REINS_CGROUP="+cgroup, "PATH=/usr/bin:/bin")
			w.Config(`{tools: {exec: {runAs: "nobody"}}}`)
			w.Exec("true").Refused(400, "runAs", "workspace")

			w.Workspace = filepath.Join(w.Dir, "shared")
			w.Must(errors.Join(os.Chmod(w.Dir, 0o755), os.Mkdir(w.Workspace, 0o755), os.Chown(w.Workspace, nobody, nobody)))
			w.Config(fmt.Sprintf(`{agents: {defaults: {workspace: %q}}, tools: {exec: {runAs: "nobody", applyPatch: {workspaceOnly: false}}}}`, w.Workspace))
			w.Exec("id -u; id -G; echo $USER >/dev/stderr; ls "+w.Home+" 2>/dev/null").Exited(2, "65534\n65534\nnobody\n")
			w.Exec("echo ok >/dev/stdout # "+strings.Repeat("x", 200_000), args{"pty": true}).Exited(0, "ok\n")
			w.Patch(nil, "*** Add File: "+filepath.Join(w.Home, "planted"), "+x").Refused(409, "permission denied")
			w.Patch(nil, "*** Add File: own.txt", "+x").OK()
			w.Exec("stat -c %u own.txt").Exited(0, "65534\n")

			w.Config(`{tools: {exec: {runAs: "no-such-user"}}}`)
			w.Exec("true").Refused(403, "no-such-user")
		})
	}
}
