package store

import (
	"errors"
	"sync"
)

// engine is the one connection that writes.
type engine interface {
	// commit applies all of a batch or none of it.
	commit(batch []*write) error
	close() error
}

// writer owns the engine. Writes that arrive while it is busy share the next transaction, and so its sync.
type writer struct {
	engine   engine
	requests chan *write
	closing  chan struct{}
	running  sync.WaitGroup
}

type write struct {
	statements []Statement
	synced     bool
	changed    int64
	done       chan error
}

func startWriter(engine engine) *writer {
	w := &writer{engine: engine, requests: make(chan *write), closing: make(chan struct{})}
	w.running.Go(w.run)
	return w
}

func (w *writer) close() error {
	close(w.closing)
	w.running.Wait()
	return w.engine.close()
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
	for {
		select {
		case first := <-w.requests:
			batch := w.gather(first)
			err := w.engine.commit(batch)
			for i, request := range batch {
				if err != nil && len(batch) > 1 && !Unreachable(err) {
					// One bad write must not fail its neighbours.
					request.done <- w.engine.commit(batch[i : i+1])
				} else {
					request.done <- err
				}
			}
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
