package proctree

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// The host and its helpers are one binary, so this protocol needs no versions.
// The host sends frames: a length, a body, and descriptors. It gets reports.

var wireOrder = binary.NativeEndian

// socketPair returns the host's end, on Go's poller, and a blocking one for a helper.
func socketPair() (*os.File, int, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, -1, err
	}
	if err := unix.SetNonblock(fds[0], true); err != nil {
		closeFD(fds[0])
		closeFD(fds[1])
		return nil, -1, err
	}
	return os.NewFile(uintptr(fds[0]), "helper"), fds[1], nil
}

func sendFrame(conn *os.File, body []byte, fds ...int) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	frame := append(wireOrder.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body))), body...)
	var n int
	closed := raw.Write(func(socket uintptr) bool {
		n, err = unix.SendmsgN(int(socket), frame, unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL)
		return !errors.Is(err, unix.EAGAIN)
	})
	if err = cmp.Or(closed, err); err == nil && n < len(frame) {
		_, err = conn.Write(frame[n:])
	}
	return err
}

// hangUp ends the host's writing. It fails only if the helper is dead already.
func hangUp(conn *os.File) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(socket uintptr) { _ = unix.Shutdown(int(socket), unix.SHUT_WR) })
	}
}

// receiveFrame reads from the helper's socket. The caller closes fds, of which
// there are fewer than were sent if this process has no room for more.
func receiveFrame() (body []byte, fds []int, err error) {
	var head [4]byte
	if fds, err = receive(head[:], unix.CmsgSpace(3*4)); err != nil {
		return nil, nil, err
	}
	body = make([]byte, wireOrder.Uint32(head[:]))
	_, err = receive(body, 0)
	return body, fds, err
}

// receive fills buf, with room for that many bytes of descriptors.
func receive(buf []byte, room int) (fds []int, err error) {
	control := make([]byte, room)
	for len(buf) > 0 {
		n, controlLen, _, _, err := unix.Recvmsg(helperSocket, buf, control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, err
		case n == 0:
			return nil, io.EOF
		}
		if messages, _ := unix.ParseSocketControlMessage(control[:controlLen]); len(messages) > 0 {
			fds, _ = unix.ParseUnixRights(&messages[0])
		}
		buf = buf[n:]
	}
	return fds, nil
}

// encodeSpec writes the terminal flag, the ids, the number of arguments, and all the
// strings with NUL between them.
func encodeSpec(spec Spec) []byte {
	body := make([]byte, 1, 4096)
	if spec.Terminal {
		body[0] = 1
	}
	body = wireOrder.AppendUint32(body, uint32(len(spec.IDs)))
	for _, id := range spec.IDs {
		body = wireOrder.AppendUint32(body, id)
	}
	body = append(wireOrder.AppendUint32(body, uint32(len(spec.Args))), spec.Path...)
	for _, list := range [][]string{{spec.Dir}, spec.Args, spec.Env} {
		for _, s := range list {
			body = append(append(body, 0), s...)
		}
	}
	return body
}

func decodeSpec(body []byte) Spec {
	terminal, ids, rest := body[0] == 1, make([]uint32, wireOrder.Uint32(body[1:])), body[5:]
	for i := range ids {
		ids[i], rest = wireOrder.Uint32(rest), rest[4:]
	}
	args, words := wireOrder.Uint32(rest), strings.Split(string(rest[4:]), "\x00")
	return Spec{Terminal: terminal, IDs: ids, Path: words[0], Dir: words[1], Args: words[2 : 2+args], Env: words[2+args:]}
}

type reportKind uint32

const (
	reportStarted reportKind = iota + 1 // the value is a pid
	reportFailed                        // the value is an errno
	reportExited                        // the value is a wait status; reportGone will follow
	reportGone                          // the same wait status, and nothing is left
)

type report struct {
	kind  reportKind
	value uint32
}

// spawnReport tells the outcome of a spawn.
func spawnReport(pid int, err error) report {
	if err == nil {
		return report{reportStarted, uint32(pid)}
	}
	errno := unix.EIO
	errors.As(err, &errno)
	return report{reportFailed, uint32(errno)}
}

// send ignores failure: a helper learns of the host's death by the hang-up.
func (r report) send(socket int) {
	var buf [8]byte
	wireOrder.PutUint32(buf[:], uint32(r.kind))
	wireOrder.PutUint32(buf[4:], r.value)
	_ = unix.Send(socket, buf[:], unix.MSG_NOSIGNAL)
}

func receiveReport(conn *os.File) (report, error) {
	var buf [8]byte
	_, err := io.ReadFull(conn, buf[:])
	return report{reportKind(wireOrder.Uint32(buf[:])), wireOrder.Uint32(buf[4:])}, err
}
