package account

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func canSwitch() bool { return os.Geteuid() == 0 }

// Do calls work with the user's rights to files, and none of root's. Work must not start goroutines that touch files.
func (u *User) Do(work func() error) error {
	if u == nil {
		return work()
	}
	done := make(chan error, 1)
	go func() {
		// Never unlocked, so that the thread ends with this goroutine and serves nobody else.
		runtime.LockOSThread()
		groups := make([]int, len(u.Groups))
		for i, group := range u.Groups {
			groups[i] = int(group)
		}
		// Unlike the syscall package's, these change only this thread.
		err := errors.Join(unix.Setgroups(groups), unix.Setfsgid(int(u.GID)), unix.Setfsuid(int(u.UID)))
		// setfsuid reports no failure, so ask again.
		if now, _ := unix.SetfsuidRetUid(-1); err == nil && now != int(u.UID) {
			err = errors.New("the host may not act as " + u.Name)
		}
		if err == nil {
			err = work()
		}
		done <- err
	}()
	return <-done
}
