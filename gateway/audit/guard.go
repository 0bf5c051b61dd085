package audit

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

// Interceptors have a gRPC server note the calls that it refuses for their credential or their role.
func (l *Log) Interceptors() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			response, err := handle(ctx, request)
			return response, l.noteRefusal(ctx, info.FullMethod, err)
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return l.noteRefusal(stream.Context(), info.FullMethod, handle(server, stream))
		}),
	}
}

func (l *Log) noteRefusal(ctx context.Context, method string, err error) error {
	if code := status.Code(err); code != codes.Unauthenticated && code != codes.PermissionDenied {
		return err
	}
	var id identity.ID
	who := &pb.Actor{Address: rpc.PeerAddress(ctx)}
	if cert := rpc.PeerCertificate(ctx); cert != nil {
		id, _ = identity.FromCertificate(cert)
		who.Id, who.LoginId = id.String(), identity.MemberOf(cert)
	}
	// A command that policy denies has an entry of its own.
	runs := strings.HasPrefix(method, "/reins.v1.ExecService/") || strings.HasPrefix(method, "/reins.v1.ToolService/")
	if !runs || status.Code(err) == codes.Unauthenticated || id.Role != identity.Agent && id.Role != identity.Operator {
		l.Refused(who, method, status.Convert(err).Message())
	}
	return err
}
