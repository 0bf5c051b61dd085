// Package conversations keeps what /exec has set for each conversation.
package conversations

import (
	"cmp"
	"context"
	"database/sql"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/store"
)

const (
	topic       = "conversations"
	pinLifetime = 31 * 24 * time.Hour
)

// Key names a conversation.
type Key struct{ AgentID, SessionKey string }

// Settings holds the few conversations that have any, so that no command has to ask the database.
type Settings struct {
	db  *store.DB
	mu  sync.RWMutex
	all map[Key]*pb.Conversation
}

// Open loads the settings, and keeps them current.
func Open(ctx context.Context, db *store.DB) (*Settings, error) {
	s := &Settings{db: db}
	return s, db.Follow(ctx, topic, s.load)
}

func (s *Settings) load(ctx context.Context, changed string) error {
	const selectAll = `SELECT agent_id, session_key, settings FROM conversations`
	var only Key
	query, found := store.SQL(selectAll), map[Key]*pb.Conversation{}
	if only.AgentID, only.SessionKey, _ = strings.Cut(changed, " "); changed != "" {
		query = store.SQL(selectAll+` WHERE agent_id = $1 AND session_key = $2`, only.AgentID, only.SessionKey)
	}
	_, err := s.db.Query(ctx, query, func(rows *sql.Rows) (key Key, err error) {
		var data []byte
		if err := rows.Scan(&key.AgentID, &key.SessionKey, &data); err != nil {
			return key, err
		}
		found[key] = &pb.Conversation{}
		return key, proto.Unmarshal(data, found[key])
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if changed == "" {
		s.all = found
	} else if s.all[only] = found[only]; found[only] == nil {
		delete(s.all, only)
	}
	return nil
}

// Get returns a conversation's settings, which must not be changed, or nil.
func (s *Settings) Get(key Key) *pb.Conversation {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.all[key]
}

// Change stores what change makes of a conversation's settings, and the other statements, unless it fails.
func (s *Settings) Change(key Key, change func(*pb.Conversation) error, with ...store.Statement) error {
	return s.db.Exclusively(topic, func() error {
		changed := cmp.Or(proto.CloneOf(s.Get(key)), &pb.Conversation{})
		if err := change(changed); err != nil {
			return err
		}
		write := store.SQL(`DELETE FROM conversations WHERE agent_id = $1 AND session_key = $2`, key.AgentID, key.SessionKey)
		if proto.Size(changed) > 0 {
			write = store.SQL(`INSERT INTO conversations (agent_id, session_key, settings) VALUES ($1, $2, $3)
				ON CONFLICT (agent_id, session_key) DO UPDATE SET settings = $3`, key.AgentID, key.SessionKey, store.Message(changed))
		}
		_, err := s.db.WriteSynced(append(with, write.Announcing(topic, key.AgentID+" "+key.SessionKey))...)
		return err
	})
}

// ExpirePins forgets the nodes that selectors chose long ago. Agents cause those, in any number of conversations.
func (s *Settings) ExpirePins(now time.Time) error {
	stale := func(set *pb.Conversation) bool {
		return set.PinsUsedAt != nil && now.Sub(set.PinsUsedAt.AsTime()) > pinLifetime
	}
	s.mu.RLock()
	var keys []Key
	for key, set := range s.all {
		if stale(set) {
			keys = append(keys, key)
		}
	}
	s.mu.RUnlock()
	for _, key := range keys {
		err := s.Change(key, func(set *pb.Conversation) error {
			if stale(set) {
				set.Pins, set.PinsUsedAt, set.MovedFrom = nil, nil, nil
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
