package inputwait

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxWatched bounds the descriptors looked at in one call. A server may watch thousands.
const maxWatched = 64

// blockedIn judges a thread's syscall file: a number and its arguments, or "running".
func (p process) blockedIn(call string) bool {
	fields := strings.Fields(call)
	if len(fields) < 3 {
		return false
	}
	number, _ := strconv.Atoi(fields[0])
	first, _ := strconv.ParseUint(fields[1], 0, 64)
	second, _ := strconv.ParseUint(fields[2], 0, 64)
	var watched []int
	switch number {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_SPLICE:
		watched = []int{int(int32(first))}
	case unix.SYS_PSELECT6, sysSelect:
		watched = p.selected(int(uint16(first)), second)
	case unix.SYS_PPOLL, sysPoll:
		watched = p.polled(first, int(min(second, maxWatched)))
	case unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2, sysEpollWait:
		watched = p.epolled(int(int32(first)))
	}
	return slices.ContainsFunc(watched[:min(len(watched), maxWatched)], p.isInput)
}

// selected reads an fd_set. Its words are taken to be little-endian.
func (p process) selected(count int, set uint64) (fds []int) {
	for i, b := range p.memory(set, (count+7)/8) {
		for ; b != 0; b &= b - 1 {
			fds = append(fds, i*8+bits.TrailingZeros8(b))
		}
	}
	return fds
}

func (p process) polled(array uint64, count int) (fds []int) {
	for entry := range slices.Chunk(p.memory(array, count*8), 8) {
		if binary.NativeEndian.Uint16(entry[4:])&(unix.POLLIN|unix.EPOLLRDNORM) != 0 {
			fds = append(fds, int(int32(binary.NativeEndian.Uint32(entry))))
		}
	}
	return fds
}

// epolled reads lines such as "tfd: 0 events: 19 data: ...".
func (p process) epolled(epoll int) (fds []int) {
	info, _ := readFile(p.dir + "/fdinfo/" + strconv.Itoa(epoll))
	for line := range strings.Lines(info) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[0] == "tfd:" {
			fd, _ := strconv.Atoi(fields[1])
			if events, _ := strconv.ParseUint(fields[3], 16, 32); events&unix.EPOLLIN != 0 {
				fds = append(fds, fd)
			}
		}
	}
	slices.Sort(fds)
	return fds
}
