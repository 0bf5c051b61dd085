package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/pause"
)

// replicaTables hold nothing that outlasts the replicas, and so have no format version.
const replicaTables = `
CREATE TABLE IF NOT EXISTS replicas (id BIGINT PRIMARY KEY, address TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS claims (name TEXT PRIMARY KEY, replica BIGINT NOT NULL REFERENCES replicas ON DELETE CASCADE, active BOOLEAN NOT NULL DEFAULT FALSE)`

const (
	replicasTopic       = "replicas"
	lookEvery           = 400 * time.Millisecond
	redialEvery         = 100 * time.Millisecond
	predecessorPatience = 4 * time.Second
	// settling is how long after an outage the others get to come back, before they count as dead.
	settling = 5 * time.Second
)

// Peer is a live replica.
type Peer struct {
	ID      int64
	Address string
}

// Replica is this process among those that share a PostgreSQL database. It lives as
// long as its row. The others delete that row, and with it its claims, once they find
// its advisory lock free; and it writes only through the connection that holds the lock.
type Replica struct {
	Peer
	db     *DB
	engine *postgres
	config *pgx.ConnConfig
	// alive ends when the replica leaves or is fenced.
	alive   context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup

	mu     sync.Mutex
	peers  map[int64]Peer
	claims map[string]Claim
	// onClaim hears of each claim that is made, changed or dropped.
	onClaim func(name string)
	// echoes has a channel for each round of Settle or CatchUp.
	echoes map[string]chan int64
}

// ErrFenced is why a replica must stop.
var ErrFenced = errors.New("this process was out of touch with the database, and must be started again")

func newReplica(db *DB, engine *postgres, config *pgx.ConnConfig) *Replica {
	r := &Replica{
		Peer: Peer{rand.Int64(), engine.Address}, db: db, engine: engine, config: config,
		claims: map[string]Claim{}, onClaim: func(string) {}, echoes: map[string]chan int64{},
	}
	r.alive, r.end = context.WithCancelCause(context.Background())
	return r
}

// Replica returns nil for SQLite.
func (db *DB) Replica() *Replica { return db.replica }

// Serving returns a context that also ends, with the cause ErrFenced, when this process must stop.
func (db *DB) Serving(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if r := db.replica; r != nil {
		context.AfterFunc(r.alive, func() { cancel(context.Cause(r.alive)) })
	}
	return ctx, func() { cancel(nil) }
}

// Fence is for a replica that has heard from another that it counts as dead.
func (r *Replica) Fence() { r.end(fmt.Errorf("%w: the others have taken over its work", ErrFenced)) }

// Connected reports whether the replica can write, and hears of the others' changes.
func (r *Replica) Connected() bool { return r.engine.conn.Load() != nil && !r.engine.deaf.Load() }

// Peers returns the other replicas, as last heard.
func (r *Replica) Peers() []Peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(r.peers)), func(peer Peer) bool { return peer.ID == r.ID })
}

func (r *Replica) join(ctx context.Context) error {
	conn, err := r.lock(ctx)
	if err != nil {
		return err
	}
	r.engine.conn.Store(conn)
	r.workers.Go(r.keep)
	// The server takes a moment to notice that a predecessor was killed.
	for limit := time.Now().Add(predecessorPatience); ; time.Sleep(redialEvery) {
		joined, err := r.db.Write(SQL(`INSERT INTO replicas SELECT $1, $2 WHERE NOT EXISTS
			(SELECT 1 FROM replicas WHERE (address = '' OR $2 = '') AND NOT pg_try_advisory_xact_lock(id))`, r.ID, r.Address).InTurn(replicasTopic).Announcing(replicasTopic, ""),
			// The dead ones that it could not be beside must not come back.
			SQL(`DELETE FROM replicas WHERE id <> $1 AND (address = '' OR $2 = '') AND EXISTS (SELECT 1 FROM replicas WHERE id = $1)`, r.ID, r.Address))
		if err != nil {
			return err
		}
		if joined > 0 {
			break
		} else if time.Now().After(limit) {
			return fmt.Errorf("another process has the schema %s of this database: stop it, or give each replica its $%s", r.engine.Schema, home.ReplicaVariable)
		}
	}
	listener, err := r.listen(ctx)
	if err != nil {
		return err
	}
	r.workers.Go(func() { r.hear(listener) })
	if err := errors.Join(r.db.Follow(ctx, replicasTopic, r.loadPeers), r.db.Follow(ctx, claimsTopic, r.loadClaims)); err != nil {
		return err
	}
	return r.Settle()
}

