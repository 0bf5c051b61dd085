package seats

import (
	"container/list"
	"net"
	"slices"
	"testing"
)

type fakeConn struct {
	net.Conn
	closed bool
}

func (c *fakeConn) Close() error {
	c.closed = true
	return nil
}

type fakeListener struct{ net.Listener }

func (fakeListener) Accept() (net.Conn, error) { return &fakeConn{}, nil }

func enter(h *Hall, caller string, count int) (conns []net.Conn) {
	for range count {
		conn, _ := h.Listen(fakeListener{}).Accept()
		Claim(conn, caller)
		conns = append(conns, conn)
	}
	return conns
}

func closed(conns []net.Conn) (indexes []int) {
	for i, conn := range conns {
		if conn.(*seat).Conn.(*fakeConn).closed {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func TestWhoeverHasMostMakesRoom(t *testing.T) {
	h := &Hall{capacity: 10, callers: map[string]*list.List{}}
	modest, greedy := enter(h, "modest", 2), enter(h, "greedy", 8)
	Claim(greedy[0], "greedy")
	strangers := enter(h, stranger, 6)
	if closed(modest) != nil || !slices.Equal(closed(greedy), []int{1, 2, 3, 4}) || !slices.Equal(closed(strangers), []int{0, 1}) {
		t.Errorf("closed were %v, %v and %v", closed(modest), closed(greedy), closed(strangers))
	}
	for _, conn := range slices.Concat(modest, greedy, strangers) {
		_ = conn.Close()
		Claim(conn, "late")
	}
	if h.taken != 0 || len(h.callers) != 0 {
		t.Errorf("%d seats are left, of %v", h.taken, h.callers)
	}
}

func TestSharesAreBoundedInALargeHall(t *testing.T) {
	h := &Hall{capacity: 1 << 20, callers: map[string]*list.List{}}
	known, strangers := enter(h, "known", PerCaller+1), enter(h, stranger, forStrangers+1)
	if !slices.Equal(closed(known), []int{0}) || !slices.Equal(closed(strangers), []int{0}) {
		t.Errorf("closed were %v and %v", closed(known), closed(strangers))
	}
}
