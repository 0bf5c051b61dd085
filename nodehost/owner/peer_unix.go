//go:build linux || darwin

package owner

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
)

var (
	errUnsupported error
	errCommand     = errors.New("a command that Reins runs can't answer requests")
	errUnknown     = errors.New("the node can't tell which process this is")
)

// admit refuses a peer of another user, and one that is part of a command. In doubt it refuses.
func admit(conn *net.UnixConn, dir home.Dir) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var uid, pid int
	var peerErr error
	switch err := raw.Control(func(fd uintptr) { uid, pid, peerErr = peerOf(int(fd)) }); {
	case err != nil || peerErr != nil:
		return fmt.Errorf("%w: %w", errUnknown, cmp.Or(err, peerErr))
	case uid != os.Geteuid():
		return errors.New("only the user who runs the node can answer its requests")
	}
	hosts := []daemon.Info{{Pid: os.Getpid(), Cgroup: daemon.Node.Info(dir).Cgroup}}
	if daemon.Host.Running(dir) {
		hosts = append(hosts, daemon.Host.Info(dir))
	}
	for _, host := range hosts {
		if marked(pid, host.Cgroup) {
			return errCommand
		} else if err := refuseDescendant(pid, host.Pid); err != nil {
			return err
		}
	}
	return nil
}

func refuseDescendant(pid, host int) error {
	for child := 0; pid != host; {
		parent, err := parentOf(pid)
		if err != nil {
			// An ancestor that still has its child has not ended: it is another user's, and hidden.
			if again, err := parentOf(child); child == 0 || err != nil || again != pid {
				return errUnknown
			}
			return nil
		} else if parent == 0 {
			return nil
		}
		child, pid = pid, parent
	}
	return errCommand
}
