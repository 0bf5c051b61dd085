// Package doctor looks at a home and its services, for `reins status` and `reins doctor`.
// It changes nothing, starts no service and runs no agent's command.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
)

// patience is how long a service gets to answer. It is long, so that a machine that is only busy is not called stuck.
const patience = 20 * time.Second

// Level is how much a finding matters.
type Level string

// The levels.
const (
	OK Level = "ok"
	// Warning is for what works, but likely not as wanted or not for long.
	Warning Level = "warning"
	// Problem is for what makes commands fail, or exposes the state.
	Problem Level = "problem"
)

// Finding is one result of a check.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	// Fix is absent only for OK.
	Fix string `json:"fix,omitempty"`
}

// exam is one check, with what all checks share.
type exam struct {
	dir    home.Dir
	status Status
	// settings and rules are nil while their file is broken.
	settings *config.Config
	rules    *config.Approvals
	// node and login are this machine's places at other gateways, or nil.
	node, login *pairing.Membership
	// gateway is this machine's own, or nil unless that answers.
	gateway *client.Client

	check    string
	findings []Finding
}

// Examine runs every check. One that does not apply has no finding.
func Examine(ctx context.Context, dir home.Dir) []Finding {
	shared := exam{dir: dir, status: settledStatus(ctx, dir)}
	// The checks tell of these errors.
	shared.settings, _ = config.Open(string(dir)).Load()
	shared.rules, _ = config.OpenApprovals(string(dir)).Load()
	shared.node, _ = pairing.Load(dir.Paired())
	shared.login, _ = client.Contexts{Home: dir}.Remote()
	if shared.status.Gateway.Ready {
		if gateway, err := client.Local(ctx, client.Options{Home: dir, NoStart: true}); err == nil {
			defer gateway.Close()
			shared.gateway = gateway
		}
	}
	checks := []struct {
		name string
		run  func(*exam, context.Context)
	}{
		{"home", (*exam).home}, {"disk", (*exam).disk}, {"settings", (*exam).files}, {"programs", (*exam).programs},
		{"databases", (*exam).databases}, {"certificates", (*exam).certificates}, {"ports", (*exam).ports}, {"services", (*exam).services},
		{"containment", (*exam).containment}, {"shell", (*exam).shell}, {"sandboxes", (*exam).sandboxes},
		{"gateways", (*exam).gateways}, {"nodes", (*exam).nodes}, {"approvals", (*exam).approvals},
	}
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	results := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() {
			own := shared
			own.check = check.name
			check.run(&own, ctx)
			results[i] = own.findings
		})
	}
	running.Wait()
	return slices.Concat(results...)
}

// settledStatus gives a host that runs as long to answer as the others, though the gateway waits less for it.
func settledStatus(ctx context.Context, dir home.Dir) Status {
	for limit := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		if s := inspect(ctx, dir, patience); s.Host.Ready || s.Host.Pid == 0 || !s.Gateway.Ready || time.Now().After(limit) {
			return s
		}
	}
}

func (e *exam) note(level Level, message, fix string) {
	if found := (Finding{e.check, level, message, fix}); !slices.Contains(e.findings, found) {
		e.findings = append(e.findings, found)
	}
}

// passed says what was seen, unless the check has found something.
func (e *exam) passed(format string, args ...any) {
	if len(e.findings) == 0 {
		e.note(OK, fmt.Sprintf(format, args...), "")
	}
}

// servesLocally is false for a machine that is only a node or a client of other gateways.
func (e *exam) servesLocally() bool {
	return e.dir.HasGateway() || e.node == nil && e.login == nil
}

// agents returns main and those that either file names. The settings must have been read.
func (e *exam) agents() []string {
	ids := append(e.settings.AgentIDs(), identity.DefaultName)
	if e.rules != nil {
		for id := range e.rules.Agents {
			if id != "*" {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
