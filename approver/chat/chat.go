// Package chat posts requests for approval to chat services, keeps the messages up to date and takes
// people's answers. It knows no service: each has an adapter in a package below this one.
package chat

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/approver/queue"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/store"
)

const (
	// Patience bounds one call to a service.
	Patience = 20 * time.Second
	// reloadEvery is how soon a change of the settings or of a token's file is taken up, unless the hub is idle.
	reloadEvery = 2 * time.Second
	// maxListenPause keeps a bot that can't stay connected below Discord's 1,000 logins a day.
	maxListenPause = 2 * time.Minute
)

// Config is what a Hub depends on.
type Config struct {
	DB       *store.DB
	Queue    *queue.Queue
	Settings func() *config.Config
	// Adapters has a constructor for each channel that the settings can name.
	Adapters map[string]func(Account) (Service, error)
	// Link returns a request's address in the console.
	Link func(id string) string
	// Refused audits an answer that did not count.
	Refused func(who *pb.Actor, target, why string)
	Log     hclog.Logger
}

// Hub runs a listener for each bot in the settings, and a courier for each target. It implements ChatService.
type Hub struct {
	Config
	// Failures counts the deliveries that failed.
	Failures atomic.Int64
	table    table
	workers  sync.WaitGroup
	// loaded is closed once Run has read the settings.
	loaded chan struct{}
	// checks takes a channel, which Run closes once it has read them again.
	checks chan chan struct{}

	// mu guards what follows. It is never held across a call to a service.
	mu   sync.Mutex
	bots map[login]*bot
	// couriers are by target. One that was stopped stays, since its successor waits for it.
	couriers map[string]*courier
	// targets are those that have a bot now.
	targets []target
	// faults are what is wrong with the settings and tokens.
	faults []string
}

// login tells bots apart. Targets that share one must share its connection, since a service gives each answer to only one.
type login struct {
	channel string
	Account
}

type target struct {
	config.ChatTarget
	bot *bot
}

// New returns a hub that does nothing until Run.
func New(config Config) *Hub {
	return &Hub{
		Config: config, table: table{config.DB}, loaded: make(chan struct{}), checks: make(chan chan struct{}),
		bots: map[login]*bot{}, couriers: map[string]*courier{},
	}
}

// Run serves the targets until ctx ends.
func (h *Hub) Run(ctx context.Context) {
	defer h.workers.Wait()
	changed := make(signal, 1)
	h.workers.Go(func() {
		_ = h.Queue.Watch(ctx, func(*pb.Approval) error {
			changed.raise()
			return nil
		})
	})
	if err := h.table.prune(); err != nil {
		h.Log.Error("could not prune chat messages", "error", err)
	}
	hasTargets := h.reload(ctx, false)
	close(h.loaded)
	for {
		// With no target and no request, a new target can wait for the next request.
		var due <-chan time.Time
		if hasTargets || len(h.Queue.Pending()) > 0 {
			due = time.After(reloadEvery)
		}
		select {
		case <-changed:
			hasTargets = h.reload(ctx, true)
		case <-due:
			hasTargets = h.reload(ctx, false)
		case checked := <-h.checks:
			hasTargets = h.reload(ctx, false)
			close(checked)
		case <-ctx.Done():
			return
		}
	}
}

// signal wakes one goroutine, once for any number of calls.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// reload starts and stops workers to match the settings, and reports whether those have a target.
func (h *Hub) reload(ctx context.Context, wake bool) bool {
	settings := h.Settings()
	h.mu.Lock()
	defer h.mu.Unlock()
	faults, targets := slices.Clone(settings.Chat.Unused), []target(nil)
	for _, given := range settings.Chat.Targets {
		if b, err := h.botFor(ctx, given.Bot); err != nil {
			faults = append(faults, fmt.Sprintf("%s (%s): %v", given.Key, given.Bot.Channel, err))
		} else {
			targets = append(targets, target{given, b})
		}
	}
	for _, fault := range faults {
		if !slices.Contains(h.faults, fault) {
			h.Log.Warn("a chat setting can't be used", "problem", fault)
		}
	}
	h.faults, h.targets = faults, targets
	for key, b := range h.bots {
		if !slices.ContainsFunc(targets, func(t target) bool { return t.bot == b }) {
			b.stop()
			delete(h.bots, key)
		}
	}
	unused := maps.Clone(h.couriers)
	for _, t := range targets {
		key := t.key()
		if c := h.couriers[key]; c == nil || c.bot != t.bot || c.stopped() {
			h.couriers[key] = h.startCourier(ctx, t, c)
		} else if wake || c.settings != settings {
			c.settings = settings
			c.wake.raise()
		}
		delete(unused, key)
	}
	for _, c := range unused {
		c.stop()
	}
	return len(settings.Chat.Targets) > 0
}

