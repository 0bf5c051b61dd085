// Package signin is how people get into the web console: one-time links, OIDC
// and sessions. It knows nothing about what the console shows.
//
// [Service.Guard] serves /signin and what is below it, wants a session for /api/,
// and passes on all else as it is. Behind it, [From] says who is asking.
//
// A session has two halves: a cookie, and a proof in the page's localStorage,
// which unlike a cookie is closed to other ports of the same host. So pages call
// /api/ through the module signin/session.js, and read live streams with its
// fetch, since EventSource and plain links can't send the proof. Their URLs must
// be relative, as the console may live below a path, and their scripts and
// styles must be files.
package signin

import (
	"context"
	"sync"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"

	"github.com/reins/reins/approver/trail"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/idtoken"
	"github.com/reins/reins/services/person"
	"github.com/reins/reins/services/seats"
	"github.com/reins/reins/services/store"
)

// Level is what a person may do. Each includes those below it, so they compare with <.
type Level = person.Level

// The levels.
const (
	Viewer   = person.Viewer
	Approver = person.Approver
	Admin    = person.Admin
)

// Person is who has signed in.
type Person struct {
	// Name is "local", a login's name, or what the OIDC provider calls the person.
	Name   string
	Level  Level
	Groups []string
	// Gateway calls with the person's own certificate, and is closed when the session ends.
	Gateway grpc.ClientConnInterface
}

type personKey struct{}

// From returns who made a request below /api/, whose context ends with the session. It panics for any other.
func From(ctx context.Context) *Person { return ctx.Value(personKey{}).(*Person) }

// Config is what a Service needs.
type Config struct {
	DB *store.DB
	// Gateway is called in the approver's own name, and GatewayAddress and Roots (a file) lead there in a person's.
	Gateway        grpc.ClientConnInterface
	GatewayAddress func() (string, error)
	Roots          string
	Settings       func() *config.Config
	// LocalURL is the listener's, which stands in for approver.publicUrl.
	LocalURL string
	// LevelOf returns the most that the decider who is calling may do.
	LevelOf func(context.Context) (Level, error)
	Trail   *trail.Trail
	Log     hclog.Logger
}

// Service signs people in. It implements ConsoleService.
type Service struct {
	config   Config
	gateway  pb.PeopleServiceClient
	provider idtoken.Provider
	open     seats.Calls

	mu sync.Mutex
	// live holds the sessions that were used since the start, by the hash of their proof.
	live map[string]*session
}

// New returns a service, which must be closed.
func New(config Config) *Service {
	return &Service{config: config, gateway: pb.NewPeopleServiceClient(config.Gateway), live: map[string]*session{}}
}

// Close ends the requests of all sessions. The sessions themselves go on after the next start.
func (s *Service) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.live {
		open.end()
	}
}

func (s *Service) settings() config.Console { return s.config.Settings().Approver.Console }

// URL returns the console's address, without a slash at its end.
func (s *Service) URL() string {
	if public := s.settings().PublicURL; public != nil {
		return public.String()
	}
	return s.config.LocalURL
}

// prefix returns the path below which the console lives, or "".
func (s *Service) prefix() string {
	if public := s.settings().PublicURL; public != nil {
		return public.Path
	}
	return ""
}
