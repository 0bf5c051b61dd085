package auditentry

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/redact"
)

const (
	refusalBurst   = 100
	refusalEvery   = 10 * time.Second
	maxRefusalText = 300
)

// Refusals bounds the entries that strangers can cause, in number and in size.
type Refusals struct {
	write   func(*pb.AuditEntry)
	limiter *rate.Limiter

	mu sync.Mutex
	// held is the latest refusal that came too fast. It is written later, and counts the others.
	held *pb.AuditEntry
}

// NewRefusals returns a bound that passes entries on to write.
func NewRefusals(write func(*pb.AuditEntry)) *Refusals {
	return &Refusals{write: write, limiter: rate.NewLimiter(rate.Every(refusalEvery), refusalBurst)}
}

// Note records that someone was refused access to target.
func (r *Refusals) Note(who *pb.Actor, target, why string) {
	short := func(text string) string { return Clip(redact.Text(Clip(text, 4*maxRefusalText)), maxRefusalText) }
	entry := &pb.AuditEntry{Kind: pb.AuditKind_AUDIT_KIND_ACCESS_REFUSED, Target: short(target), Detail: short(why), Actor: &pb.Actor{
		Id: short(who.GetId()), TokenId: short(who.GetTokenId()), LoginId: short(who.GetLoginId()),
		Channel: short(who.GetChannel()), SenderId: short(who.GetSenderId()), Address: short(who.GetAddress()),
	}}
	Stamp(entry)
	r.mu.Lock()
	switch {
	case r.held != nil:
		entry.Omitted, r.held = r.held.Omitted+1, entry
	case !r.limiter.Allow():
		r.held = entry
		time.AfterFunc(r.limiter.Reserve().Delay(), r.Flush)
	default:
		defer r.write(entry)
	}
	r.mu.Unlock()
}

// Flush writes the refusal that is being held back, if any.
func (r *Refusals) Flush() {
	r.mu.Lock()
	held := r.held
	r.held = nil
	r.mu.Unlock()
	if held != nil {
		r.write(held)
	}
}
