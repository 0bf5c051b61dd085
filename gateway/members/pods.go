package members

import (
	"bytes"
	"cmp"
	"maps"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

// Seat makes a pod a member, or gives it a new key if it is one. It takes the place of another
// pod of its pool that has its name. Neither happens while the one before is connected.
func (m *Members) Seat(by *pb.Actor, pod *pb.Member, connected func(id string) bool) (member *pb.Member, err error) {
	seated := func() bool {
		member = m.Get(pod.Id)
		return member != nil && member.RevokedAt == nil && bytes.Equal(member.PublicKey, pod.PublicKey)
	}
	if seated() {
		return member, nil
	}
	err = m.db.Exclusively(topic, func() error {
		if seated() {
			return nil
		}
		if member.GetRevokedAt() != nil {
			return rpc.Denied("node %s was revoked: delete its pod", member.Name)
		} else if m.in(m.byKey, string(pod.PublicKey)) != nil {
			return rpc.Invalid("this key is another member's")
		}
		var writes []store.Statement
		before := cmp.Or(member, m.Named(pod.Name))
		switch {
		case before.GetPod().GetPool() != pod.Pod.Pool:
			if _, err := m.freeName(pod.Name, "rename the pod or its pool"); err != nil {
				return err
			}
		case connected(before.Id):
			return rpc.Conflict("node %s is connected already", before.Name)
		case before.Id != pod.Id:
			writes = m.removal(before, "replaced by the pod "+pod.Pod.Name)
		}
		// An operator's drain outlasts a restart.
		member = proto.CloneOf(pod)
		member.JoinedAt, member.Draining = timestamppb.Now(), before.GetDraining() && !before.GetPod().GetLeaving()
		_, err := m.db.WriteSynced(append(writes,
			store.SQL(`INSERT INTO members (id, member) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET member = $2`, member.Id, store.Message(member)).Announcing(topic, member.Id),
			m.record(memberEntry(pb.AuditKind_AUDIT_KIND_PAIRING_JOINED, by, member, "as the pod "+pod.Pod.Name+" of "+pod.Pod.ServiceAccount)))...)
		return err
	})
	return member, err
}

// Remove forgets a pod, provided that it is still due once nothing else can change it. A revoked one is kept, and so kept out.
func (m *Members) Remove(id, why string, due func(*pb.Member) bool) error {
	return m.db.Exclusively(topic, func() (err error) {
		if member := m.Get(id); member.GetPod() != nil && member.RevokedAt == nil && due(member) {
			_, err = m.db.Write(m.removal(member, why)...)
		}
		return err
	})
}

func (m *Members) removal(member *pb.Member, why string) []store.Statement {
	return []store.Statement{
		store.SQL(`DELETE FROM members WHERE id = $1`, member.Id).Announcing(topic, member.Id),
		store.SQL(`DELETE FROM audit_policies WHERE name LIKE $1`, "node/"+member.Id+"/%"),
		m.record(memberEntry(pb.AuditKind_AUDIT_KIND_PAIRING_CHANGED, nil, member, why)),
	}
}

// dropAbsent forgets the members that a load for an id, or for all, has not found.
func (m *Members) dropAbsent(id string, stored []*pb.Member) {
	m.mu.Lock()
	absent := index{}
	if id == "" {
		absent = maps.Clone(m.byID)
	} else if member := m.byID[id]; member != nil {
		absent[id] = member
	}
	for _, member := range stored {
		delete(absent, member.Id)
	}
	for _, member := range absent {
		m.forget(member)
		m.calls.End(member.Id, errRevoked)
	}
	tell := m.onRevoke
	m.mu.Unlock()
	for _, member := range absent {
		if tell != nil {
			tell(member)
		}
	}
}
