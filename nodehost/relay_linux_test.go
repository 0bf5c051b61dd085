package nodehost

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Podman can leave a dead gateway's relay open, and the host then ignored the next gateway's for half a minute.
func TestANewRelayEndsTheOneBefore(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	address := &net.UnixAddr{Net: "unix", Name: "@" + filepath.Dir(t.TempDir())}
	dial, err := awaitRelays(address)
	must(err)
	next := func() net.Conn {
		in, out, err := os.Pipe()
		must(err)
		relay, err := net.DialUnix("unix", nil, address)
		must(err)
		t.Cleanup(func() { must(errors.Join(in.Close(), out.Close(), relay.Close())) })
		_, _, err = relay.WriteMsgUnix([]byte{0}, unix.UnixRights(int(in.Fd()), int(out.Fd())), nil)
		must(err)
		conn, err := dial(t.Context())
		must(err)
		return conn
	}
	stale := next()
	must(stale.SetReadDeadline(time.Now().Add(time.Minute)))
	fresh := next()
	defer fresh.Close()
	if _, err := stale.Read(make([]byte, 1)); !errors.Is(err, os.ErrClosed) {
		t.Errorf("reading the older relay: %v", err)
	}
	_, err = fresh.Write([]byte{1})
	must(err)
}
