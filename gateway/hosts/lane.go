package hosts

import (
	"context"

	pb "github.com/reins/reins/proto/reins/v1"
)

// Lane carries one caller's bulk calls, one at a time, beside the control stream.
type Lane struct {
	host   *Host
	ctx    context.Context
	stream *laneStream
}

type laneStream struct {
	pb.LinkService_LaneServer
	// end makes the stream's handler return, which unblocks Send and Recv.
	end context.CancelFunc
}

// NewLane returns a lane that opens on first use and lasts until ctx ends.
func (h *Host) NewLane(ctx context.Context) *Lane { return &Lane{host: h, ctx: ctx} }

// Call is like Host.Call.
func (l *Lane) Call(call *pb.Call) (*pb.Reply, error) {
	return l.host.persist(l.ctx, func(link *Link) (*pb.Reply, error) {
		if l.stream == nil {
			stream, _, err := exchange(l.ctx, link, link.lanes, func(id uint64) *pb.LinkResponse {
				return &pb.LinkResponse{Message: &pb.LinkResponse_OpenLane{OpenLane: id}}
			})
			if err != nil {
				return nil, err
			}
			l.stream = stream
			context.AfterFunc(l.ctx, stream.end)
		}
		if l.stream.Send(&pb.LaneResponse{Call: call}) == nil {
			if answer, err := l.stream.Recv(); err == nil {
				return answer.GetReply(), nil
			}
		}
		l.stream.end()
		if l.stream = nil; l.ctx.Err() != nil {
			return nil, l.ctx.Err()
		}
		return nil, errBroken
	})
}
