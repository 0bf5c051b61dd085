// Package grants keeps what people have allowed for good on pools, whose nodes keep nothing. It verifies no grant: nodes do.
package grants

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/reins/reins/gateway/audit"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalsfile"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/grant"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/store"
)

const (
	topic = "grants"
	// maxBytes bounds an agent's grants on one pool, which go with each of its starts.
	maxBytes = 256 << 10
)

type entry struct {
	signed *pb.Grant
	claims *pb.Grant_Claims
}

func decode(signed *pb.Grant) (entry, error) {
	e := entry{signed, &pb.Grant_Claims{}}
	return e, proto.Unmarshal(signed.Claims, e.claims)
}

func (e entry) describe() (lines []string) {
	for _, rule := range grant.Rules(e.claims) {
		lines = append(lines, fmt.Sprintf("the allowlist of %s on the pool %s: %s (id %s)", e.claims.AgentId, e.claims.Pool, approvalsfile.Describe(rule), rule.ID))
	}
	return lines
}

// Grants holds all of them in memory.
type Grants struct {
	db    *store.DB
	audit *audit.Log

	mu     sync.RWMutex
	byPool map[string][]entry
}

// Open loads the grants.
func Open(ctx context.Context, db *store.DB, log *audit.Log) (*Grants, error) {
	g := &Grants{db: db, audit: log, byPool: map[string][]entry{}}
	return g, db.Follow(ctx, topic, g.load)
}

func (g *Grants) load(ctx context.Context, pool string) error {
	stored, err := g.db.Query(ctx, store.SQL(`SELECT signed FROM grants WHERE pool = $1 OR $1 = '' ORDER BY expires_at, approval_id`, pool), store.Decoded[pb.Grant])
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if delete(g.byPool, pool); pool == "" {
		clear(g.byPool)
	}
	for _, signed := range stored {
		if e, err := decode(signed); err == nil {
			g.byPool[e.claims.Pool] = append(g.byPool[e.claims.Pool], e)
		}
	}
	return nil
}

// inForce returns a pool's unexpired grants: an agent's, or with "" everyone's.
func (g *Grants) inForce(pool, agentID string) (found []entry) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	now := time.Now()
	for _, e := range g.byPool[pool] {
		if (agentID == "" || e.claims.AgentId == agentID) && e.claims.ExpiresAt.AsTime().After(now) {
			found = append(found, e)
		}
	}
	return found
}

// For returns what goes with an agent's start on a node of a pool. A node of none gets nil.
func (g *Grants) For(pool, agentID string) (signed []*pb.Grant) {
	for _, e := range g.inForce(pool, agentID) {
		signed = append(signed, e.signed)
	}
	return signed
}

// Rules returns what is granted on a pool, by agent.
func (g *Grants) Rules(pool string) map[string][]config.Rule {
	rules := map[string][]config.Rule{}
	for _, e := range g.inForce(pool, "") {
		rules[e.claims.AgentId] = append(rules[e.claims.AgentId], grant.Rules(e.claims)...)
	}
	return rules
}

func (g *Grants) record(by *pb.Actor, sign string, e entry) store.Statement {
	changes := e.describe()
	for i := range changes {
		changes[i] = sign + redact.Text(changes[i])
	}
	return g.audit.Entry(&pb.AuditEntry{
		Kind: pb.AuditKind_AUDIT_KIND_POLICY_CHANGED, Actor: by, AgentId: e.claims.AgentId, ApprovalId: e.claims.ApprovalId,
		Host: "pool " + e.claims.Pool, Target: topic, Changes: changes,
	})
}

// Keep stores a grant that a node of the pool asked for, and returns once every replica has it. It may be repeated.
func (g *Grants) Keep(pool string, signed *pb.Grant) error {
	added, err := decode(signed)
	if err != nil {
		return err
	} else if added.claims.Pool != pool {
		return fmt.Errorf("the node is not of the pool %.70q", added.claims.Pool)
	}
	return g.db.Exclusively(topic, func() error {
		size := len(signed.Claims)
		for _, e := range g.inForce(pool, added.claims.AgentId) {
			if size += len(e.signed.Claims); e.claims.ApprovalId == added.claims.ApprovalId {
				return nil
			}
		}
		if size > maxBytes {
			return fmt.Errorf("the agent's grants on the pool %s would exceed %d KiB: revoke some", pool, maxBytes>>10)
		}
		_, err := g.db.WriteSynced(
			store.SQL(`DELETE FROM grants WHERE expires_at < $1`, time.Now().UnixMilli()),
			store.SQL(`INSERT INTO grants (approval_id, pool, expires_at, signed) VALUES ($1, $2, $3, $4)`,
				added.claims.ApprovalId, pool, added.claims.ExpiresAt.AsTime().UnixMilli(), store.Message(signed)).Announcing(topic, pool),
			g.record(nil, "+ ", added))
		return err
	})
}

// Revoke removes an agent's grants that have an id, or a rule with a pattern, and describes their rules.
func (g *Grants) Revoke(by *pb.Actor, pool, agentID, idOrPattern string) (removed []string, err error) {
	err = g.db.Exclusively(topic, func() error {
		var writes []store.Statement
		for _, e := range g.inForce(pool, agentID) {
			if e.claims.ApprovalId == idOrPattern || slices.ContainsFunc(e.claims.Rules, func(rule *pb.Grant_Rule) bool { return rule.Pattern == idOrPattern }) {
				writes = append(writes, store.SQL(`DELETE FROM grants WHERE approval_id = $1`, e.claims.ApprovalId).Announcing(topic, pool), g.record(by, "- ", e))
				removed = append(removed, e.describe()...)
			}
		}
		if len(writes) == 0 {
			return nil
		}
		_, err := g.db.WriteSynced(writes...)
		return err
	})
	return removed, err
}
