package hosts

import (
	"context"

	"google.golang.org/grpc/mem"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// Lane carries one caller's bulk calls, one at a time, beside the control stream.
type Lane struct {
	host   *Host
	ctx    context.Context
	stream *laneStream
	// data holds the bytes of excerpt, which is the last answer.
	excerpt *pb.Excerpt
	data    mem.BufferSlice
}

type laneStream struct {
	pb.LinkService_LaneServer
	// end makes the stream's handler return, which unblocks Send and Recv.
	end context.CancelFunc
}

// NewLane returns a lane that opens on first use and lasts until ctx ends.
func (h *Host) NewLane(ctx context.Context) *Lane { return &Lane{host: h, ctx: ctx} }

// Call is like Host.Call, but the bytes of a lossless read are left for Take.
func (l *Lane) Call(call *pb.Call) (*pb.Reply, error) { return l.Carry(call, nil) }

// Take returns the bytes of a lossless read's span, for the caller to free. The lane may be nil, and the excerpt from elsewhere.
func (l *Lane) Take(excerpt *pb.Excerpt) (data mem.BufferSlice) {
	if l == nil || l.excerpt != excerpt || l.data == nil {
		return mem.BufferSlice{mem.SliceBuffer(excerpt.Spans[0].Data)}
	}
	data, l.data = l.data, nil
	return data
}

// Carry is Call with the bytes of an input beside it.
func (l *Lane) Carry(call *pb.Call, data mem.BufferSlice) (*pb.Reply, error) {
	question := &rpc.Parcel{Message: &pb.LaneResponse{Call: call}, Field: rpc.LaneField, Data: data}
	return l.host.persist(l.ctx, func(link *Link) (*pb.Reply, error) {
		if l.stream == nil {
			stream, _, err := link.exchange(l.ctx, link.lanes, func(id uint64) *pb.LinkResponse {
				return &pb.LinkResponse{Message: &pb.LinkResponse_OpenLane{OpenLane: id}}
			})
			if err != nil {
				return nil, err
			}
			l.stream = stream
			context.AfterFunc(l.ctx, stream.end)
		}
		answer := &pb.LaneRequest{}
		parcel := &rpc.Parcel{Message: answer, Wanted: []rpc.Field{rpc.LaneField}}
		if l.stream.SendMsg(question) == nil && l.stream.RecvMsg(parcel) == nil {
			l.excerpt, l.data = answer.GetReply().GetExcerpt(), parcel.Data
			return answer.GetReply(), nil
		}
		l.stream.end()
		if l.stream = nil; l.ctx.Err() != nil {
			return nil, l.ctx.Err()
		}
		return nil, errBroken
	})
}
