package tracing

import (
	"context"
	"strings"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/traceparent"
)

// Serve handles a call in a span, which the gRPC calls that it makes carry on.
func (t *Tracer) Serve(ctx context.Context, parent traceparent.Value, name string, handle func(context.Context) error) error {
	if t == nil {
		return handle(ctx)
	}
	ctx, span := t.own.Start(below(ctx, parent), name, trace.WithSpanKind(trace.SpanKindServer))
	defer span.End()
	if agent := identity.CallerFrom(ctx).AgentID; agent != "" {
		span.SetAttributes(attribute.String("reins.agent", agent))
	}
	own := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, own)
	err := handle(traceparent.Parse(own[traceparent.Key]).Into(ctx))
	if err != nil {
		span.SetStatus(codes.Error, status.Code(err).String())
	}
	return err
}

// Interceptors give a span to each call that may run a command, and to each unary call that is part of a trace.
func (t *Tracer) Interceptors() []grpc.ServerOption {
	if t == nil {
		return nil
	}
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(t.unary), grpc.ChainStreamInterceptor(t.stream)}
}

func (t *Tracer) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (response any, err error) {
	parent := traceparent.Received(ctx)
	switch info.FullMethod {
	case pb.ExecService_Exec_FullMethodName, pb.ExecService_ApplyPatch_FullMethodName, pb.ToolService_Invoke_FullMethodName:
	default:
		if parent == "" {
			return handle(ctx, request)
		}
	}
	err = t.Serve(ctx, parent, strings.TrimPrefix(info.FullMethod, "/"), func(ctx context.Context) (err error) {
		response, err = handle(ctx, request)
		return err
	})
	return response, err
}

func (t *Tracer) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if info.FullMethod != pb.ExecService_ExecStream_FullMethodName {
		return handle(service, stream)
	}
	return t.Serve(stream.Context(), traceparent.Received(stream.Context()), strings.TrimPrefix(info.FullMethod, "/"), func(ctx context.Context) error {
		return handle(service, &middleware.WrappedServerStream{ServerStream: stream, WrappedContext: ctx})
	})
}
