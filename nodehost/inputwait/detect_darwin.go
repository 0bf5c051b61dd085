package inputwait

import "golang.org/x/sys/unix"

const getTermios = unix.TIOCGETA

func detect(_ []int, fd int) bool { return asksForPassword(fd) }
