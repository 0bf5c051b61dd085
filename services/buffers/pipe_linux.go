package buffers

import "golang.org/x/sys/unix"

func growPipe(fd uintptr) {
	if size, err := unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0); err == nil && size < LargestPipe {
		_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, LargestPipe)
	}
}
