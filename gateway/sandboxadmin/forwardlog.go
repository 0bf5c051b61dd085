package sandboxadmin

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/reins/reins/gateway/audit"
	pb "github.com/reins/reins/proto/reins/v1"
)

// forwardSpan is how long one entry stands for an operator's connections to a port, since a page makes many.
const forwardSpan = 10 * time.Minute

type forwardKey struct {
	actor, login, sandbox string
	port                  uint32
}

// forwardLog has when each forward was last written to the audit log.
type forwardLog struct {
	mu      sync.Mutex
	written map[forwardKey]time.Time
}

func (f *forwardLog) note(log *audit.Log, by *pb.Actor, open *pb.TunnelOpen) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.written, func(_ forwardKey, at time.Time) bool { return time.Since(at) > forwardSpan })
	key := forwardKey{by.Id, by.LoginId, open.Id, open.Port}
	if _, recent := f.written[key]; recent {
		return nil
	} else if err := log.Write(&pb.AuditEntry{Kind: pb.AuditKind_AUDIT_KIND_SANDBOX_FORWARDED, Actor: by, Target: open.Id, Detail: fmt.Sprint("port ", open.Port)}); err != nil {
		return err
	} else if f.written == nil {
		f.written = map[forwardKey]time.Time{}
	}
	f.written[key] = time.Now()
	return nil
}
