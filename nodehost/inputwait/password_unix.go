//go:build unix

package inputwait

import "golang.org/x/sys/unix"

func asksForPassword(master int) bool {
	settings, err := unix.IoctlGetTermios(master, getTermios)
	return err == nil && settings.Lflag&(unix.ICANON|unix.ECHO) == unix.ICANON
}
