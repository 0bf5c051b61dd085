package store

import (
	"context"
	"sync"
)

// notice says that what a key stands for has changed. An empty key stands for all of the topic.
type notice struct {
	Topic string `json:"topic"`
	Key   string `json:"key,omitempty"`
}

// Announcing has the topic's followers load the key again, in every replica, once the statement is committed.
func (s Statement) Announcing(topic, key string) Statement {
	s.notice = notice{topic, key}
	return s
}

// Load brings a copy in memory up to date for a key, or with "" for all. Loads come one at a time, and must not announce or wait for anything that does.
type Load func(ctx context.Context, key string) error

type topics struct {
	// loading keeps an older read from overwriting a newer one.
	loading   sync.Mutex
	followers map[string]Load
	// order has the topics as they were followed, since a later one may look at an earlier one's copy.
	order []string
	// changing has a mutex for each topic.
	changing sync.Map
}

// Follow calls load for everything now, and for each key that is announced from then on. A topic has one follower.
func (db *DB) Follow(ctx context.Context, topic string, load Load) error {
	t := &db.topics
	t.loading.Lock()
	defer t.loading.Unlock()
	if t.followers == nil {
		t.followers = map[string]Load{}
	}
	t.followers[topic], t.order = load, append(t.order, topic)
	return load(ctx, "")
}

func (t *topics) deliver(ctx context.Context, changed notice) error {
	t.loading.Lock()
	defer t.loading.Unlock()
	if load := t.followers[changed.Topic]; load != nil {
		return load(ctx, changed.Key)
	}
	return nil
}

// reload makes up for notices that were missed.
func (t *topics) reload(ctx context.Context) error {
	t.loading.Lock()
	defer t.loading.Unlock()
	for _, topic := range t.order {
		if err := t.followers[topic](ctx, ""); err != nil {
			return err
		}
	}
	return nil
}

// Exclusively runs change while no other of the topic runs in any replica, with the
// copy in memory up to date. It returns once every replica has loaded what change announced.
func (db *DB) Exclusively(topic string, change func() error) error {
	turn, _ := db.topics.changing.LoadOrStore(topic, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	if db.replica == nil {
		return change()
	}
	return db.replica.exclusively(topic, change)
}
