package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/reins/reins/services/pause"
)

// Notices arrive in the order of their commits. So a replica that answers a call has loaded all that was announced before it.
const (
	callTopic = "call"
	echoTopic = "echo"
	// markTopic is a call that only its sender answers.
	markTopic = "mark"
)

// Announce tells the followers of a topic in all replicas, and may be lost only in an outage, after which they load everything.
func (r *Replica) Announce(topic, key string) {
	r.db.WriteBehind(SQL(`SELECT 1`).Announcing(topic, key))
}

func (r *Replica) listen(ctx context.Context) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, r.config)
	if err != nil {
		return nil, err
	}
	if _, err = conn.Exec(ctx, `LISTEN `+pgx.Identifier{r.engine.Schema}.Sanitize()); err == nil {
		err = r.db.topics.reload(ctx)
	}
	if err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

// hear passes notices to their followers for as long as the replica lives.
func (r *Replica) hear(conn *pgx.Conn) {
	for conn != nil {
		if r.hearOne(conn) == nil {
			continue
		}
		r.engine.deaf.Store(true)
		hangUp(conn)
		for conn = nil; conn == nil && pause.For(r.alive, redialEvery); {
			conn, _ = r.listen(r.alive)
		}
		r.engine.deaf.Store(conn == nil)
	}
}

func (r *Replica) hearOne(conn *pgx.Conn) error {
	quiet, cancel := context.WithTimeout(r.alive, r.engine.Silence)
	defer cancel()
	notification, err := conn.WaitForNotification(quiet)
	ctx, cancel := context.WithTimeout(r.alive, writeTimeout)
	defer cancel()
	if err != nil {
		return conn.Ping(ctx)
	}
	var heard notice
	if err := json.Unmarshal([]byte(notification.Payload), &heard); err != nil {
		return err
	}
	switch heard.Topic {
	case callTopic:
		r.Announce(echoTopic, fmt.Sprint(heard.Key, " ", r.ID))
	case markTopic:
		r.echo(heard.Key, r.ID)
	case echoTopic:
		round, from, _ := strings.Cut(heard.Key, " ")
		id, _ := strconv.ParseInt(from, 10, 64)
		r.echo(round, id)
	default:
		return r.db.topics.deliver(ctx, heard)
	}
	return nil
}

func (r *Replica) echo(round string, from int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case r.echoes[round] <- from:
	default:
	}
}

// CatchUp returns once this replica has loaded all that has been announced so far.
func (r *Replica) CatchUp() error { return r.sound(markTopic, nil) }

// Settle is CatchUp for every replica. One that does not answer is about to be buried, or to load everything.
func (r *Replica) Settle() error { return r.sound(callTopic, r.Peers()) }

func (r *Replica) sound(topic string, awaited []Peer) error {
	round, echoes := rand.Text(), make(chan int64, len(awaited)+8)
	r.mu.Lock()
	r.echoes[round] = echoes
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.echoes, round)
	}()
	if _, err := r.db.Write(SQL(`SELECT 1`).Announcing(topic, round)); err != nil {
		return err
	}
	awaited = append(awaited, r.Peer)
	for limit := time.Now().Add(2 * r.engine.Silence); len(awaited) > 0; {
		select {
		case id := <-echoes:
			awaited = slices.DeleteFunc(awaited, func(peer Peer) bool { return peer.ID == id })
		case <-time.After(lookEvery):
			live, late := r.Peers(), time.Now().After(limit)
			if late && slices.Contains(awaited, r.Peer) {
				return unreachable{errors.New("its notifications do not arrive: connect to it directly, not through a transaction pooler")}
			}
			awaited = slices.DeleteFunc(awaited, func(peer Peer) bool { return peer != r.Peer && (late || !slices.Contains(live, peer)) })
			if slices.ContainsFunc(awaited, func(peer Peer) bool { return peer != r.Peer }) {
				// One that is joining or redialing has missed the call.
				r.Announce(topic, round)
			}
		}
	}
	return nil
}

func (r *Replica) exclusively(topic string, change func() error) error {
	ctx, cancel := context.WithTimeout(r.alive, 2*writeTimeout)
	defer cancel()
	if err := r.engine.locked(ctx, r.db.pool, "changing "+topic, func() error {
		if err := r.CatchUp(); err != nil {
			return err
		}
		return change()
	}); err != nil {
		return err
	}
	return r.Settle()
}
