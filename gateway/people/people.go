// Package people certifies those who sign in to the console, and bounds what
// their certificates may ask for. It takes the approver's word for nothing.
package people

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/members"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/idtoken"
	"github.com/reins/reins/services/person"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

// idPrefix tells a sign-in's id from a member's, whose place it takes in a certificate.
const idPrefix = "signin-"

var errSignedOut = status.Error(codes.Unauthenticated, "this sign-in has ended: sign in again")

// Service implements PeopleService.
type Service struct {
	DB        *store.DB
	Authority *identity.Authority
	Members   *members.Members
	Roster    pb.RosterServiceClient
	Settings  func() *config.Config

	provider idtoken.Provider
	calls    rpc.Calls
}

// OfferLink stores a code for the caller's own name.
func (s *Service) OfferLink(ctx context.Context, request *pb.OfferLinkRequest) (*pb.OfferLinkResponse, error) {
	caller, own := identity.CallerFrom(ctx), person.Approver
	if strings.HasPrefix(caller.Member, idPrefix) {
		return nil, rpc.Denied("a sign-in can't make another: use `reins console`")
	} else if len(request.CodeHash) != sha256.Size {
		return nil, rpc.Invalid("code_hash must be a SHA-256")
	}
	if caller.ID.Role == identity.Operator {
		own = person.Admin
	}
	who := &pb.Person{Name: caller.ID.Name, Level: own.Limit(request.Level), LoginId: caller.Member}
	if login := s.Members.Get(caller.Member); login != nil {
		who.Name = login.Name
	}
	now := time.Now()
	added, err := s.DB.Write(
		store.SQL(`INSERT INTO sign_in_codes (code_hash, expires_at, person) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, request.CodeHash, now.Add(person.LinkLifetime).UnixMilli(), store.Message(who)),
		store.SQL(`DELETE FROM sign_in_codes WHERE expires_at < $1`, now.UnixMilli()))
	if err == nil && added == 0 {
		err = rpc.Conflict("code_hash was used before: make a new code")
	}
	return &pb.OfferLinkResponse{}, err
}

// SignIn checks a proof, uses it up, and certifies the key.
func (s *Service) SignIn(ctx context.Context, request *pb.SignInRequest) (*pb.SignInResponse, error) {
	key, settings := ed25519.PublicKey(request.PublicKey), s.Settings().Approver.Console
	if len(key) != ed25519.PublicKeySize {
		return nil, rpc.Invalid("public_key must be an Ed25519 key")
	}
	var who *pb.Person
	var err error
	if token := request.GetIdToken(); token != "" {
		who, err = s.provider.Verify(ctx, settings.OIDC, token, key)
	} else {
		who, err = s.redeem(ctx, request.GetCode())
	}
	if err != nil {
		return nil, err
	}
	id, now := fmt.Sprintf("%s%.16x", idPrefix, sha256.Sum256(key)), time.Now()
	certificate, err := s.Authority.IssueSignIn(identity.ID{Role: person.Level(who.Level).Role(), Name: who.Name}, id, key, settings.Session)
	if err != nil {
		return nil, rpc.Conflict("%v", err)
	}
	added, err := s.DB.WriteSynced(
		store.SQL(`INSERT INTO sign_ins (id, expires_at, person) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, id, now.Add(settings.Session).UnixMilli(), store.Message(who)),
		store.SQL(`DELETE FROM sign_ins WHERE expires_at < $1`, now.Add(-2*idtoken.MaxAge).UnixMilli()))
	if err == nil && added == 0 {
		err = rpc.Denied("this proof has been used: sign in again")
	}
	return &pb.SignInResponse{Certificate: certificate, Person: who}, err
}

func (s *Service) redeem(ctx context.Context, code string) (*pb.Person, error) {
	hash := person.Hash(code)
	found, err := s.DB.Query(ctx, store.SQL(`SELECT person FROM sign_in_codes WHERE code_hash = $1 AND expires_at > $2`, hash, time.Now().UnixMilli()), store.Decoded[pb.Person])
	var taken int64
	if len(found) > 0 && err == nil {
		taken, err = s.DB.Write(store.SQL(`DELETE FROM sign_in_codes WHERE code_hash = $1`, hash))
	}
	if err != nil {
		return nil, err
	} else if taken == 0 || found[0].LoginId != "" && s.Members.Named(found[0].LoginId) == nil {
		return nil, rpc.Denied("the gateway does not know this link, or no longer: get a new one from `reins console`")
	}
	return found[0], nil
}

// SignOut ends the caller's sign-in, and its calls in progress.
func (s *Service) SignOut(ctx context.Context, _ *pb.SignOutRequest) (*pb.SignOutResponse, error) {
	id := identity.CallerFrom(ctx).Member
	if _, err := s.DB.WriteSynced(store.SQL(`UPDATE sign_ins SET ended = TRUE WHERE id = $1`, id)); err != nil {
		return nil, err
	}
	s.calls.End(id, errSignedOut)
	return &pb.SignOutResponse{}, nil
}

// signedIn returns who is behind a sign-in that still lasts.
func (s *Service) signedIn(ctx context.Context, id string) (*pb.Person, error) {
	found, err := s.DB.Query(ctx, store.SQL(`SELECT person FROM sign_ins WHERE id = $1 AND expires_at > $2 AND NOT ended`, id, time.Now().UnixMilli()), store.Decoded[pb.Person])
	if err != nil {
		return nil, err
	} else if len(found) == 0 {
		return nil, errSignedOut
	}
	return found[0], nil
}

// Admit implements rpc.Admit, for members and sign-ins alike.
func (s *Service) Admit(ctx context.Context, id string) (context.Context, error) {
	if !strings.HasPrefix(id, idPrefix) {
		return s.Members.Admit(ctx, id)
	}
	ctx = s.calls.Track(ctx, id)
	who, err := s.signedIn(ctx, id)
	if err != nil || who.LoginId == "" {
		return ctx, err
	}
	return s.Members.Admit(ctx, who.LoginId)
}