func (t target) key() string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(t.Place()))) }

// botFor returns the bot that has these tokens now, which it starts if need be. The caller holds the lock.
func (h *Hub) botFor(ctx context.Context, given config.ChatBot) (*bot, error) {
	token, err := given.Token.Read()
	appToken, appErr := given.AppToken.Read()
	if err = cmp.Or(err, appErr); err != nil {
		return nil, err
	}
	key := login{given.Channel, Account{given.APIURL, token, appToken}}
	if b := h.bots[key]; b != nil {
		return b, nil
	}
	service, err := h.Adapters[key.channel](key.Account)
	if err != nil {
		return nil, err
	}
	b := &bot{hub: h, login: key, service: service}
	ctx, b.stop = context.WithCancel(ctx)
	h.bots[key] = b
	h.workers.Go(func() { b.listen(ctx) })
	return b, nil
}

// ChatStatus implements ChatService.
func (h *Hub) ChatStatus(ctx context.Context, _ *pb.ChatStatusRequest) (*pb.ChatStatusResponse, error) {
	checked := make(chan struct{})
	select {
	case h.checks <- checked:
		<-checked
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	problems := slices.Clone(h.faults)
	for _, t := range h.targets {
		if problem := t.bot.problem; problem != "" {
			problems = append(problems, fmt.Sprintf("%s (%s) gets no answers: %s", t.Key, t.Bot.Channel, problem))
		}
		if problem := h.couriers[t.key()].problem; problem != "" {
			problems = append(problems, fmt.Sprintf("%s (%s) has messages waiting: %s", t.Key, t.Bot.Channel, problem))
		}
	}
	return &pb.ChatStatusResponse{Problems: problems}, nil
}

// bot is a service as one login uses it. It implements Inbox.
type bot struct {
	login
	hub     *Hub
	service Service
	stop    context.CancelFunc
	// problem is guarded by the hub's lock.
	problem string
}

func (b *bot) listen(ctx context.Context) {
	for failures := 0; ; failures++ {
		start := time.Now()
		err := b.service.Listen(ctx, b)
		if ctx.Err() != nil {
			return
		} else if time.Since(start) > maxListenPause {
			failures = 0
		}
		b.Report(err)
		asked, _ := errors.AsType[RetryAfter](err)
		select {
		case <-time.After(max(time.Duration(asked), backoff(failures, maxListenPause))):
		case <-ctx.Done():
			return
		}
	}
}

// backoff doubles from a second.
func backoff(failures int, most time.Duration) time.Duration {
	return min(time.Second<<min(failures, 16), most)
}

// Report implements Inbox.
func (b *bot) Report(err error) { b.note(&b.problem, "can't listen to a chat service", err) }

// note keeps an error for `reins status`, and logs it unless it is a repeat. Errors may quote a token, or a URL that holds a secret.
func (b *bot) note(problem *string, what string, err error) {
	var text string
	if err != nil {
		var tokens redact.Secrets
		_, afterBotID, _ := strings.Cut(b.Token, ":")
		for _, token := range []string{b.Token, afterBotID, b.AppToken} {
			tokens.Add(token)
		}
		text = err.Error()
		if call, ok := errors.AsType[*url.Error](err); ok {
			text = strings.ReplaceAll(text, call.Error(), call.Err.Error())
		}
		text = excerpt(tokens.Mask(strings.TrimSpace(text)), maxExcerpt)
	}
	b.hub.mu.Lock()
	defer b.hub.mu.Unlock()
	if text != "" && text != *problem {
		b.hub.Log.Warn(what, "channel", b.channel, "error", text)
	}
	*problem = text
}
