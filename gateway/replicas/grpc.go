package replicas

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/reins/reins/gateway/hosts"
	"github.com/reins/reins/services/rpc"
)

// opaque carries any message unchanged, as fields that it does not know.
type opaque = emptypb.Empty

// Forwarding makes a server forward what is another replica's.
func (r *Router) Forwarding() []grpc.ServerOption {
	if r == nil {
		return nil
	}
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(r.unary), grpc.ChainStreamInterceptor(r.stream)}
}

func (r *Router) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (response any, err error) {
	err = r.Route(ctx, false, func() (err error) {
		response, err = handle(ctx, request)
		return err
	}, func(ctx context.Context, conn *grpc.ClientConn) error {
		response = &opaque{}
		return conn.Invoke(rpc.OnBehalf(ctx), info.FullMethod, request, response)
	})
	return response, err
}

func (r *Router) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	call := &replayable{ServerStream: stream}
	return r.Route(stream.Context(), false, func() error {
		call.rewound = call.first != nil
		err := handle(service, call)
		if hosts.IsElsewhere(err) && call.answered.Load() {
			return errCut
		}
		return err
	}, func(ctx context.Context, conn *grpc.ClientConn) error {
		err := call.forward(ctx, conn, info)
		if status.Code(err) == codes.Aborted && (info.IsClientStream || call.answered.Load()) {
			// What the caller has sent since can't be played again.
			return errCut
		}
		return err
	})
}

// replayable keeps a stream's first message, which is all that a handler reads before it finds its host.
type replayable struct {
	grpc.ServerStream
	first   proto.Message
	rewound bool
	// answered may be set by a goroutine that outlives the handler.
	answered atomic.Bool
}

func (c *replayable) RecvMsg(into any) error {
	if c.rewound {
		c.rewound = false
		proto.Merge(into.(proto.Message), c.first)
		return nil
	}
	err := c.ServerStream.RecvMsg(into)
	if err == nil && c.first == nil {
		c.first = proto.Clone(into.(proto.Message))
	}
	return err
}

func (c *replayable) SendMsg(message any) error {
	c.answered.Store(true)
	return c.ServerStream.SendMsg(message)
}

func (c *replayable) forward(ctx context.Context, conn *grpc.ClientConn, info *grpc.StreamServerInfo) error {
	ctx, cancel := context.WithCancel(rpc.OnBehalf(ctx))
	defer cancel()
	far, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: info.IsClientStream, ServerStreams: info.IsServerStream}, info.FullMethod)
	if err != nil {
		return err
	}
	if c.first != nil {
		_ = far.SendMsg(c.first) // Should this fail, RecvMsg has the reason.
	}
	if info.IsClientStream {
		// It ends with the stream, once the handler has returned.
		go func() {
			if errors.Is(pump(c.ServerStream.RecvMsg, far.SendMsg), io.EOF) {
				_ = far.CloseSend()
			}
		}()
	}
	if err = pump(far.RecvMsg, c.SendMsg); errors.Is(err, io.EOF) {
		return nil
	} else if cause := context.Cause(c.Context()); cause != nil {
		// A revoked member must hear that, and not that the call was cancelled.
		return cause
	}
	return err
}

func pump(receive, send func(any) error) error {
	for {
		message := &opaque{}
		if err := receive(message); err != nil {
			return err
		} else if err := send(message); err != nil {
			return err
		}
	}
}
