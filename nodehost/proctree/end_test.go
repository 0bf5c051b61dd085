package proctree

import (
	"reflect"
	"testing"
	"testing/synctest"
	"time"
)

// immortal stands for a process stuck in the kernel, which no test can make.
// It lists nothing until it is killed, so no real signal is sent.
type immortal struct {
	killed   time.Time
	recycled bool
}

var stuck = Process{Pid: 7, Name: "stuck"}

func (c *immortal) members() []member {
	if c.killed.IsZero() {
		return nil
	}
	return []member{{Process: stuck}}
}

func (c *immortal) kill() {
	if c.killed.IsZero() {
		c.killed = time.Now()
	}
}

func (c *immortal) recycle() { c.recycled = true }

func TestSurvivors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box, began := &immortal{}, time.Now()
		tree := newTree(stuck.Pid, box)
		if got, want := tree.End(sigTerm), (Ending{Signal: sigKill, Survivors: []Process{stuck}}); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if grace, wait := box.killed.Sub(began), time.Since(box.killed); grace != 2*time.Second || wait != 5*time.Second {
			t.Errorf("killed after %v, and gave up %v later", grace, wait)
		}
		if tree.Release(); box.recycled {
			t.Error("recycled with a survivor inside")
		}
		if tree.finish(Status{}, nil); !box.recycled {
			t.Error("not recycled when the survivor went")
		}
	})
}
