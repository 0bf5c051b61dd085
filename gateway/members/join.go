package members

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/selector"
	"github.com/reins/reins/services/store"
)

const (
	secretBytes = 16
	// keepInvitations is how long a dead code can still be told from a wrong one.
	keepInvitations = 7 * 24 * time.Hour
	newCode         = "get a new one from `reins pair` on the gateway"
)

// newID never changes and is never used again, unlike a name.
func newID(length int) string { return strings.ToLower(rand.Text()[:length]) }

// Invite stores an invitation, and returns the secret for its code.
func (m *Members) Invite(by *pb.Actor, invitation *pb.Invitation) (secret []byte, err error) {
	switch role := identity.Role(invitation.Role); {
	case role == identity.Agent:
		invitation.AgentId, err = identity.ParseName(invitation.AgentId)
	case role != identity.Node && role != identity.Operator && role != identity.ConsoleApprover:
		return nil, rpc.Invalid("the role must be node, operator, agent or %s", identity.ConsoleApprover)
	case (invitation.Decides || role == identity.ConsoleApprover) && invitation.Name == "":
		return nil, rpc.Invalid("someone who decides needs a name: give one with --name")
	case invitation.RequireSandbox:
		return nil, rpc.Invalid("only an agent's login can require a sandbox: add --agent")
	}
	if err = cmp.Or(err, selector.CheckLabels(invitation.Labels)); err != nil {
		return nil, rpc.Invalid("%v", err)
	} else if invitation.Reusable && (invitation.Name != "" || invitation.Role == string(identity.Operator)) {
		return nil, rpc.Invalid("a reusable code takes no name, since each that joins brings its own, and is not for operators")
	}
	if invitation.Name != "" {
		if invitation.Name, err = m.freeName(invitation.Name, "choose another"); err != nil {
			return nil, err
		}
	}
	secret, invitation.Id, invitation.Uses = make([]byte, secretBytes), newID(8), 0
	_, _ = rand.Read(secret)
	hash := sha256.Sum256(secret)
	_, err = m.db.WriteSynced(
		store.SQL(`INSERT INTO invitations (id, secret_hash, expires_at, invitation) VALUES ($1, $2, $3, $4)`,
			invitation.Id, hash[:], invitation.ExpiresAt.AsTime().UnixMilli(), store.Message(invitation)),
		m.record(invitationEntry(pb.AuditKind_AUDIT_KIND_PAIRING_INVITED, by, invitation)),
		store.SQL(`DELETE FROM invitations WHERE expires_at < $1`, time.Now().Add(-keepInvitations).UnixMilli()))
	return secret, err
}

func (m *Members) freeName(text, otherwise string) (string, error) {
	name, err := identity.ParseName(text)
	switch {
	case err != nil:
		return "", rpc.Invalid("name: %v", err)
	case name == identity.Local || name == "gateway" || name == "sandbox" || name == "off":
		return "", rpc.Invalid("the name %q has another meaning: %s", name, otherwise)
	case m.Named(name) != nil:
		return "", rpc.Conflict("the name %q is taken: %s, or free it with `reins nodes revoke %[1]s`", name, otherwise)
	}
	return name, nil
}

// Invitations returns those that can still be used.
func (m *Members) Invitations(ctx context.Context) ([]*pb.Invitation, error) {
	all, err := m.db.Query(ctx, store.SQL(`SELECT invitation FROM invitations WHERE expires_at > $1 ORDER BY expires_at`, time.Now().UnixMilli()), store.Decoded[pb.Invitation])
	return slices.DeleteFunc(all, usedUp), err
}

func usedUp(invitation *pb.Invitation) bool { return invitation.Uses > 0 && !invitation.Reusable }

// Cancel deletes an invitation.
func (m *Members) Cancel(ctx context.Context, by *pb.Actor, id string) error {
	return m.db.Exclusively(topic, func() error { return m.cancel(ctx, by, id) })
}

func (m *Members) cancel(ctx context.Context, by *pb.Actor, id string) error {
	found, err := m.db.Query(ctx, store.SQL(`SELECT invitation FROM invitations WHERE id = $1`, id), store.Decoded[pb.Invitation])
	if err != nil {
		return err
	} else if len(found) == 0 {
		return status.Errorf(codes.NotFound, "there is no code %.20q: see `reins pair --list`", id)
	}
	_, err = m.db.WriteSynced(store.SQL(`DELETE FROM invitations WHERE id = $1`, id), m.record(invitationEntry(pb.AuditKind_AUDIT_KIND_PAIRING_CANCELLED, by, found[0])))
	return err
}

