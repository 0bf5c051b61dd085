package daemon

import (
	"context"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/services/home"
)

func TestAClaimThatIsOutOfTimeGoesByTheLock(t *testing.T) {
	late, cancel := context.WithCancel(t.Context())
	cancel()
	dir := home.Dir(t.TempDir())
	first, err := Gateway.Claim(late, dir, hclog.NewNullLogger())
	if err != nil {
		t.Fatalf("with the lock free: %v", err)
	}
	defer first.Close()
	if _, err := Gateway.Claim(late, dir, hclog.NewNullLogger()); err == nil || !strings.Contains(err.Error(), "already running") {
		t.Errorf("with the lock held: %v", err)
	}
}
