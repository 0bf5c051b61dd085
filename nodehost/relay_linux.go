package nodehost

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/services/sandbox"
)

// A container's host has no way out, so the gateway comes to it: through the engine, it starts a
// relay, which hands its stdin and stdout to the host. A command that plays the relay gains nothing,
// since the link is TLS.
var relayAddress = &net.UnixAddr{Net: "unix", Name: "@reins-relay"}

// relay lends its stdin and stdout to the host, and ends when that has done with them.
func relay() error {
	conn, err := net.DialUnix("unix", nil, relayAddress)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, _, err := conn.WriteMsgUnix([]byte{0}, unix.UnixRights(0, 1), nil); err != nil {
		return err
	}
	_, _ = conn.Read(make([]byte, 1)) // The host never writes.
	return nil
}

// awaitRelays returns a dialer that waits for the next relay. That ends the one before, which the
// gateway has given up: an engine does not always close the stdin of a call whose client has gone.
func awaitRelays(address *net.UnixAddr) (func(context.Context) (net.Conn, error), error) {
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, err
	}
	relays := make(chan net.Conn)
	var newest atomic.Pointer[sandbox.Pipes]
	offer := func(pipes *sandbox.Pipes) {
		if older := newest.Swap(pipes); older != nil {
			_ = older.Close()
		}
		relays <- pipes
	}
	go func() { // ends with the process
		for {
			if conn, err := listener.AcceptUnix(); err != nil {
				time.Sleep(100 * time.Millisecond) // out of descriptors
			} else {
				go receiveRelay(conn, offer)
			}
		}
	}()
	return func(ctx context.Context) (net.Conn, error) {
		select {
		case conn := <-relays:
			return conn, nil
		case <-ctx.Done():
			return nil, errors.New("the gateway has started no relay")
		}
	}, nil
}

func receiveRelay(conn *net.UnixConn, offer func(*sandbox.Pipes)) {
	control := make([]byte, unix.CmsgSpace(2*4))
	_, size, _, _, _ := conn.ReadMsgUnix(make([]byte, 1), control)
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	var ends []*os.File
	for _, fd := range fds {
		_ = unix.SetNonblock(fd, true) // so that closing it ends a read
		ends = append(ends, os.NewFile(uintptr(fd), fmt.Sprint("relay ", len(ends))))
	}
	if len(ends) == 2 {
		offer(&sandbox.Pipes{In: ends[0], Out: ends[1], Closed: func() { _ = conn.Close() }})
		return
	}
	for _, end := range ends {
		_ = end.Close()
	}
	_ = conn.Close()
}
