package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reins/reins/gateway/hosts"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/runview"
)

const (
	// askNodesAfter lets one look at a busy node's policy serve for many commands.
	askNodesAfter = 2 * time.Second
	maxAsking     = 16
)

// PolicyWatch notes changes of policy: in the gateway's own files as they take effect, and
// on a node when it has connected or judged a command. It passes all that hosts say on to its Observer.
type PolicyWatch struct {
	hosts.Observer
	log       *Log
	settings  *config.File[*config.Config]
	approvals *config.File[[]byte]
	// asking is held while nodes are asked, so that an older answer never follows a newer one.
	asking sync.Mutex
	// judged says that the local host, which reads its file by itself, has started a command.
	judged chan struct{}

	mu      sync.Mutex
	due     map[*hosts.Host]bool
	someDue chan struct{}
}

func localFile(name string) policyFile { return policyFile{name, string(config.HostGateway), name} }

func nodeFile(host *hosts.Host, name string) policyFile {
	return policyFile{host.ID.String() + "/" + name, host.Name, name}
}

func isNode(host *hosts.Host) bool {
	return host.ID.Role == identity.Node && host.ID.Name != identity.Local
}

// WatchPolicy starts to follow the gateway's files.
func (l *Log) WatchPolicy(settings *config.File[*config.Config], approvals *config.File[[]byte], next hosts.Observer) *PolicyWatch {
	settings.OnChange(func(text []byte) { l.saw(localFile(config.FileName), l.settingsOf(text)) })
	approvals.OnChange(func(text []byte) { l.saw(localFile(config.ApprovalsFileName), l.settingsOf(text)) })
	return &PolicyWatch{
		Observer: next, log: l, settings: settings, approvals: approvals,
		judged: make(chan struct{}, 1), due: map[*hosts.Host]bool{}, someDue: make(chan struct{}, 1),
	}
}

// Connected implements hosts.Observer.
func (w *PolicyWatch) Connected(link *hosts.Link, runIDs []string) {
	w.suspect(link.Host)
	w.Observer.Connected(link, runIDs)
}

// Started implements hosts.Observer.
func (w *PolicyWatch) Started(link *hosts.Link, started *pb.Started) error {
	if w.suspect(link.Host); !isNode(link.Host) {
		signal(w.judged)
	}
	return w.Observer.Started(link, started)
}

// Finished implements hosts.Observer.
func (w *PolicyWatch) Finished(link *hosts.Link, finished *pb.Finished) error {
	w.suspect(link.Host)
	return w.Observer.Finished(link, finished)
}

func (w *PolicyWatch) suspect(host *hosts.Host) {
	if !isNode(host) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.due[host] = true
	signal(w.someDue)
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// Run looks at the policy of hosts that have been active, until ctx ends.
func (w *PolicyWatch) Run(ctx context.Context) {
	var asks sync.WaitGroup
	defer asks.Wait()
	for someDue, timeUp := w.someDue, (<-chan time.Time)(nil); ; {
		select {
		case <-w.judged:
			w.approvals.Refresh()
		case <-someDue:
			someDue, timeUp = nil, time.After(askNodesAfter)
		case <-timeUp:
			someDue = w.someDue
			asks.Go(func() { w.askNodes(ctx) })
		case <-ctx.Done():
			return
		}
	}
}

// Look is a source for BeforeReading.
func (w *PolicyWatch) Look(ctx context.Context) {
	w.settings.Refresh()
	w.approvals.Refresh()
	ctx, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	w.askNodes(ctx)
}

func (w *PolicyWatch) askNodes(ctx context.Context) {
	w.asking.Lock()
	defer w.asking.Unlock()
	w.mu.Lock()
	due := slices.Collect(maps.Keys(w.due))
	clear(w.due)
	w.mu.Unlock()
	var asks errgroup.Group
	asks.SetLimit(maxAsking)
	for _, host := range due {
		asks.Go(func() error {
			if w.ask(ctx, host); ctx.Err() != nil {
				w.suspect(host)
			}
			return nil
		})
	}
	_ = asks.Wait()
}

// ask leaves a node that does not answer for its next link or command.
func (w *PolicyWatch) ask(ctx context.Context, host *hosts.Host) {
	if host.Link() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	reply, err := host.Call(ctx, &pb.Call{Operation: &pb.Call_Policy{Policy: &pb.PolicyEdit{Agent: identity.DefaultName}}})
	if err != nil {
		return
	}
	var levels []string
	for _, level := range reply.GetPolicy().GetPolicy().GetLevels() {
		if level.Security+level.Ask != "" {
			levels = append(levels, runview.OneLine(fmt.Sprintf("%s: security %q, ask %q", level.Layer, level.Security, level.Ask), 300))
		}
	}
	slices.Sort(levels)
	w.log.saw(nodeFile(host, config.FileName), levels)
	w.log.saw(nodeFile(host, config.ApprovalsFileName), w.log.settingsOf(reply.GetPolicy().GetDocument()))
}

// Edit runs what changes a host's approvals file, and credits the change to the caller.
func (w *PolicyWatch) Edit(ctx context.Context, host *hosts.Host, edit func()) {
	file, look := localFile(config.ApprovalsFileName), w.approvals.Refresh
	if isNode(host) {
		file, look = nodeFile(host, config.ApprovalsFileName), func() { w.ask(context.WithoutCancel(ctx), host) }
	}
	w.asking.Lock()
	defer w.asking.Unlock()
	look()
	defer w.log.editing(file, By(ctx))()
	edit()
	look()
}
