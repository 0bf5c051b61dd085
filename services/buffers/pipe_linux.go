package buffers

import "golang.org/x/sys/unix"

func growPipe(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, LargestPipe) }
