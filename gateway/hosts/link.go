package hosts

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

var errBroken = errors.New("the link broke")

// Link is one control stream of a host.
type Link struct {
	Host        *Host
	Incarnation string
	Epoch       uint64
	Containment string

	ctx    context.Context
	cancel context.CancelCauseFunc
	outbox *rpc.Outbox[pb.LinkResponse]
	// silence cuts the link when nothing has come for too long.
	silence *time.Timer

	// owed lists the runs that the host named in its hello, and has not finished yet. Only the receiver uses it.
	owed map[string]bool

	mu      sync.Mutex
	lastID  uint64
	replies map[uint64]chan *pb.Reply
	lanes   map[uint64]chan *laneStream
}

// Send queues a message. Should the link break, it is lost.
func (l *Link) Send(message *pb.LinkResponse) { l.outbox.Post(message) }

// SendSoon is Send for a message that can wait a moment for the next one.
func (l *Link) SendSoon(message *pb.LinkResponse) { l.outbox.PostSoon(message) }

// Owes reports whether the host named a run in its hello, and with settle strikes it off. It is for the observer's methods.
func (l *Link) Owes(id string, settle bool) bool {
	owed := l.owed[id]
	if settle {
		delete(l.owed, id)
	}
	return owed
}

func (l *Link) call(ctx context.Context, call *pb.Call) (*pb.Reply, error) {
	reply, id, err := l.exchange(ctx, l.replies, func(id uint64) *pb.LinkResponse {
		numbered := &pb.Call{Id: id, RunId: call.RunId, Operation: call.Operation}
		return &pb.LinkResponse{Message: &pb.LinkResponse_Call{Call: numbered}}
	})
	if err != nil {
		l.Send(&pb.LinkResponse{Message: &pb.LinkResponse_CancelCall{CancelCall: id}})
	}
	return reply, err
}

// exchange sends a numbered message, and waits for deliver to be called with that number.
func (l *Link) exchange[T any](ctx context.Context, waiting map[uint64]chan *T, message func(id uint64) *pb.LinkResponse) (*T, uint64, error) {
	answer := make(chan *T, 1)
	l.mu.Lock()
	l.lastID++
	id := l.lastID
	waiting[id] = answer
	l.mu.Unlock()
	l.Send(message(id))
	var err error
	select {
	case value := <-answer:
		return value, id, nil
	case <-l.ctx.Done():
		err = errBroken
	case <-ctx.Done():
		err = status.FromContextError(ctx.Err()).Err()
	}
	if !l.deliver(waiting, id, nil) {
		// The answer came at the same moment.
		return <-answer, id, nil
	}
	return nil, id, err
}

// deliver reports whether anyone was still waiting.
func (l *Link) deliver[T any](waiting map[uint64]chan *T, id uint64, value *T) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	answer := waiting[id]
	if answer != nil {
		delete(waiting, id)
		answer <- value
	}
	return answer != nil
}
