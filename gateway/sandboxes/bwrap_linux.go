package sandboxes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"crypto/rand"

	"github.com/reins/reins/services/cgroups"
	"github.com/reins/reins/services/sandbox"
	"github.com/reins/reins/services/sandbox/syscalls"
)

// systemPaths are seen read-only. Of /etc that is only what programs need, since a root gateway's sandbox could read any of it.
var systemPaths = strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store
	/etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/localtime /etc/os-release /etc/debian_version
	/etc/ssl/certs /etc/ssl/openssl.cnf /etc/ca-certificates /etc/pki/tls/certs /etc/pki/ca-trust /etc/crypto-policies
	/etc/terminfo /etc/fonts /etc/mime.types /etc/protocols /etc/services /etc/java* /etc/python3* /etc/perl`)

// systemFiles take the place of the host's.
var systemFiles = [][2]string{
	{"/etc/passwd", "sandbox:x:1000:1000::" + sandbox.UserHome + ":/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"},
	{"/etc/group", "sandbox:x:1000:\nnogroup:x:65534:\n"},
	{"/etc/hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n"},
}

func (b bwrap) linkDir() string { return filepath.Join(sandbox.Dir(b.home), "link") }

// listen opens the socket to which sandboxes link.
func (b bwrap) listen() (net.Listener, error) {
	if err := os.MkdirAll(b.linkDir(), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(b.linkDir())
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	// A socket's path may have only 107 bytes.
	path := fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), sandbox.Socket)
	_ = os.Remove(path)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

// fixedFile returns a file in memory that can't grow, and leads to nothing on the host.
func fixedFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("sandbox", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "sandbox")
	if _, err = file.WriteAt(content, 0); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_GROW)
	}
	return file, err
}

// openExactly fails if a link has got into a path since it was checked.
func openExactly(path string) (*os.File, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return os.NewFile(uintptr(fd), path), nil
}

// startApart gives a root gateway's sandbox the devices read-only, since it owns them and could change their modes.
func startApart(cmd *exec.Cmd) error {
	if os.Geteuid() != 0 {
		return cmd.Start()
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with its mounts
		err := unix.Unshare(unix.CLONE_NEWNS)
		if err == nil {
			err = unix.MountSetattr(unix.AT_FDCWD, "/dev", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
		}
		if err != nil {
			result <- fmt.Errorf("as root it needs a mount namespace and Linux 5.12, so run Reins as an ordinary user: %w", err)
			return
		}
		result <- cmd.Start()
	}()
	return <-result
}

func (b bwrap) start(_ context.Context, j jail, record *sandbox.Record) (instance, error) {
	p := &process{home: b.home}
	limited, err := confine("reins-sandbox-"+record.ID+"-"+rand.Text()[:8], cgroupLimits(j.limits), cgroups.Own)
	record.Cgroups, j.mounts = limited.dirs, slices.Concat(j.mounts, limited.views)
	if err == nil {
		err = b.launch(j, p, func(pid int) error {
			record.Began(pid)
			return errors.Join(record.Save(b.home), limited.admit(pid))
		})
	}
	p.record = *record
	return p, err
}

// launch starts bubblewrap in a session of its own. The host gets its credential only if started, which is told the first process, succeeds.
func (b bwrap) launch(j jail, p *process, started func(pid int) error) error {
	program := sandbox.SystemProgram("bwrap")
	if program == "" {
		return errors.New("bwrap is in no system folder on the gateway's PATH: install the package bubblewrap")
	}
	filter, err := syscalls.Filter()
	if err != nil {
		return err
	}
	credential, err := json.Marshal(j.credential)
	if err != nil {
		return err
	}
	info, infoEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer info.Close()
	blocked, unblock, err := os.Pipe()
	if err != nil {
		return errors.Join(err, infoEnd.Close())
	}
	defer unblock.Close()
	cmd := &exec.Cmd{Path: program, Dir: "/", Env: []string{"HOME=" + sandbox.UserHome}, ExtraFiles: []*os.File{infoEnd, blocked}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	release := func() {
		for _, file := range cmd.ExtraFiles {
			_ = file.Close()
		}
	}
	defer release()
	pass := func(file *os.File, failed error) string {
		cmd.ExtraFiles, err = append(cmd.ExtraFiles, file), errors.Join(err, failed)
		return fmt.Sprint(2 + len(cmd.ExtraFiles))
	}
	cmd.Args = j.arguments(pass, filter, b.linkDir())
	if err != nil {
		return err
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	if p.said, err = fixedFile(make([]byte, 16<<10)); err != nil {
		return err
	}
	cmd.Stderr = p.said
	if err := startApart(cmd); err != nil {
		return err
	}
	release()
	var first struct {
		Pid int `json:"child-pid"`
	}
	if json.NewDecoder(info).Decode(&first) != nil {
		_, _ = stdin.Close(), cmd.Wait()
		return p.lastWords()
	}
	go func() { _ = cmd.Wait() }() // It ends with the sandbox.
	if os.Geteuid() == 0 {
		// With /proc read-only, commands can only inherit their score.
		setOOMScore(strconv.Itoa(first.Pid), []byte("1000"))
	}
	if err := started(first.Pid); err != nil {
		return err
	}
	_, _ = stdin.Write(credential) // If it has died, said tells why.
	return nil
}

func setOOMScore(pid string, score []byte) {
	_ = os.WriteFile("/proc/"+pid+"/oom_score_adj", score, 0) // It is only a preference.
}

// linked gives a root gateway's own score back to the first process and the host, whose helpers have inherited the other by now.
func (p *process) linked() {
	own, err := os.ReadFile("/proc/self/oom_score_adj")
	if err != nil || os.Geteuid() != 0 {
		return
	}
	first := strconv.Itoa(p.record.Pid)
	setOOMScore(first, own)
	lists, _ := filepath.Glob("/proc/" + first + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if argv, _ := os.ReadFile("/proc/" + child + "/cmdline"); strings.HasPrefix(string(argv), sandbox.Program) {
				setOOMScore(child, own)
			}
		}
	}
}

// arguments are bubblewrap's. Pass returns the descriptor under which it gets a file.
func (j jail) arguments(pass func(*os.File, error) string, filter []byte, linkDir string) []string {
	args := strings.Fields(`bwrap --unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts --unshare-cgroup-try
		--uid 1000 --gid 1000 --hostname sandbox --cap-drop ALL --new-session --as-pid-1 --info-fd 3 --block-fd 4 --proc /proc --dev /dev`)
	if os.Geteuid() == 0 {
		// Root owns the kernel's switches there.
		args = append(args, "--remount-ro", "/proc")
	}
	for _, pattern := range systemPaths {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			args = append(args, "--ro-bind-try", path, path)
		}
	}
	for _, file := range systemFiles {
		args = append(args, "--ro-bind-data", pass(fixedFile([]byte(file[1]))), file[0])
	}
	for _, scratch := range j.scratches() {
		args = append(args, "--size", fmt.Sprint(scratch.size), "--tmpfs", scratch.path)
	}
	for _, mount := range j.mounts {
		args = append(args, map[bool]string{false: "--ro-bind-fd", true: "--bind-fd"}[mount.Writable], pass(openExactly(mount.Source)), mount.Target)
	}
	return append(args, "--symlink", "/tmp", "/var/tmp", "--ro-bind", j.program, sandbox.Program, "--ro-bind", linkDir, sandbox.LinkDir,
		"--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--seccomp", pass(fixedFile(filter)), "--", sandbox.Program, sandbox.Flag)
}
