package syscalls

import (
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// refusedCalls reach other processes, new namespaces, or large parts of the kernel that builds don't need.
var refusedCalls = []uint32{
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD,
	unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT,
	unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_BY_HANDLE_AT,
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
	unix.SYS_IO_URING_SETUP, unix.SYS_SYSLOG,
}

// hiddenCalls keep their flags where a filter can't see them. Programs fall back to the older calls.
var hiddenCalls = []uint32{unix.SYS_CLONE3, unix.SYS_OPENAT2}

// largeAllocation is where fallocate, which could take a whole disk at once, counts as unsupported. Programs then write, which is watched.
const largeAllocation = 64 << 20

// argument is one of a system call.
type argument struct{ call, index uint32 }

// architectures has the calls that give a file its mode. A set-id file in the workspace would be one on the host.
var architectures = map[string]struct {
	audit uint32
	modes []argument
}{
	// open, creat, chmod and mknod, which only this one has
	"amd64": {unix.AUDIT_ARCH_X86_64, []argument{{2, 2}, {85, 1}, {90, 1}, {133, 1}}},
	"arm64": {audit: unix.AUDIT_ARCH_AARCH64},
}

// Filter returns the program for bubblewrap to load.
func Filter() ([]byte, error) {
	program, err := assemble()
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, program)
}

// Load puts the filter on this process and all that it starts. It must have no_new_privs.
func Load() error {
	program, err := assemble()
	if err != nil {
		return err
	}
	header := unix.SockFprog{Len: uint16(len(program)), Filter: (*unix.SockFilter)(unsafe.Pointer(&program[0]))}
	const everyThread = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, everyThread, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return errno
	}
	return nil
}

func assemble() ([]bpf.RawInstruction, error) {
	architecture, known := architectures[runtime.GOARCH]
	if !known {
		return nil, fmt.Errorf("there is no system call filter for %s", runtime.GOARCH)
	}
	// Offsets in struct seccomp_data, and the bit of the x32 calls.
	const number, arch, arguments, x32 = 0, 4, 16, 1 << 30
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	fail := func(errno unix.Errno) bpf.Instruction {
		return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	when := func(test bpf.JumpTest, value uint32, length uint8) bpf.Instruction {
		return bpf.JumpIf{Cond: test, Val: value, SkipFalse: length}
	}
	program := []bpf.Instruction{
		load(arch), when(bpf.JumpNotEqual, architecture.audit, 1), fail(unix.ENOSYS),
		load(number), when(bpf.JumpBitsSet, x32, 1), fail(unix.ENOSYS),
	}
	for _, call := range refusedCalls {
		program = append(program, when(bpf.JumpEqual, call, 1), fail(unix.EPERM))
	}
	for _, call := range hiddenCalls {
		program = append(program, when(bpf.JumpEqual, call, 1), fail(unix.ENOSYS))
	}
	refuse := func(a argument, test bpf.JumpTest, value uint32) {
		program = append(program, when(bpf.JumpEqual, a.call, 4), load(arguments+8*a.index), when(test, value, 1), fail(unix.EPERM), load(number))
	}
	refuse(argument{unix.SYS_CLONE, 0}, bpf.JumpBitsSet, unix.CLONE_NEWUSER)
	// These sockets pass a network namespace by.
	refuse(argument{unix.SYS_SOCKET, 0}, bpf.JumpEqual, unix.AF_VSOCK)
	modes := []argument{{unix.SYS_OPENAT, 3}, {unix.SYS_FCHMOD, 1}, {unix.SYS_FCHMODAT, 2}, {unix.SYS_FCHMODAT2, 2}, {unix.SYS_MKNODAT, 2}}
	// Shared checkouts need set-group-id folders, which is worth it unless the group is root's.
	setID := uint32(unix.S_ISUID)
	if os.Getegid() == 0 {
		setID |= unix.S_ISGID
	}
	for _, mode := range append(modes, architecture.modes...) {
		refuse(mode, bpf.JumpBitsSet, setID)
	}
	const allocateMode, lengthLow, lengthHigh = arguments + 8, arguments + 24, arguments + 28
	program = append(program, when(bpf.JumpEqual, unix.SYS_FALLOCATE, 7),
		load(allocateMode), when(bpf.JumpBitsNotSet, unix.FALLOC_FL_PUNCH_HOLE, 5),
		load(lengthHigh), when(bpf.JumpEqual, 0, 2), load(lengthLow), when(bpf.JumpGreaterOrEqual, largeAllocation, 1), fail(unix.EOPNOTSUPP))
	return bpf.Assemble(append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}))
}
