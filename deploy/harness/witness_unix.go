//go:build unix

package harness

import (
	"errors"
	"os"
	"syscall"
)

// Witness tells whether any process of a command is left, in whatever
// namespace: each inherits the writing end of a named pipe.
type Witness struct {
	world *World
	fd    int
	// Hold is the start of a command that the witness watches.
	Hold string
}

// NewWitness makes the named pipe in the workspace.
func (w *World) NewWitness() *Witness {
	w.T.Helper()
	dir, err := os.MkdirTemp(w.Workspace, "witness")
	w.Must(err)
	w.Must(os.Chmod(dir, 0o755))
	w.Must(errors.Join(syscall.Mkfifo(dir+"/pipe", 0o600), os.Chmod(dir+"/pipe", 0o666)))
	fd, err := syscall.Open(dir+"/pipe", syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	w.Must(err)
	w.T.Cleanup(func() { _ = syscall.Close(fd) })
	return &Witness{world: w, fd: fd, Hold: "exec 9>" + dir[len(w.Workspace)+1:] + "/pipe; "}
}

// Alive reports whether a process holds the pipe.
func (w *Witness) Alive() bool {
	_, err := syscall.Read(w.fd, make([]byte, 1))
	return errors.Is(err, syscall.EAGAIN)
}

// Gone fails the test if a process is left.
func (w *Witness) Gone() {
	w.world.T.Helper()
	if w.Alive() {
		w.world.T.Error("a process of the command is still running")
	}
}
