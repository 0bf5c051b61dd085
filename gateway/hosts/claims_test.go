package hosts

import (
	"testing"
	"time"

	"github.com/reins/reins/gateway/schema"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/store"
	"github.com/reins/reins/services/store/testdb"
)

// noRuns is the observer of hosts that run nothing.
type noRuns struct{ Observer }

func (noRuns) Adopt(*Host) error  { return nil }
func (noRuns) Gone(*Host, string) {}

func TestAHostThatComesBackAtTheLastMomentIsKept(t *testing.T) {
	_, url := testdb.Start(t)
	db, err := store.OpenPostgres(t.Context(), testdb.Settings(url, "replica", schema.Migrations))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	settings := &config.Config{}
	settings.Gateway.HostGrace = time.Hour
	s := &Server{Local: &Host{}, Replica: db.Replica(), Settings: func() *config.Config { return settings }, SandboxAlive: func(string) bool { return true }}
	s.Start(t.Context(), noRuns{})
	host := s.Sandbox("a")
	if err := s.hold(host); err != nil {
		t.Fatal(err)
	} else if err := db.Replica().CatchUp(); err != nil {
		t.Fatal(err)
	}
	host.giveUp(noRuns{}, "silent")
	// A link has got this far when Tend looks.
	err = s.hold(host)
	if s.publish(host); err != nil || !host.Held() {
		t.Errorf("the link would be accepted for a host that no replica has: %v", err)
	}
}
