package store

import "time"

// OnWrite has observe told of each write that someone waits for.
func (db *DB) OnWrite(observe func(took time.Duration, err error)) { db.observe.Store(&observe) }

func (db *DB) write(synced bool, statements []Statement) (int64, error) {
	observe := db.observe.Load()
	if observe == nil {
		return db.apply(synced, statements)
	}
	began := time.Now()
	changed, err := db.apply(synced, statements)
	(*observe)(time.Since(began), err)
	return changed, err
}

// Replicas counts the live processes that use the database, with this one.
func (db *DB) Replicas() int {
	if db.replica == nil {
		return 1
	}
	return 1 + len(db.replica.Peers())
}
