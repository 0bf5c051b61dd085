package queue

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/approver/schema"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/store"
)

// The approver used to log each of its tries, one a second.
func TestAnOutageIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := store.Open(t.Context(), t.TempDir()+"/approver.db", schema.Migrations)
		if err != nil {
			t.Fatal(err)
		}
		var log bytes.Buffer
		q, err := Open(t.Context(), Config{DB: db, Settings: func() *config.Config { return &config.Config{} }, Log: hclog.New(&hclog.LoggerOptions{Output: &log})})
		if closeErr := db.Close(); err != nil || closeErr != nil {
			t.Fatal(err, closeErr)
		}
		outage, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if q.Run(outage); strings.Count(log.String(), "\n") != 1 {
			t.Errorf("it logged:\n%s", &log)
		}
	})
}
