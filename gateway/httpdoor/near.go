package httpdoor

import (
	"context"

	pb "github.com/reins/reins/proto/reins/v1"
)

// nearGateway is mcpserver.Gateway within the gateway's own process.
type nearGateway struct{ *Door }

func (g nearGateway) ListTools(ctx context.Context, request *pb.ListToolsRequest) (*pb.ListToolsResponse, error) {
	return g.Tools.ListTools(ctx, request)
}

func (g nearGateway) Invoke(ctx context.Context, request *pb.InvokeRequest) (response *pb.InvokeResponse, err error) {
	tracer := g.Commands.Monitor.Tracer
	err = tracer.Serve(ctx, tracer.Current(ctx), "invoke", func(ctx context.Context) (err error) {
		response, err = g.Replicas.Invoke(ctx, request, g.Tools, g.Commands)
		return err
	})
	return response, err
}

func (g nearGateway) Cancel(ctx context.Context, request *pb.CancelRequest) (*pb.CancelResponse, error) {
	return g.Replicas.Cancel(ctx, request, g.Commands)
}

func (g nearGateway) Watch(ctx context.Context, request *pb.WatchEventsRequest, send func(*pb.WatchEventsResponse) error) error {
	return g.Commands.Watch(ctx, request, send)
}
