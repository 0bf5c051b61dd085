package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
)

const checkpointEvery = 500

// writer owns the one connection that writes. Writes that arrive while it is
// busy share the next transaction, and so its sync.
type writer struct {
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
	synced   bool

	requests chan *write
	closing  chan struct{}
	// due asks for a checkpoint.
	due     chan struct{}
	workers sync.WaitGroup
}

type write struct {
	statements []Statement
	synced     bool
	changed    int64
	done       chan error
}

func startWriter(ctx context.Context, pool *sql.DB) (*writer, error) {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	w := &writer{
		conn: conn, prepared: map[string]*sql.Stmt{},
		requests: make(chan *write), closing: make(chan struct{}), due: make(chan struct{}, 1),
	}
	w.workers.Go(w.run)
	w.workers.Go(func() { w.checkpoint(pool) })
	return w, nil
}

func (w *writer) close() error {
	close(w.closing)
	w.workers.Wait()
	for _, statement := range w.prepared {
		_ = statement.Close()
	}
	return w.conn.Close()
}

// submit returns a write that is next in line, or that has failed.
func (w *writer) submit(synced bool, statements []Statement) *write {
	request := &write{statements: statements, synced: synced, done: make(chan error, 1)}
	select {
	case w.requests <- request:
	case <-w.closing:
		request.done <- errors.New("the database is closed")
	}
	return request
}

func (w *write) wait() (int64, error) {
	err := <-w.done
	return w.changed, err
}

func (w *writer) run() {
	for commits := 1; ; commits++ {
		select {
		case first := <-w.requests:
			batch := w.gather(first)
			err := w.commit(batch)
			for i, request := range batch {
				if err != nil && len(batch) > 1 {
					// One bad write must not fail its neighbours.
					request.done <- w.commit(batch[i : i+1])
				} else {
					request.done <- err
				}
			}
			if commits%checkpointEvery == 0 && len(w.due) == 0 {
				w.due <- struct{}{}
			}
		case <-w.closing:
			return
		}
	}
}

// checkpoint moves the log into the database beside the writer, which would
// otherwise stop to do so itself while commands wait.
func (w *writer) checkpoint(pool *sql.DB) {
	for {
		select {
		case <-w.due:
			// If this fails or falls behind, SQLite's own checkpoint takes over.
			_, _ = pool.ExecContext(context.Background(), "PRAGMA wal_checkpoint(PASSIVE)")
		case <-w.closing:
			return
		}
	}
}

func (w *writer) gather(first *write) []*write {
	batch := []*write{first}
	for {
		select {
		case next := <-w.requests:
			batch = append(batch, next)
		default:
			return batch
		}
	}
}

func (w *writer) commit(batch []*write) error {
	if err := w.setSynced(slices.ContainsFunc(batch, func(request *write) bool { return request.synced })); err != nil {
		return err
	}
	if len(batch) == 1 && len(batch[0].statements) == 1 {
		return w.apply(batch)
	}
	_, err := w.exec(SQL("BEGIN IMMEDIATE"))
	if err == nil {
		err = w.apply(batch)
	}
	if err == nil {
		_, err = w.exec(SQL("COMMIT"))
	}
	if err != nil {
		_, _ = w.exec(SQL("ROLLBACK"))
	}
	return err
}

func (w *writer) setSynced(synced bool) error {
	if synced == w.synced {
		return nil
	}
	// Not through exec: SQLite applies this pragma when it is prepared.
	pragma := "PRAGMA synchronous = NORMAL"
	if synced {
		pragma = "PRAGMA synchronous = FULL"
	}
	_, err := w.conn.ExecContext(context.Background(), pragma)
	if err == nil {
		w.synced = synced
	}
	return err
}

func (w *writer) apply(batch []*write) error {
	for _, request := range batch {
		for i, statement := range request.statements {
			changed, err := w.exec(statement)
			if err != nil {
				return err
			}
			if i == 0 {
				request.changed = changed
			}
		}
	}
	return nil
}

func (w *writer) exec(statement Statement) (int64, error) {
	prepared := w.prepared[statement.query]
	if prepared == nil {
		var err error
		if prepared, err = w.conn.PrepareContext(context.Background(), statement.query); err != nil {
			return 0, err
		}
		w.prepared[statement.query] = prepared
	}
	result, err := prepared.ExecContext(context.Background(), statement.args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