// lock returns a connection that holds the replica's lock, and that the server ends if it falls silent.
func (r *Replica) lock(ctx context.Context) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	config, silence := r.config.Copy(), strconv.FormatInt(r.engine.Silence.Milliseconds(), 10)
	if config.RuntimeParams["tcp_user_timeout"] = silence; r.Address != "" {
		config.RuntimeParams["idle_session_timeout"] = silence
	}
	// A replica that stops in the middle of a write is not idle.
	config.RuntimeParams["tcp_keepalives_idle"], config.RuntimeParams["tcp_keepalives_interval"] = "1", "1"
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock($1)`, r.ID); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

// keep holds the lock, and buries the replicas that have lost theirs.
func (r *Replica) keep() {
	var suspects []int64
	for calmAt := time.Now(); pause.For(r.alive, lookEvery); {
		if r.engine.conn.Load() == nil {
			r.engine.Log.Error("lost the database, redialing")
			for !r.relock() {
				if !pause.For(r.alive, redialEvery) {
					return
				}
			}
			calmAt, suspects = time.Now().Add(settling), nil
		}
		// This is also the heartbeat.
		r.db.WriteBehind(SQL(`SELECT 1`))
		if time.Now().After(calmAt) && len(r.Peers()) > 0 {
			before := suspects
			suspects = r.unlocked()
			// What fails now is tried at the next look.
			_ = r.bury(slices.DeleteFunc(before, func(id int64) bool { return !slices.Contains(suspects, id) }))
		}
	}
}

func (r *Replica) relock() bool {
	conn, err := r.lock(r.alive)
	if err != nil {
		return false
	}
	var remains bool
	if err = conn.QueryRow(r.alive, `SELECT EXISTS (SELECT 1 FROM replicas WHERE id = $1)`, r.ID).Scan(&remains); err == nil && remains {
		r.engine.conn.Store(conn)
		r.engine.Log.Info("the database is back")
		return true
	} else if err == nil {
		r.Fence()
	}
	hangUp(conn)
	return false
}

// unlocked returns the replicas whose lock is free, or none if that can't be told in good time for the next heartbeat.
func (r *Replica) unlocked() []int64 {
	ctx, cancel := context.WithTimeout(r.alive, r.engine.Silence/3)
	defer cancel()
	// Unlike a try at the lock, this can't make a replica look alive to another that looks at the same moment.
	ids, _ := query(ctx, r.db.pool, SQL(`SELECT id FROM replicas WHERE id NOT IN (SELECT classid::BIGINT << 32 | objid::BIGINT
		FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND granted)`), Value[int64])
	return ids
}

func (r *Replica) bury(ids []int64) error {
	for _, id := range ids {
		buried, err := r.db.Write(SQL(`DELETE FROM replicas WHERE id = $1 AND id <> $2 AND pg_try_advisory_xact_lock($1)`, id, r.ID).Announcing(replicasTopic, ""))
		if err != nil {
			return err
		} else if buried > 0 {
			r.engine.Log.Warn("a replica has died, and its work is free to take over", "replica", id)
		}
	}
	return nil
}

func (r *Replica) loadPeers(ctx context.Context, _ string) error {
	peers := map[int64]Peer{}
	if _, err := r.db.Query(ctx, SQL(`SELECT id, address FROM replicas`), func(rows *sql.Rows) (peer Peer, err error) {
		err = rows.Scan(&peer.ID, &peer.Address)
		peers[peer.ID] = peer
		return peer, err
	}); err != nil {
		return err
	}
	if _, remains := peers[r.ID]; !remains {
		r.Fence()
	}
	r.mu.Lock()
	r.peers = peers
	r.mu.Unlock()
	r.replaceClaims(nil, func(_ string, claim Claim) bool { return peers[claim.Owner.ID].ID == 0 })
	return nil
}

// leave frees the replica's claims at once.
func (r *Replica) leave() {
	r.end(nil)
	r.workers.Wait()
	// If this fails, the others find the lock free.
	r.db.WriteBehind(SQL(`DELETE FROM replicas WHERE id = $1`, r.ID).Announcing(replicasTopic, ""))
}
