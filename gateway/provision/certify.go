package provision

import (
	"bytes"
	"context"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

func certifiedRoles() []identity.Role {
	return slices.Concat(daemon.Approver.CertifiedRoles(), daemon.Host.CertifiedRoles())
}

// pinnedKey returns the encoded public key that the gateway was given for a role, or nil.
func pinnedKey(role identity.Role) []byte {
	data, _ := os.ReadFile(filepath.Join(os.Getenv(daemon.IdentityVariable), daemon.PublicKeyFile(role)))
	if block, _ := pem.Decode(data); block != nil {
		return block.Bytes
	}
	return nil
}

// HasHost reports whether a gateway that runs apart was given a host of its own.
func HasHost() bool { return pinnedKey(identity.Node) != nil }

// Certifying makes a gateway that runs apart renew its services' certificates as it does its members'. That needs no database.
func Certifying(members pb.PairingServiceServer, authority *identity.Authority) pb.PairingServiceServer {
	if !daemon.Apart() {
		return members
	}
	return certifier{members, authority}
}

type certifier struct {
	pb.PairingServiceServer
	authority *identity.Authority
}

func (c certifier) Renew(ctx context.Context, request *pb.RenewRequest) (*pb.RenewResponse, error) {
	if proof, err := rpc.ProvenKey(request.CertificateRequest); err == nil {
		for _, role := range certifiedRoles() {
			if bytes.Equal(pinnedKey(role), proof.RawSubjectPublicKeyInfo) {
				certificate, err := c.authority.Issue(identity.ID{Role: role, Name: identity.Local}, proof.PublicKey, identity.Lifetime)
				return &pb.RenewResponse{Certificate: certificate}, err
			}
		}
	}
	return c.PairingServiceServer.Renew(ctx, request)
}