// Join implements PairingService.
func (m *Members) Join(ctx context.Context, request *pb.JoinRequest) (*pb.JoinResponse, error) {
	member, certificate, err := m.certify(ctx, request.CertificateRequest, func(key []byte) (*pb.Member, error) { return m.enrol(ctx, request, key) })
	return &pb.JoinResponse{Member: member, Certificate: certificate, Roots: m.authority.Roots()}, err
}

// Renew implements PairingService.
func (m *Members) Renew(ctx context.Context, request *pb.RenewRequest) (*pb.RenewResponse, error) {
	_, certificate, err := m.certify(ctx, request.CertificateRequest, func(key []byte) (*pb.Member, error) { return m.in(m.byKey, string(key)), nil })
	return &pb.RenewResponse{Certificate: certificate}, err
}

// certify signs a key whose holder find knows.
func (m *Members) certify(ctx context.Context, proof []byte, find func(key []byte) (*pb.Member, error)) (member *pb.Member, certificate []byte, err error) {
	from := rpc.PeerAddress(ctx)
	request, malformed := rpc.ProvenKey(proof)
	// Others at its address can't lock a member out.
	if malformed != nil || !m.holds(request.RawSubjectPublicKeyInfo) {
		if err := m.attempts.Allow(from); err != nil {
			return nil, nil, err
		}
	}
	if malformed != nil {
		err = malformed
	} else if member, err = find(request.RawSubjectPublicKeyInfo); err == nil && (member == nil || member.RevokedAt != nil) {
		err = errRevoked
	} else if member.GetPod() != nil {
		err = rpc.Denied("a node of a pool renews with its service account token")
	}
	if err != nil {
		m.attempts.Failed(from)
		return nil, nil, err
	}
	id := identity.ID{Role: identity.Role(member.Role), Name: cmp.Or(member.AgentId, member.Id)}
	certificate, err = m.authority.Confining(member.RequireSandbox).IssueMember(id, member.Id, request.PublicKey)
	return member, certificate, err
}

func (m *Members) holds(key []byte) bool {
	member := m.in(m.byKey, string(key))
	return member != nil && member.RevokedAt == nil
}

func (m *Members) enrol(ctx context.Context, request *pb.JoinRequest, key []byte) (member *pb.Member, err error) {
	err = m.db.Exclusively(topic, func() error {
		member, err = m.redeem(ctx, request, key)
		return err
	})
	return member, err
}

func (m *Members) redeem(ctx context.Context, request *pb.JoinRequest, key []byte) (*pb.Member, error) {
	// The reply to an earlier try was lost.
	if known := m.in(m.byKey, string(key)); known != nil {
		return known, nil
	}
	hash := sha256.Sum256(request.Secret)
	found, err := m.db.Query(ctx, store.SQL(`SELECT invitation FROM invitations WHERE secret_hash = $1`, hash[:]), store.Decoded[pb.Invitation])
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, rpc.Denied("the gateway does not know this code, or it was cancelled: %s", newCode)
	case usedUp(found[0]):
		return nil, rpc.Denied("this code has been used: %s", newCode)
	case time.Now().After(found[0].ExpiresAt.AsTime()):
		return nil, rpc.Denied("this code has expired: %s", newCode)
	}
	invitation, otherwise := found[0], "choose another with --name"
	if invitation.Name != "" {
		otherwise = newCode
	}
	name, err := m.freeName(cmp.Or(invitation.Name, request.Name), otherwise)
	if err != nil {
		return nil, err
	}
	member := &pb.Member{
		Id: newID(16), Role: invitation.Role, Name: name, AgentId: invitation.AgentId, Labels: invitation.Labels, Decides: invitation.Decides, PublicKey: key, JoinedAt: timestamppb.Now(),
		RequireSandbox: invitation.RequireSandbox,
	}
	invitation.Uses++
	if _, err := m.db.WriteSynced(
		store.SQL(`INSERT INTO members (id, member) VALUES ($1, $2)`, member.Id, store.Message(member)).Announcing(topic, member.Id),
		store.SQL(`UPDATE invitations SET invitation = $2 WHERE id = $1`, invitation.Id, store.Message(invitation)),
		m.record(joinEntry(member, invitation, rpc.PeerAddress(ctx))),
	); err != nil {
		return nil, err
	}
	return member, nil
}
