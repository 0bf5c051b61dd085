// Package seats shares a service's connections and open calls among its callers, so that none can use up what the
// others need. It knows a caller only as a name, which a door gives it after checking a credential.
package seats

import (
	"container/list"
	"net"
	"sync"
)

const (
	// PerCaller bounds one caller's connections, and its open calls.
	PerCaller = 8192
	// forStrangers bounds the connections that have shown no credential, all together.
	forStrangers = 4096
	stranger     = ""
)

// Hall holds a process's connections. It never turns a new one away, as that may be anybody's:
// to make room it closes the one that has been quiet longest, of the caller who has most.
type Hall struct {
	capacity int

	mu    sync.Mutex
	taken int
	// callers has the seats of each, the most recently used last.
	callers map[string]*list.List
}

// NewHall returns a hall that leaves a quarter of the process's descriptors for its own work.
func NewHall() *Hall { return &Hall{capacity: descriptors() / 4 * 3, callers: map[string]*list.List{}} }

// Listen seats the connections of a listener, at first as strangers.
func (h *Hall) Listen(listener net.Listener) net.Listener { return entrance{listener, h} }

type entrance struct {
	net.Listener
	hall *Hall
}

func (e entrance) Accept() (net.Conn, error) {
	conn, err := e.Listener.Accept()
	if err != nil {
		return nil, err
	}
	s := &seat{Conn: conn, hall: e.hall}
	s.claim(stranger)
	return s, nil
}

// Claim says that a caller has just used a connection. It does nothing for one that is in no hall.
func Claim(conn net.Conn, caller string) {
	if secured, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secured.NetConn()
	}
	if s, ok := conn.(*seat); ok {
		s.claim(caller)
	}
}

// seat is a connection. Its other fields are under the hall's lock.
type seat struct {
	net.Conn
	hall   *Hall
	caller string
	place  *list.Element
	closed bool
}

func (s *seat) claim(caller string) {
	if ousted := s.hall.move(s, caller); ousted != nil {
		_ = ousted.Conn.Close()
	}
}

func (s *seat) Close() error {
	s.hall.mu.Lock()
	s.closed = true
	s.hall.vacate(s)
	s.hall.mu.Unlock()
	return s.Conn.Close()
}

// CloseWrite lets an HTTP client read a refusal while it is still sending.
func (s *seat) CloseWrite() error {
	if half, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

// move returns the seat that had to be given up, if any.
func (h *Hall) move(s *seat, caller string) *seat {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.closed {
		return nil
	} else if s.place != nil && s.caller == caller {
		h.callers[caller].MoveToBack(s.place)
		return nil
	}
	h.vacate(s)
	if h.callers[caller] == nil {
		h.callers[caller] = list.New()
	}
	crowd := h.callers[caller]
	s.caller, s.place = caller, crowd.PushBack(s)
	if h.taken++; h.taken > h.capacity {
		for _, other := range h.callers {
			if other.Len() > crowd.Len() {
				crowd = other
			}
		}
	} else if crowd.Len() <= forStrangers || caller != stranger && crowd.Len() <= PerCaller {
		return nil
	}
	ousted := crowd.Front().Value.(*seat)
	ousted.closed = true
	h.vacate(ousted)
	return ousted
}

func (h *Hall) vacate(s *seat) {
	if s.place == nil {
		return
	}
	own := h.callers[s.caller]
	if own.Remove(s.place); own.Len() == 0 {
		delete(h.callers, s.caller)
	}
	s.place = nil
	h.taken--
}

// Calls counts each caller's open calls. The zero value is ready.
type Calls struct {
	mu   sync.Mutex
	open map[string]int
}

// Begin counts a call until End, unless the caller has the most already.
func (c *Calls) Begin(caller string, most int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open[caller] >= most {
		return false
	} else if c.open == nil {
		c.open = map[string]int{}
	}
	c.open[caller]++
	return true
}

// End ends a call that began.
func (c *Calls) End(caller string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open[caller]--; c.open[caller] == 0 {
		delete(c.open, caller)
	}
}
