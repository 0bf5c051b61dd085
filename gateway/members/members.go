// Package members keeps who has joined the gateway: nodes, and remote operators
// and agents. It knows nothing about links or runs.
package members

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

const topic = "members"

// Members holds all of them in memory, revoked ones too. What it returns must not be changed.
type Members struct {
	db        *store.DB
	authority *identity.Authority
	attempts  Attempts
	record    Recorder
	calls     rpc.Calls

	mu       sync.RWMutex
	onRevoke func(*pb.Member)
	byID     index
	byKey    index
	// byName has only those that are not revoked.
	byName index
}

type index map[string]*pb.Member

// Open loads the members.
func Open(ctx context.Context, db *store.DB, authority *identity.Authority, record Recorder) (*Members, error) {
	m := &Members{db: db, authority: authority, record: record, byID: index{}, byKey: index{}, byName: index{}}
	return m, db.Follow(ctx, topic, m.load)
}

// OnRevoke sets the function that hears of each revocation and removal, by whichever replica, before that is acknowledged.
func (m *Members) OnRevoke(revoked func(*pb.Member)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onRevoke = revoked
}

func (m *Members) load(ctx context.Context, id string) error {
	query := store.SQL(`SELECT member, seen FROM members`)
	if id != "" {
		query = store.SQL(`SELECT member, seen FROM members WHERE id = $1`, id)
	}
	stored, err := m.db.Query(ctx, query, func(rows *sql.Rows) (*pb.Member, error) {
		var encoded, seen []byte
		member := &pb.Member{}
		if err := rows.Scan(&encoded, &seen); err != nil {
			return nil, err
		}
		// Encoded messages merge by being joined.
		return member, proto.Unmarshal(append(encoded, seen...), member)
	})
	if err == nil {
		m.dropAbsent(id, stored)
	}
	for _, member := range stored {
		if revoked := m.put(member); revoked != nil {
			revoked(member)
		}
	}
	return err
}

// put returns whom to tell, if the member has just been revoked.
func (m *Members) put(member *pb.Member) (revoked func(*pb.Member)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.byID[member.Id]
	if before != nil {
		// A pod's key changes when its container restarts.
		m.forget(before)
	}
	m.byID[member.Id], m.byKey[string(member.PublicKey)] = member, member
	if member.RevokedAt == nil {
		m.byName[member.Name] = member
	} else if before.GetRevokedAt() == nil {
		m.calls.End(member.Id, errRevoked)
		return m.onRevoke
	}
	return nil
}

// forget takes a member out of the indexes. The caller holds the lock.
func (m *Members) forget(member *pb.Member) {
	delete(m.byID, member.Id)
	delete(m.byKey, string(member.PublicKey))
	// Another may have its name by now.
	if m.byName[member.Name] == member {
		delete(m.byName, member.Name)
	}
}

func (m *Members) in(members index, key string) *pb.Member {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return members[key]
}

// Get returns the member with an id, revoked or not, or nil.
func (m *Members) Get(id string) *pb.Member { return m.in(m.byID, id) }

// Named returns the unrevoked member with exactly this name or id, or nil.
func (m *Members) Named(text string) *pb.Member {
	text = strings.ToLower(text)
	if member := m.Get(text); member != nil && member.RevokedAt == nil {
		return member
	}
	return m.in(m.byName, text)
}

// List returns the unrevoked members, by name.
func (m *Members) List() []*pb.Member {
	m.mu.RLock()
	members := slices.AppendSeq(make([]*pb.Member, 0, len(m.byName)), maps.Values(m.byName))
	m.mu.RUnlock()
	slices.SortFunc(members, func(a, b *pb.Member) int { return strings.Compare(a.Name, b.Name) })
	return members
}

// Change stores what change makes of a member, unless it fails.
func (m *Members) Change(by *pb.Actor, name string, change func(*pb.Member) error) (member *pb.Member, err error) {
	err = m.db.Exclusively(topic, func() error {
		if member = proto.CloneOf(m.Named(name)); member == nil {
			return status.Errorf(codes.NotFound, "nothing named %.70q has joined: see `reins nodes list --all`", name)
		} else if err := change(member); err != nil {
			return err
		}
		stored := proto.CloneOf(member)
		stored.Facts, stored.Address, stored.ConnectedAt = nil, "", nil
		update := store.SQL(`UPDATE members SET member = $2 WHERE id = $1`, member.Id, store.Message(stored))
		_, err := m.db.WriteSynced(update.Announcing(topic, member.Id), m.record(changeEntry(by, member)))
		return err
	})
	return member, err
}

// Seen notes what a node said when it connected. If that fails, what it said before stands.
func (m *Members) Seen(id string, facts *pb.NodeFacts, address string) {
	seen := &pb.Member{Facts: facts, Address: address, ConnectedAt: timestamppb.Now()}
	_, _ = m.db.Write(store.SQL(`UPDATE members SET seen = $2 WHERE id = $1`, id, store.Message(seen)).Announcing(topic, id))
}

var errRevoked = status.Error(codes.Unauthenticated, "the gateway has revoked this membership: join again with a new code from `reins pair`")

// Admit implements rpc.Admit. Certificates are checked only at the handshake, so it also ends the call on revocation.
func (m *Members) Admit(ctx context.Context, id string) (context.Context, error) {
	ctx = m.calls.Track(ctx, id)
	member := m.Get(id)
	if member == nil || member.RevokedAt != nil {
		return nil, errRevoked
	}
	return rpc.WithMemberName(ctx, member.Name), nil
}
