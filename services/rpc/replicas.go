package rpc

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net"
	"net/netip"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/services/identity"
)

const originHeader = "reins-origin-bin"

// origin is who made a call that one gateway replica forwards to another.
type origin struct {
	Caller  identity.Caller
	Address netip.Addr
}

// OnBehalf returns the context for a call to another replica, in the name of the caller that ctx has.
func OnBehalf(ctx context.Context) context.Context {
	from := origin{Caller: identity.CallerFrom(ctx)}
	if _, overGRPC := peer.FromContext(ctx); overGRPC {
		from.Address, _ = netip.ParseAddr(PeerAddress(ctx))
	}
	encoded, _ := json.Marshal(from)
	return metadata.AppendToOutgoingContext(ctx, originHeader, string(encoded))
}

// NewReplicaServer is NewServer for the other replicas of a gateway. It admits only
// those, and takes their word for a caller, whom they have checked against the role table.
func NewReplicaServer(config *tls.Config, log hclog.Logger, inner ...grpc.ServerOption) *grpc.Server {
	return newServer(config, authorizeReplica, log, nil, inner)
}

func authorizeReplica(ctx context.Context) (context.Context, error) {
	remote, _ := peer.FromContext(ctx)
	state := remote.AuthInfo.(credentials.TLSInfo).State
	if !FromGateway(&state) {
		return nil, status.Error(codes.PermissionDenied, "this port is for the gateway's replicas")
	}
	from := origin{Caller: identity.Caller{ID: identity.ID{Role: identity.Gateway, Name: identity.Local}}}
	if named := metadata.ValueFromIncomingContext(ctx, originHeader); len(named) > 0 && json.Unmarshal([]byte(named[0]), &from) != nil {
		return nil, Invalid("the forwarded caller is malformed")
	}
	ctx = peer.NewContext(ctx, &peer.Peer{Addr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(from.Address, 0)), AuthInfo: remote.AuthInfo})
	return identity.WithCaller(ctx, from.Caller), nil
}

// FromGateway reports whether the client of a connection is a gateway.
func FromGateway(state *tls.ConnectionState) bool {
	if len(state.VerifiedChains) == 0 {
		return false
	}
	id, err := identity.FromCertificate(state.VerifiedChains[0][0])
	return err == nil && id.Role == identity.Gateway
}
