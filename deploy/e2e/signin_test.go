//go:build unix

package e2e

import (
	"net/http"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

func TestALinkSignsInOnce(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	if answer := w.SignIn().Fetch("/api/approvals"); answer.Code == http.StatusUnauthorized {
		t.Error(answer)
	}
}
