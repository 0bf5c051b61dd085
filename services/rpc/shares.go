package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/seats"
)

const (
	// strangerCalls bounds the open calls on a connection without a certificate.
	strangerCalls = 8
	// maxStatusBytes keeps a status, percent-encoded and repeated in its details, within the 8 KiB of
	// trailers that gRPC's other libraries take. They would show a longer one as an error of their own.
	maxStatusBytes = 1700
)

var errTooManyCalls = status.Errorf(codes.ResourceExhausted, "too many calls are open: a caller may have %d, and a connection without a certificate %d", seats.PerCaller, strangerCalls)

// publicOptions are for a server that any program may call.
func publicOptions() []grpc.ServerOption {
	var open seats.Calls
	return []grpc.ServerOption{
		// An interceptor would miss a call whose request never arrives.
		grpc.InTapHandle(func(ctx context.Context, _ *tap.Info) (context.Context, error) {
			remote, _ := peer.FromContext(ctx)
			id := idOf(remote.AuthInfo)
			if id.Name == identity.Local && id.Role != identity.Agent {
				return ctx, nil // The services and their operator act for everybody.
			}
			caller, most := id.String(), seats.PerCaller
			if id.Role == "" {
				caller, most = fmt.Sprint(remote.Addr), strangerCalls
			}
			if !open.Begin(caller, most) {
				return nil, errTooManyCalls
			}
			context.AfterFunc(ctx, func() { open.End(caller) })
			return ctx, nil
		}),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			response, err := handle(ctx, request)
			return response, sendable(err)
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return sendable(handle(server, stream))
		}),
	}
}

// idOf returns the id in a connection's certificate, if it has one.
func idOf(info credentials.AuthInfo) (id identity.ID) {
	if chains := info.(credentials.TLSInfo).State.VerifiedChains; len(chains) > 0 {
		id, _ = identity.FromCertificate(chains[0][0])
	}
	return id
}

// sendable returns a handler's error as any client can take it.
func sendable(err error) error {
	if err == nil {
		return nil
	} else if errors.Is(err, io.EOF) && status.Code(err) == codes.Unknown {
		return Invalid("the caller ended its side of the stream too early")
	}
	known := status.Convert(err).Proto()
	if len(known.Message) <= maxStatusBytes {
		return err
	}
	// The end often says what to do.
	known.Message = strings.ToValidUTF8(known.Message[:maxStatusBytes*2/3]+" [...] "+known.Message[len(known.Message)-maxStatusBytes/3:], "")
	return status.ErrorProto(known)
}
