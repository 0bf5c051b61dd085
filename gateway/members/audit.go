package members

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/store"
)

// Recorder returns the statement that stores an audit entry.
type Recorder func(*pb.AuditEntry) store.Statement

func labelled(text string, labels map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		text += ", " + name + "=" + labels[name]
	}
	return text
}

func invitationEntry(kind pb.AuditKind, by *pb.Actor, invitation *pb.Invitation) *pb.AuditEntry {
	detail := fmt.Sprintf("for %s %s, until %s", invitation.Role, cmp.Or(invitation.Name, "of any name"), invitation.ExpiresAt.AsTime().Format(time.RFC3339))
	if invitation.Reusable {
		detail += ", reusable"
	}
	return &pb.AuditEntry{Kind: kind, Actor: by, AgentId: invitation.AgentId, Target: "code " + invitation.Id, Detail: labelled(detail, invitation.Labels)}
}

func memberEntry(kind pb.AuditKind, by *pb.Actor, member *pb.Member, detail string) *pb.AuditEntry {
	entry := &pb.AuditEntry{Kind: kind, Actor: by, AgentId: member.AgentId, Target: member.Role + " " + member.Name, Detail: labelled(detail, member.Labels)}
	if member.Role == string(identity.Node) {
		entry.Host = entry.Target
	}
	return entry
}

func joinEntry(member *pb.Member, invitation *pb.Invitation, address string) *pb.AuditEntry {
	joiner := &pb.Actor{Id: member.Role + "/" + cmp.Or(member.AgentId, member.Name), LoginId: member.Id, Address: address}
	return memberEntry(pb.AuditKind_AUDIT_KIND_PAIRING_JOINED, joiner, member, "with the code "+invitation.Id)
}

func changeEntry(by *pb.Actor, member *pb.Member) *pb.AuditEntry {
	switch {
	case member.RevokedAt != nil:
		return memberEntry(pb.AuditKind_AUDIT_KIND_PAIRING_REVOKED, by, member, "id "+member.Id)
	case member.Draining:
		return memberEntry(pb.AuditKind_AUDIT_KIND_PAIRING_CHANGED, by, member, "now draining")
	}
	return memberEntry(pb.AuditKind_AUDIT_KIND_PAIRING_CHANGED, by, member, "now in service")
}
