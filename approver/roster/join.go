package roster

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/person"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

var errCode = rpc.Denied("the approver does not know this code, or it was used, cancelled or has expired: get a new one from `reins pair --approver`")

func byKey(key []byte) store.Statement {
	return store.SQL(`SELECT decider FROM deciders WHERE public_key = $1`, key)
}

// Join implements PairingService.
func (r *Roster) Join(ctx context.Context, request *pb.JoinRequest) (*pb.JoinResponse, error) {
	decider, certificate, err := r.certify(ctx, request.CertificateRequest, func(key []byte) (*pb.Decider, error) {
		// The reply to an earlier try may have been lost.
		if known, err := r.one(ctx, byKey(key)); !errors.Is(err, errRevoked) {
			return known, err
		}
		return r.enrol(ctx, string(request.Secret), key)
	})
	member := &pb.Member{Id: decider.GetId(), Name: decider.GetName(), Role: string(identity.Decider)}
	return &pb.JoinResponse{Member: member, Certificate: certificate, Roots: r.Authority.Roots()}, err
}

// Renew implements PairingService.
func (r *Roster) Renew(ctx context.Context, request *pb.RenewRequest) (*pb.RenewResponse, error) {
	_, certificate, err := r.certify(ctx, request.CertificateRequest, func(key []byte) (*pb.Decider, error) { return r.one(ctx, byKey(key)) })
	return &pb.RenewResponse{Certificate: certificate}, err
}

// certify signs a key whose holder find knows.
func (r *Roster) certify(ctx context.Context, proof []byte, find func(key []byte) (*pb.Decider, error)) (*pb.Decider, []byte, error) {
	request, err := rpc.ProvenKey(proof)
	if err != nil {
		return nil, nil, err
	}
	decider, err := find(request.RawSubjectPublicKeyInfo)
	if err != nil {
		method, _ := grpc.Method(ctx)
		r.Trail.Refused(&pb.Actor{Address: rpc.PeerAddress(ctx)}, method, status.Convert(err).Message())
		return nil, nil, err
	}
	certificate, err := r.Authority.IssueMember(identity.ID{Role: identity.Decider, Name: decider.Name}, decider.Id, request.PublicKey)
	return decider, certificate, err
}

func (r *Roster) enrol(ctx context.Context, secret string, key []byte) (*pb.Decider, error) {
	decider, err := r.one(ctx, store.SQL(`SELECT decider FROM deciders WHERE secret_hash = $1 AND public_key IS NULL`, person.Hash(secret)))
	if errors.Is(err, errRevoked) || err == nil && expired(decider) {
		return nil, errCode
	} else if err != nil {
		return nil, err
	} else if err := r.checkFree(ctx, decider.Name); err != nil {
		return nil, err
	}
	decider.JoinedAt = timestamppb.Now()
	if taken, err := r.DB.WriteSynced(store.SQL(`UPDATE deciders SET public_key = $2, decider = $3 WHERE id = $1 AND public_key IS NULL`, decider.Id, key, store.Message(decider))); err != nil {
		return nil, err
	} else if taken == 0 {
		return nil, errCode
	}
	_, err = r.DB.Write(r.entry(pb.AuditKind_AUDIT_KIND_PAIRING_JOINED, identity.ID{Role: identity.Decider, Name: decider.Name}, decider.Name, "joined the approver, to decide requests"))
	return decider, err
}
