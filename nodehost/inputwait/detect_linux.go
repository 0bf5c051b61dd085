package inputwait

import (
	"errors"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/services/procstat"
)

const (
	getTermios = unix.TCGETS
	// maxThreads bounds the work for one process. A thread that reads input is rarely a late one.
	maxThreads = 64
)

func detect(pids []int, fd int) bool {
	in, err := identify(fd)
	if err != nil {
		return false
	}
	hidden := false
	for _, pid := range pids {
		waiting, err := process{"/proc/" + strconv.Itoa(pid), in}.waits()
		if waiting {
			return true
		}
		hidden = hidden || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) && exists(pid)
	}
	return hidden && asksForPassword(fd)
}

// exists finds a process also where /proc hides it.
func exists(pid int) bool { return pid > 0 && !errors.Is(unix.Kill(pid, 0), unix.ESRCH) }

// input identifies the command's end: a terminal by its device, a pipe by its inode.
type input struct {
	terminal          uint64
	filesystem, inode uint64
}

// ptsMajor is the major device number of every terminal's slave.
const ptsMajor = 136

func identify(fd int) (input, error) {
	in, err := describe(fd, "")
	if err != nil || in.terminal == 0 {
		return in, err
	}
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	return input{terminal: unix.Mkdev(ptsMajor, number)}, err
}

// describe asks only for what the kernel has cached, so a stalled network filesystem doesn't stall us.
func describe(dir int, path string) (input, error) {
	var stat unix.Statx_t
	err := unix.Statx(dir, path, unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &stat)
	if stat.Mode&unix.S_IFMT == unix.S_IFCHR {
		return input{terminal: unix.Mkdev(stat.Rdev_major, stat.Rdev_minor)}, err
	}
	return input{filesystem: unix.Mkdev(stat.Dev_major, stat.Dev_minor), inode: stat.Ino}, err
}

// process is a folder of /proc, and the input that it might wait for.
type process struct {
	dir   string
	input input
}

func (p process) waits() (bool, error) {
	threads, err := list(p.dir+"/task", maxThreads)
	for _, thread := range threads {
		call, err := readFile(p.dir + "/task/" + thread + "/syscall")
		if errors.Is(err, fs.ErrPermission) {
			return false, err
		}
		if p.blockedIn(call) {
			return true, nil
		}
	}
	return false, err
}

// isInput reports whether one of the process's descriptors is the input.
func (p process) isInput(fd int) bool {
	in, err := describe(unix.AT_FDCWD, p.dir+"/fd/"+strconv.Itoa(fd))
	if devTTY := unix.Mkdev(5, 0); in.terminal == devTTY {
		in.terminal = p.controllingTerminal()
	}
	return err == nil && in == p.input
}

func (p process) controllingTerminal() uint64 {
	text, _ := readFile(p.dir + "/stat")
	stat, _ := procstat.Parse(text)
	return uint64(stat.Terminal)
}
