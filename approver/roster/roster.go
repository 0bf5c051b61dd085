// Package roster keeps the people who decide from other machines. Their codes and
// certificates come from the approver's own root, so a gateway can add nobody.
package roster

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/approver/trail"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/person"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

var errRevoked = status.Error(codes.Unauthenticated, "the approver has revoked this login: get a new code from `reins pair --approver`")

// Sessions are those of the console.
type Sessions interface {
	Sessions(context.Context) ([]*pb.ListPeopleResponse_Session, error)
	EndSessions(name string) (int64, error)
}

// Roster implements RosterService and the approver's PairingService.
type Roster struct {
	DB        *store.DB
	Authority *identity.Authority
	// Address is where the approver listens.
	Address  string
	Sessions Sessions
	Trail    *trail.Trail

	calls rpc.Calls
}

func (r *Roster) find(ctx context.Context, query store.Statement) ([]*pb.Decider, error) {
	return r.DB.Query(ctx, query, store.Decoded[pb.Decider])
}

// one returns the decider that a query finds, or errRevoked.
func (r *Roster) one(ctx context.Context, query store.Statement) (*pb.Decider, error) {
	found, err := r.find(ctx, query)
	if len(found) == 0 {
		return nil, cmp.Or(err, errRevoked)
	}
	return found[0], err
}

func byID(id string) store.Statement {
	return store.SQL(`SELECT decider FROM deciders WHERE id = $1`, id)
}

// Admit implements rpc.Admit.
func (r *Roster) Admit(ctx context.Context, id string) (context.Context, error) {
	ctx = r.calls.Track(ctx, id)
	_, err := r.one(ctx, byID(id))
	return ctx, err
}

// LevelOf returns the most that the calling decider may do. A certificate that is no login's was made with the root's key.
func (r *Roster) LevelOf(ctx context.Context) (person.Level, error) {
	id := identity.CallerFrom(ctx).Member
	if id == "" {
		return person.Admin, nil
	}
	decider, err := r.one(ctx, byID(id))
	return person.Level(decider.GetLevel()), err
}

// InviteDecider stores who may join, and returns the secret for their code.
func (r *Roster) InviteDecider(ctx context.Context, request *pb.InviteDeciderRequest) (*pb.InviteDeciderResponse, error) {
	decider := request.Decider
	if name, err := identity.ParseName(decider.GetName()); err != nil || name != decider.Name || name == identity.Local {
		return nil, rpc.Invalid("%.70q can't be a person's name", decider.GetName())
	} else if level := person.Level(decider.Level); level != person.Approver && level != person.Admin || decider.Id == "" || decider.JoinedAt != nil {
		return nil, rpc.Invalid("a new decider needs an id, and the level approver or admin")
	} else if err := r.checkFree(ctx, name); err != nil {
		return nil, err
	}
	root, err := r.Authority.Fingerprint()
	if err != nil {
		return nil, rpc.Conflict("%v", err)
	}
	secret := rand.Text()
	_, err = r.DB.WriteSynced(store.SQL(`INSERT INTO deciders (id, name, secret_hash, decider) VALUES ($1, $2, $3, $4)`, decider.Id, decider.Name, person.Hash(secret), store.Message(decider)),
		r.entry(pb.AuditKind_AUDIT_KIND_PAIRING_INVITED, identity.CallerFrom(ctx).ID, decider.Name, "made a code for someone who decides requests"))
	return &pb.InviteDeciderResponse{Code: &pb.JoinCode{Address: r.Address, Root: root, Secret: []byte(secret), Role: string(identity.Decider)}}, err
}

func (r *Roster) checkFree(ctx context.Context, name string) error {
	holders, err := r.find(ctx, store.SQL(`SELECT decider FROM deciders WHERE name = $1 AND public_key IS NOT NULL`, name))
	if len(holders) > 0 {
		return rpc.Conflict("the name %q is taken at the approver: free it with `reins people revoke %[1]s`", name)
	}
	return err
}

func (r *Roster) entry(kind pb.AuditKind, by identity.ID, name, detail string) store.Statement {
	return r.Trail.Entry(&pb.AuditEntry{Kind: kind, Actor: &pb.Actor{Id: by.String()}, Target: name, Detail: detail})
}

func expired(decider *pb.Decider) bool {
	return decider.JoinedAt == nil && time.Now().After(decider.CodeExpiresAt.AsTime())
}

// ListPeople implements RosterService.
func (r *Roster) ListPeople(ctx context.Context, _ *pb.ListPeopleRequest) (*pb.ListPeopleResponse, error) {
	deciders, err := r.find(ctx, store.SQL(`SELECT decider FROM deciders ORDER BY name, id`))
	if err != nil {
		return nil, err
	}
	sessions, err := r.Sessions.Sessions(ctx)
	return &pb.ListPeopleResponse{Deciders: slices.DeleteFunc(deciders, expired), Sessions: sessions}, err
}

// RevokePerson is for admins and the gateway.
func (r *Roster) RevokePerson(ctx context.Context, request *pb.RevokePersonRequest) (*pb.RevokePersonResponse, error) {
	if level, err := r.LevelOf(ctx); err != nil || level < person.Admin {
		return nil, cmp.Or(err, rpc.Denied("only an operator may revoke people"))
	}
	if id := request.GetInvitationId(); id != "" {
		_, err := r.DB.WriteSynced(store.SQL(`DELETE FROM deciders WHERE id = $1 AND public_key IS NULL`, id))
		return &pb.RevokePersonResponse{}, err
	}
	name := request.GetName()
	// A provider's subjects tell letter case apart.
	if !strings.HasPrefix(name, "oidc:") {
		name = strings.ToLower(name)
	}
	deciders, err := r.find(ctx, store.SQL(`SELECT decider FROM deciders WHERE name = $1`, name))
	if err != nil {
		return nil, err
	} else if _, err := r.DB.WriteSynced(store.SQL(`DELETE FROM deciders WHERE name = $1`, name)); err != nil {
		return nil, err
	}
	for _, decider := range deciders {
		r.calls.End(decider.Id, errRevoked)
	}
	sessions, err := r.Sessions.EndSessions(name)
	if err == nil && len(deciders)+int(sessions) > 0 {
		_, err = r.DB.WriteSynced(r.entry(pb.AuditKind_AUDIT_KIND_PAIRING_REVOKED, identity.CallerFrom(ctx).ID, name, "cut off at the approver, and signed out of the console"))
	}
	return &pb.RevokePersonResponse{Deciders: deciders, Sessions: int32(sessions)}, err
}
