// Package members keeps who has joined the gateway: nodes, and remote operators
// and agents. It knows nothing about links or runs.
package members

import (
	"context"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/store"
)

// Members holds all of them in memory, revoked ones too. What it returns must not be changed.
type Members struct {
	db        *store.DB
	authority *identity.Authority
	attempts  attempts
	record    Recorder

	// writing is held across each change and its write, and mu only to swap the result in.
	writing sync.Mutex
	mu      sync.RWMutex
	byID    map[string]*entry
	byKey   map[string]*entry
	// byName has only those that are not revoked.
	byName map[string]*entry
}

type entry struct {
	member *pb.Member
	// valid ends when the member is revoked.
	valid  context.Context
	revoke context.CancelFunc
}

// Open loads the members.
func Open(ctx context.Context, db *store.DB, authority *identity.Authority, record Recorder) (*Members, error) {
	m := &Members{db: db, authority: authority, record: record, byID: map[string]*entry{}, byKey: map[string]*entry{}, byName: map[string]*entry{}}
	stored, err := store.Query(ctx, db, store.SQL(`SELECT member FROM members`), store.Decoded[pb.Member])
	for _, member := range stored {
		m.put(member)
	}
	return m, err
}

func (m *Members) put(member *pb.Member) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.byID[member.Id]
	if e == nil {
		e = &entry{}
		e.valid, e.revoke = context.WithCancel(context.Background())
		m.byID[member.Id], m.byKey[string(member.PublicKey)] = e, e
	}
	if e.member = member; member.RevokedAt == nil {
		m.byName[member.Name] = e
		return
	}
	if e.revoke(); m.byName[member.Name] == e {
		delete(m.byName, member.Name)
	}
}

func (m *Members) in(index map[string]*entry, key string) *pb.Member {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if e := index[key]; e != nil {
		return e.member
	}
	return nil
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
	members := make([]*pb.Member, 0, len(m.byName))
	for _, e := range m.byName {
		members = append(members, e.member)
	}
	m.mu.RUnlock()
	slices.SortFunc(members, func(a, b *pb.Member) int { return strings.Compare(a.Name, b.Name) })
	return members
}

// Change stores what change makes of a member, unless it fails.
func (m *Members) Change(by *pb.Actor, name string, change func(*pb.Member) error) (*pb.Member, error) {
	m.writing.Lock()
	defer m.writing.Unlock()
	member := proto.CloneOf(m.Named(name))
	if member == nil {
		return nil, status.Errorf(codes.NotFound, "nothing named %.70q has joined: see `reins nodes list --all`", name)
	} else if err := change(member); err != nil {
		return nil, err
	} else if _, err := m.db.WriteSynced(update(member), m.record(changeEntry(by, member))); err != nil {
		return nil, err
	}
	m.put(member)
	return member, nil
}

func update(member *pb.Member) store.Statement {
	return store.SQL(`UPDATE members SET member = $2 WHERE id = $1`, member.Id, store.Message(member))
}

// Seen notes what a node said when it connected.
func (m *Members) Seen(id string, facts *pb.NodeFacts, address string) {
	m.writing.Lock()
	defer m.writing.Unlock()
	if member := proto.CloneOf(m.Get(id)); member != nil {
		member.Facts, member.Address, member.ConnectedAt = facts, address, timestamppb.Now()
		m.put(member)
		m.db.WriteBehind(update(member))
	}
}

var errRevoked = status.Error(codes.Unauthenticated, "the gateway has revoked this membership: join again with a new code from `reins pair`")

// Admit implements rpc.Admit. Certificates are checked only at the handshake, so it also ends the call on revocation.
func (m *Members) Admit(ctx context.Context, id string) (context.Context, error) {
	m.mu.RLock()
	e := m.byID[id]
	m.mu.RUnlock()
	if e == nil || e.valid.Err() != nil {
		return nil, errRevoked
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(e.valid, func() { cancel(errRevoked) })
	context.AfterFunc(ctx, func() { stop() })
	return ctx, nil
}
