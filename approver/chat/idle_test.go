package chat

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/approver/queue"
	"github.com/reins/reins/approver/schema"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/store"
)

func TestAHubWithoutTargetsSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "db"), schema.Migrations)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		requests, err := queue.Open(t.Context(), queue.Config{DB: db})
		if err != nil {
			t.Fatal(err)
		}
		var reads atomic.Int32
		hub := New(Config{DB: db, Queue: requests, Log: hclog.NewNullLogger(), Settings: func() *config.Config {
			reads.Add(1)
			return &config.Config{}
		}})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { hub.Run(ctx) })
		time.Sleep(time.Minute)
		if _, err := hub.ChatStatus(ctx, nil); err != nil || reads.Load() != 2 {
			t.Errorf("the settings were read %d times, want at the start and for the status: %v", reads.Load(), err)
		}
	})
}
