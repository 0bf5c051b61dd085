package hosts

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/gateway/members"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/store"
)

// Server accepts links, and has a Host for the gateway's machine and for each node.
type Server struct {
	Local    *Host
	Members  *members.Members
	Settings func() *config.Config
	Log      hclog.Logger
	// SandboxAlive reports whether a sandbox runs.
	SandboxAlive func(id string) bool
	// SandboxOutOfMemory reports whether one has died for lack of memory.
	SandboxOutOfMemory func(id string) bool
	// Replica is nil unless there may be others.
	Replica *store.Replica

	mu     sync.Mutex
	others map[identity.ID]*Host
	// These are set by Start.
	ctx      context.Context
	observer Observer
	began    time.Time
}

// Start tracks the hosts' leases, counted afresh from now, until ctx ends. It comes before any link.
func (s *Server) Start(ctx context.Context, observer Observer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ctx, s.observer, s.began = ctx, observer, time.Now()
	for _, host := range s.all() {
		s.track(host)
	}
	if s.Replica != nil {
		s.Replica.OnClaim(s.claimChanged)
	}
}

// all returns the hosts that have been needed so far. The caller holds the lock.
func (s *Server) all() []*Host { return append(slices.Collect(maps.Values(s.others)), s.Local) }

func (s *Server) track(host *Host) {
	host.update(func() {
		host.held, host.elsewhere = s.Replica == nil, s.claimedElsewhere(host.ID)
		host.leaseEnd = s.leaseFrom(s.began, host)
	})
	if s.Replica != nil {
		s.expect(host)
		return
	}
	host.watch(s.ctx, s.observer)
}

// Find returns the host with an identity, as a run's record has it. A revoked node has one too.
func (s *Server) Find(text string) *Host {
	switch id := identity.SplitID(text); {
	case id == s.Local.ID:
		return s.Local
	case id.Role == identity.Sandbox:
		return s.Sandbox(id.Name)
	default:
		return s.Node(id.Name)
	}
}

// Node returns a member's host.
func (s *Server) Node(id string) *Host {
	return s.other(identity.ID{Role: identity.Node, Name: id}, func(host *Host) {
		host.Name, host.Remedy = "node "+cmp.Or(s.Members.Get(id).GetName(), id), "start reins-node there, or see its log"
		if member := s.Members.Get(id); member == nil || member.Pod != nil {
			host.Remedy = "its pod is restarting or gone"
		}
	})
}

// Sandbox returns the host inside a sandbox.
func (s *Server) Sandbox(id string) *Host {
	return s.other(identity.ID{Role: identity.Sandbox, Name: id}, func(host *Host) {
		host.Name, host.Remedy = "the sandbox", "the next command starts it again, or use `reins sandbox recreate`"
		host.Alive = func() bool { return !host.dropped.Load() && s.SandboxAlive(id) }
		host.OutOfMemory = func() bool { return s.SandboxOutOfMemory(id) }
	})
}

// DropSandboxes forgets the hosts of sandboxes that are gone, but for those that kept picks. One that starts again gets a new Host.
func (s *Server) DropSandboxes(kept func(id string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, host := range s.others {
		if link, gone, _ := host.state(); id.Role == identity.Sandbox && link == nil && gone && host.Running.Load() == 0 && (s.Replica == nil || !host.Held()) && !kept(id.Name) {
			host.dropped.Store(true)
			delete(s.others, id)
		}
	}
}

func (s *Server) other(id identity.ID, describe func(*Host)) *Host {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.others[id] == nil {
		if s.others == nil {
			s.others = map[identity.ID]*Host{}
		}
		s.others[id] = &Host{ID: id}
		if describe(s.others[id]); s.observer != nil {
			s.track(s.others[id])
		}
	}
	return s.others[id]
}

// Nodes returns the paired nodes by name. If one has exactly the given name or id, it returns only that.
func (s *Server) Nodes(exactly string) []*pb.Node {
	candidates := []*pb.Member{s.Members.Named(exactly)}
	if candidates[0].GetRole() != string(identity.Node) {
		candidates = s.Members.List()
	}
	var nodes []*pb.Node
	for _, member := range candidates {
		if member.Role == string(identity.Node) {
			host := s.Node(member.Id)
			nodes = append(nodes, &pb.Node{Member: member, Connected: s.Connected(host), Running: host.Running.Load() + host.RunningElsewhere.Load()})
		}
	}
	return nodes
}

// Revoked gives up a node's runs at once. Its link ends with its membership.
func (s *Server) Revoked(id string) {
	host := s.Node(id)
	host.turn.Lock()
	defer host.turn.Unlock()
	why := " was revoked"
	if s.departed(host) {
		why = " has left its pool"
	}
	host.giveUp(s.observer, host.Name+why)
}

// Drain asks every host to hang up and redial, since a long stream never hears that its server is going away.
func (s *Server) Drain() {
	s.mu.Lock()
	hosts := s.all()
	s.mu.Unlock()
	var links []*Link
	for _, host := range hosts {
		if link := host.Link(); link != nil {
			link.Send(&pb.LinkResponse{Message: &pb.LinkResponse_Drain{Drain: true}})
			links = append(links, link)
		}
	}
	limit := time.After(drainTime)
	for _, link := range links {
		select {
		case <-link.ctx.Done():
		case <-limit:
			return
		}
	}
}
