package registry

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/hosts"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/output"
)

// maxOnControl is the largest read that shares the control stream.
const maxOnControl = 256 << 10

// storePatience is less than a reader waits for a host.
const storePatience = 2 * time.Second

func (r *Run) hasWholeCapture() bool { return output.Whole(r.capture) }

// HasWholeCapture reports whether the gateway holds all of the run's output.
func (r *Run) HasWholeCapture() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hasWholeCapture()
}

// Read answers a query from the host, or from the stored capture when that has
// it all or is all there is. The record that comes with it has an outcome only
// if the excerpt is of the complete output. Lane may be nil.
func (r *Run) Read(ctx context.Context, query *pb.OutputQuery, lane *hosts.Lane) (*pb.Excerpt, *pb.RunRecord, error) {
	r.mu.Lock()
	record, whole := r.record, r.hasWholeCapture()
	r.mu.Unlock()
	finished := record.Outcome != nil
	if whole || finished && !query.Lossless && r.Host.Link() == nil {
		return r.ReadCapture(ctx, query)
	}
	call := &pb.Call{RunId: r.ID, Operation: &pb.Call_Read{Read: query}}
	var reply *pb.Reply
	var err error
	if lane == nil && query.HeadBytes+query.TailBytes > maxOnControl {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		lane = r.Host.NewLane(ctx)
	}
	if lane != nil {
		reply, err = lane.Call(call)
	} else {
		reply, err = r.Host.Call(ctx, call)
	}
	excerpt := reply.GetExcerpt()
	if code := status.Code(err); err != nil && (ctx.Err() != nil || code != codes.NotFound && code != codes.Unavailable) {
		return nil, nil, err
	} else if excerpt != nil && !excerpt.Complete {
		// It may have started while this waited.
		if now := r.Record(); now.Outcome == nil {
			record = now
		}
		return excerpt, record, nil
	}
	// The host has finished with the run or is gone, so its end is stored in a moment.
	if excerpt != nil && !query.Lossless {
		select {
		case <-r.done:
		case <-ctx.Done():
		case <-time.After(storePatience):
			// The database is down, which need not hide the output.
			return excerpt, record, nil
		}
	}
	if err := r.AwaitEnd(ctx); err != nil {
		return nil, nil, err
	}
	if record = r.Record(); excerpt == nil || excerpt.TotalBytes < record.Outcome.TotalBytes {
		return r.ReadCapture(ctx, query)
	}
	return excerpt, record, nil
}

// HasCapture reports whether the gateway holds the head and tail of the run's output.
func (r *Run) HasCapture() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.capture != nil
}

// ReadCapture is like Read for a finished run, but never asks the host.
func (r *Run) ReadCapture(ctx context.Context, query *pb.OutputQuery) (*pb.Excerpt, *pb.RunRecord, error) {
	r.mu.Lock()
	record, capture := r.record, r.capture
	r.mu.Unlock()
	if total := record.GetOutcome().GetTotalBytes(); capture == nil && total > 0 {
		// It has expired: all of it reads as dropped.
		capture = &pb.Capture{Index: &pb.OutputIndex{Total: total, Origin: total, Ring: 1}}
	}
	log, err := output.OpenCapture(capture)
	if err != nil {
		return nil, nil, err
	}
	excerpt, err := log.Read(ctx, query)
	if errors.Is(err, output.ErrDropped) {
		err = status.Error(codes.DataLoss, err.Error())
	}
	return excerpt, record, err
}

// LastScreen returns the screen with which a terminal ended, if that is stored.
func (r *Run) LastScreen() *pb.Screen {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.capture.GetScreen()
}

// Timeline returns an ended terminal's timing, if that is stored.
func (r *Run) Timeline() *pb.Timeline {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.capture.GetTimeline()
}
