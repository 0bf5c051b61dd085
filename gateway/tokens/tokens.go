// Package tokens keeps the bearer tokens of the HTTP door. Only their hashes are stored.
package tokens

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/audit"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/store"
)

// prefix lets secret scanners, and Reins's own filter, recognise a token.
const prefix = "reins_"

const topic = "tokens"

type hash = [sha256.Size]byte

type entry struct {
	token *pb.Token
	// valid ends when the token is revoked.
	valid  context.Context
	revoke context.CancelFunc
}

func newEntry(token *pb.Token) *entry {
	added := &entry{token: token}
	added.valid, added.revoke = context.WithCancel(context.Background())
	return added
}

// Tokens is the set of valid tokens.
type Tokens struct {
	db     *store.DB
	audit  *audit.Log
	mu     sync.RWMutex
	byHash map[hash]*entry
}

// Open loads the tokens, so that no request has to ask the database.
func Open(ctx context.Context, db *store.DB, log *audit.Log) (*Tokens, error) {
	tokens := &Tokens{db: db, audit: log, byHash: map[hash]*entry{}}
	return tokens, db.Follow(ctx, topic, tokens.load)
}

func (t *Tokens) load(ctx context.Context, id string) error {
	query, stored := store.SQL(`SELECT secret_hash, token FROM tokens`), map[hash]*pb.Token{}
	if id != "" {
		query = store.SQL(`SELECT secret_hash, token FROM tokens WHERE id = $1`, id)
	}
	if err := t.db.Each(ctx, query, func(rows *sql.Rows) (bool, error) {
		var secretHash, encoded []byte
		if err := rows.Scan(&secretHash, &encoded); err != nil || len(secretHash) != sha256.Size {
			return true, err
		}
		stored[hash(secretHash)] = &pb.Token{}
		return true, proto.Unmarshal(encoded, stored[hash(secretHash)])
	}); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if id == "" || len(stored) == 0 {
		for key, known := range t.byHash {
			if stored[key] == nil && (id == "" || known.token.Id == id) {
				known.revoke()
				delete(t.byHash, key)
			}
		}
	}
	for key, token := range stored {
		if t.byHash[key] == nil {
			t.byHash[key] = newEntry(token)
		}
	}
	return nil
}

// change returns once a change of a token is in force on every replica.
func (t *Tokens) change(id string, write, entry store.Statement) error {
	return t.db.Exclusively(topic, func() error {
		_, err := t.db.WriteSynced(write.Announcing(topic, id), entry)
		return err
	})
}

// Create returns a new token and its secret. A ttl of 0 never ends.
func (t *Tokens) Create(by *pb.Actor, agentID, sessionKey string, requireSandbox bool, ttl time.Duration) (*pb.Token, string, error) {
	token := &pb.Token{Id: strings.ToLower(rand.Text()[:8]), AgentId: agentID, SessionKey: sessionKey, RequireSandbox: requireSandbox, CreatedAt: timestamppb.Now()}
	if ttl > 0 {
		token.ExpiresAt = timestamppb.New(time.Now().Add(ttl))
	}
	secret := prefix + token.Id + "_" + rand.Text()
	secretHash := sha256.Sum256([]byte(secret))
	insert := store.SQL(`INSERT INTO tokens (id, secret_hash, token) VALUES ($1, $2, $3)`, token.Id, secretHash[:], store.Message(token))
	if err := t.change(token.Id, insert, t.entry(pb.AuditKind_AUDIT_KIND_TOKEN_CREATED, by, token)); err != nil {
		return nil, "", err
	}
	return token, secret, nil
}

func (t *Tokens) entry(kind pb.AuditKind, by *pb.Actor, token *pb.Token) store.Statement {
	return t.audit.Entry(&pb.AuditEntry{
		Kind: kind, Actor: by, Target: token.Id, AgentId: token.AgentId, SessionKey: token.SessionKey, Detail: audit.Terms(token.ExpiresAt, token.RequireSandbox),
	})
}

// List returns the tokens, oldest first.
func (t *Tokens) List() []*pb.Token {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var tokens []*pb.Token
	for _, found := range t.byHash {
		tokens = append(tokens, found.token)
	}
	slices.SortFunc(tokens, func(a, b *pb.Token) int { return a.CreatedAt.AsTime().Compare(b.CreatedAt.AsTime()) })
	return tokens
}

// Revoke deletes a token, named by its id or its secret.
func (t *Tokens) Revoke(ctx context.Context, id string) error {
	if rest, isSecret := strings.CutPrefix(id, prefix); isSecret {
		id, _, _ = strings.Cut(rest, "_")
	}
	stored, err := t.db.Query(ctx, store.SQL(`SELECT token FROM tokens WHERE id = $1`, id), store.Decoded[pb.Token])
	if err != nil {
		return err
	} else if len(stored) == 0 {
		return status.Errorf(codes.NotFound, "there is no token %.20q: see `reins token list`", id)
	}
	return t.change(id, store.SQL(`DELETE FROM tokens WHERE id = $1`, id), t.entry(pb.AuditKind_AUDIT_KIND_TOKEN_REVOKED, audit.By(ctx), stored[0]))
}

var (
	errUnknown = status.Error(codes.Unauthenticated, "the token is unknown or was revoked: make one with `reins token create --agent ID`")
	errRevoked = status.Error(codes.Unauthenticated, "the token was revoked during this call, whose command may have started")
	errExpired = status.Error(codes.Unauthenticated, "the token has expired: make a new one with `reins token create --agent ID`")
)

// Authenticate returns a context that names the token's agent, and that ends
// when the token is revoked or the returned function is called.
func (t *Tokens) Authenticate(ctx context.Context, secret string) (context.Context, context.CancelFunc, error) {
	t.mu.RLock()
	found := t.byHash[sha256.Sum256([]byte(secret))]
	t.mu.RUnlock()
	if found == nil {
		return nil, nil, errUnknown
	}
	token := found.token
	if token.ExpiresAt != nil && time.Now().After(token.ExpiresAt.AsTime()) {
		return nil, nil, errExpired
	}
	var confinement string
	if token.RequireSandbox {
		confinement = "token"
	}
	ctx, cancel := context.WithCancelCause(identity.WithCaller(ctx, identity.Caller{
		ID: identity.ID{Role: identity.Agent, Name: token.AgentId}, AgentID: token.AgentId, Token: token.Id, SessionKey: token.SessionKey, Confinement: confinement,
	}))
	stop := context.AfterFunc(found.valid, func() { cancel(errRevoked) })
	return ctx, func() { stop(); cancel(nil) }, nil
}
