package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/deploy/harness"
)

func TestASandboxCannotFillTheGatewaysDisk(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to mount a small filesystem")
	}
	t.Parallel()
	// The test's Docker engine sees no mount that is made after its start.
	for _, on := range [][2]string{{"bwrap", "tmpfs"}, {"bwrap", "ext4"}, {"podman", "tmpfs"}} {
		t.Run(on[0]+" on "+on[1], func(t *testing.T) {
			w := newBackendWorld(t, on[0])
			shrinkHome(w.World, on[1])
			w.set(`scope: "session"`, "")
			in := func(command string) harness.Reply { w.T.Helper(); return inSession(w.World, "wild", command) }
			bystander := w.Start("cat")
			neighbour := w.Send(w.Token("main"), args{"tool": "exec", "sessionKey": "wild", "args": args{"command": "until test -e done; do sleep 0.2; done; echo spared", "background": true}})
			neighbour.Running()

			// It is bounded, and slow enough for a host that gets little time.
			const fill = `perl -e 'open F, ">", shift; for (1..300) { syswrite F, "x" x 2**20; select undef, undef, undef, .03 }' `
			for _, file := range []string{"/workspace/fill", "~/fill"} {
				in(fill+file).Ended("failed", "signal").Warned("filling the disk")
				w.Exec("dd if=/dev/zero of=built bs=1M count=8 2>/dev/null && sleep 0.2 && echo other").Exited(0, "other\n")
				in("rm "+file).Exited(0, "")
			}
			allocate := func(mode, size int) harness.Reply {
				return in(fmt.Sprintf(`LC_ALL=C perl -e 'open F, ">taken"; print syscall(%d, fileno F, %d, 0, %d) ? $!+0 : "ok"'`, unix.SYS_FALLOCATE, mode, size))
			}
			refused := fmt.Sprint(int(unix.EOPNOTSUPP))
			allocate(0, 200<<20).Exited(0, refused)
			allocate(0, 1<<32).Exited(0, refused)
			allocate(0, 1<<20).Exited(0, "ok")
			allocate(unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 200<<20).Exited(0, "ok")

			in("touch done").Exited(0, "")
			w.Await("the neighbour's end", func() bool {
				log := w.Send(w.Token("main"), args{"tool": "process", "sessionKey": "wild", "args": args{"action": "log", "sessionId": neighbour.Running()}})
				return strings.Contains(log.OK().Output, "spared")
			})
			w.Process("write", bystander, args{"data": "alive\n"}).OK()
			w.See(bystander, "alive")
		})
	}
}

// shrinkHome puts the state of a stack that has not started on a filesystem of its own, which is low from the start.
func shrinkHome(w *harness.World, kind string) {
	run := func(program string, args ...string) {
		if said, err := exec.Command(harness.Need(w.T, program), args...).CombinedOutput(); err != nil {
			w.T.Skipf("needs to mount %s: %s", kind, said)
		}
	}
	if kind == "tmpfs" {
		run("mount", "-n", "-t", kind, "-o", "size=256m", kind, w.Home)
	} else {
		image := filepath.Join(w.Dir, "disk")
		run("mkfs."+kind, "-q", image, "256M")
		run("mount", "-n", "-o", "loop", image, w.Home)
	}
	w.T.Cleanup(func() {
		w.CLI("down")
		w.Must(unix.Unmount(w.Home, unix.MNT_DETACH))
	})
	w.Must(os.Chmod(w.Home, 0o700))
	w.Must(os.Mkdir(w.Workspace, 0o700))
	w.UseSQLite()
}
