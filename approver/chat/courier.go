package chat

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

const (
	// failurePause follows any failure at a target, so that a dead one gets a call a second at most.
	failurePause  = time.Second
	maxRetryPause = time.Minute
	// maxRetryAfter keeps a wild header from silencing a target for good.
	maxRetryAfter = time.Hour
	// updateWindow is how long after a request's expiry its message is still worth updating.
	updateWindow = 24 * time.Hour
	// stopGrace lets a call finish when the approver stops, so that its message isn't posted again.
	stopGrace = 2 * time.Second
)

// courier keeps one target's messages in step with the queue, one call at a time.
type courier struct {
	bot   *bot
	key   string
	place Place
	wake  signal
	stop  context.CancelFunc
	// stopping is closed by stop, and done once the courier has ended.
	stopping <-chan struct{}
	done     chan struct{}
	// problem and settings, the version that it last woke for, are guarded by the hub's lock.
	problem  string
	settings *config.Config

	// deliveries are by request, and nil until they are loaded.
	deliveries map[string]*delivery
	quietUntil time.Time
}

// delivery is one request's message.
type delivery struct {
	summary    *pb.Approval
	ref, stage string
	quietUntil time.Time

	// unsure says that it may have been posted although it has no ref.
	unsure   bool
	failures int
	retryAt  time.Time
}

// startCourier takes over from the target's earlier courier, if any, once that has ended.
func (h *Hub) startCourier(ctx context.Context, t target, earlier *courier) *courier {
	ctx, stop := context.WithCancel(ctx)
	c := &courier{bot: t.bot, key: t.key(), place: Place{t.To, t.Thread}, wake: make(signal, 1), stop: stop, stopping: ctx.Done(), done: make(chan struct{})}
	h.workers.Go(func() {
		defer close(c.done)
		if earlier != nil {
			earlier.stop()
			<-earlier.done
		}
		c.run(ctx)
	})
	return c
}

func (c *courier) stopped() bool {
	select {
	case <-c.stopping:
		return true
	default:
		return false
	}
}

func (c *courier) run(ctx context.Context) {
	for ctx.Err() == nil {
		var retry <-chan time.Time
		if next := c.round(ctx); !next.IsZero() {
			retry = time.After(time.Until(next))
		}
		select {
		case <-c.wake:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func (c *courier) report(err error) { c.bot.note(&c.problem, "can't deliver to a chat service", err) }

// round sends what is due, up to the first failure. It returns when to go on, or zero if nothing is left.
func (c *courier) round(ctx context.Context) (next time.Time) {
	if err := c.load(ctx); err != nil {
		c.report(err)
		return time.Now().Add(failurePause)
	} else if time.Now().Before(c.quietUntil) {
		return c.quietUntil
	}
	for _, d := range c.outdated() {
		if ctx.Err() != nil {
			break
		} else if time.Now().Before(d.retryAt) {
			if next.IsZero() || d.retryAt.Before(next) {
				next = d.retryAt
			}
		} else if err := c.deliver(ctx, d); err != nil {
			c.failed(d, err)
			return c.quietUntil
		} else {
			d.failures = 0
		}
	}
	if next.IsZero() {
		c.report(nil)
	}
	return next
}

func (c *courier) load(ctx context.Context) error {
	if c.deliveries != nil {
		return nil
	}
	stored, err := c.bot.hub.table.messages(ctx, c.key)
	if err != nil {
		return err
	}
	c.deliveries = map[string]*delivery{}
	for _, d := range stored {
		if c.deliveries[d.summary.Id] = d; d.quietUntil.After(c.quietUntil) {
			c.quietUntil = d.quietUntil
		}
	}
	return nil
}

// outdated returns the messages that are missing or behind. Pending requests go first, since people wait for
// them, and then those that have failed least, so that one that the service refuses holds up no other.
func (c *courier) outdated() []*delivery {
	hub := c.bot.hub
	filters, resolved := hub.Settings().Chat, maps.Clone(c.deliveries)
	var pending []*delivery
	for _, approval := range hub.Queue.Pending() {
		d := c.deliveries[approval.Id]
		if d == nil && !approval.WithReviewer && filters.Covers(approval.Subject.AgentId, approval.SessionKey) {
			d = &delivery{summary: summarize(approval)}
			c.deliveries[approval.Id] = d
		}
		if delete(resolved, approval.Id); d != nil && d.stage != Stage(approval) {
			pending = append(pending, d)
		}
	}
	leastFailed := func(a, b *delivery) int { return cmp.Compare(a.failures, b.failures) }
	slices.SortStableFunc(pending, leastFailed)
	return append(pending, slices.SortedFunc(maps.Values(resolved), leastFailed)...)
}

func (c *courier) failed(d *delivery, err error) {
	c.report(err)
	c.bot.hub.Failures.Add(1)
	now := time.Now()
	c.quietUntil = now.Add(failurePause)
	if asked, limited := errors.AsType[RetryAfter](err); limited {
		c.quietUntil = now.Add(min(max(time.Duration(asked), failurePause), maxRetryAfter))
		d.quietUntil = c.quietUntil
		_ = c.bot.hub.table.save(c.key, d) // at worst a restart asks once too early
		return
	}
	d.retryAt = now.Add(backoff(d.failures, maxRetryPause))
	d.failures++
}

// deliver makes a message show its request as that is now.
func (c *courier) deliver(ctx context.Context, d *delivery) error {
	hub, service, id := c.bot.hub, c.bot.service, d.summary.Id
	approval, err := hub.Queue.Get(ctx, id)
	if status.Code(err) == codes.NotFound || time.Since(d.summary.ExpiresAt.AsTime()) > updateWindow {
		return c.forget(d)
	} else if err != nil {
		return err
	}
	var message Message
	if approval.Resolution != nil {
		message = ended(d.summary, approval.Resolution)
	} else {
		message, _ = asking(approval, hub.Link(id), service.Fits)
	}
	call, cancel := context.WithTimeout(context.WithoutCancel(ctx), Patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()

	if d.unsure {
		ref, err := service.Find(call, c.place, message)
		if err != nil {
			return err
		}
		d.ref, d.unsure = ref, false
	}
	if d.ref != "" {
		if err := service.Update(call, c.place, d.ref, message); errors.Is(err, ErrGone) {
			d.ref = ""
		} else if err != nil {
			return err
		}
	}
	if approval.Resolution != nil {
		return c.forget(d)
	} else if d.ref == "" {
		if err := c.post(call, d, message); err != nil {
			return err
		}
	}
	stage := d.stage
	d.stage = Stage(approval)
	if err = hub.table.save(c.key, d); err != nil {
		d.stage = stage
	}
	return err
}

// post first stores that it is about to, so that after a crash the message is looked for.
func (c *courier) post(ctx context.Context, d *delivery, message Message) error {
	if err := c.bot.hub.table.save(c.key, d); err != nil {
		return err
	}
	ref, err := c.bot.service.Post(ctx, c.place, message)
	if _, limited := errors.AsType[RetryAfter](err); err == nil {
		d.ref = ref
	} else if !limited {
		d.unsure = true
	}
	return err
}

func (c *courier) forget(d *delivery) error {
	err := c.bot.hub.table.forget(c.key, d.summary.Id)
	if err == nil {
		delete(c.deliveries, d.summary.Id)
	}
	return err
}
