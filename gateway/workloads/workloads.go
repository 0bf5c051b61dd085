// Package workloads lets Kubernetes's pods in by their service account tokens: as agents, or as the nodes of a pool.
package workloads

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/metadata"

	"github.com/reins/reins/gateway/hosts"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/kube"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/workload"
)

const (
	// accountPrefix begins the login id of an agent's service account, which takes a member's place in a certificate.
	accountPrefix = "serviceaccount:"
	// certificateLifetime is an agent's. It also ends with the token.
	certificateLifetime = 10 * time.Minute
	tendEvery           = time.Second
	// tendUnusedEvery applies while no service account is mapped.
	tendUnusedEvery = time.Minute
)

// Config is what a Service depends on.
type Config struct {
	Authority *identity.Authority
	Hosts     *hosts.Server
	Settings  func() *config.Config
	// Others admits the certificates that are not of pods.
	Others rpc.Admit
	// Dismiss ends the commands of a login.
	Dismiss func(*pb.Member)
	Log     hclog.Logger
}

// Service implements WorkloadService.
type Service struct {
	Config
	reviewer *reviewer
	// used tells Run that a service account has been mapped after all.
	used  chan struct{}
	calls rpc.Calls

	mu sync.Mutex
	// mappings are those that were in force, and so may have calls or commands here.
	mappings map[mapping]bool
}

// mapping is a service account as one agent.
type mapping struct{ account, agent string }

// New returns a service that reaches for Kubernetes only when it is shown a token.
func New(config Config) *Service {
	s := &Service{Config: config, reviewer: newReviewer(sync.OnceValues(kube.InCluster)), used: make(chan struct{}, 1), mappings: map[mapping]bool{}}
	s.follow()
	return s
}

func (s *Service) noteUse() {
	select {
	case s.used <- struct{}{}:
	default:
	}
}

// Takes reports whether a bearer token is for this service to check. Reins's own have no dots.
func (s *Service) Takes(token string) bool { return strings.Count(token, ".") == 2 }

// identify returns what a token proves, and what the settings make of that. Pool is empty for an agent.
func (s *Service) identify(token, pool, address string) (pod, config.ServiceAccount, error) {
	settings := s.Settings().Workloads
	// Such a gateway may have no cluster, or no right to ask it.
	if len(settings.ServiceAccounts) == 0 {
		return pod{}, config.ServiceAccount{}, unauthenticated("this is no token of Reins, and no service account is mapped: set workloads.serviceAccounts in reins.json, or agents.ID.serviceAccounts in the chart")
	}
	s.noteUse()
	proven, err := s.reviewer.review(token, settings.Audience, address)
	account, mapped := settings.ServiceAccounts[proven.account]
	switch {
	case err != nil:
	case !mapped && pool == "":
		err = rpc.Denied(`the service account %s is no agent: set workloads.serviceAccounts[%[1]q].agent in reins.json, or agents.ID.serviceAccounts in the chart`, proven.account)
	case !mapped:
		err = rpc.Denied(`the service account %s is in no pool: set workloads.serviceAccounts[%[1]q].pool in reins.json`, proven.account)
	case account.Pool != pool && account.Pool != "":
		err = rpc.Denied("the service account %s can only join the pool %s", proven.account, account.Pool)
	case account.Pool != pool:
		err = rpc.Denied("the service account %s is an agent, and can't be a node", proven.account)
	}
	return proven, account, err
}

// Authenticate is like that of the gateway's own tokens. The context also ends when the mapping is removed.
func (s *Service) Authenticate(ctx context.Context, token, address string) (context.Context, context.CancelFunc, error) {
	proven, account, err := s.identify(token, "", address)
	if err != nil {
		return nil, nil, err
	}
	ctx, release := context.WithCancel(identity.WithCaller(ctx, identity.Caller{
		ID: identity.ID{Role: identity.Agent, Name: account.Agent}, AgentID: account.Agent, Member: accountPrefix + proven.account,
	}))
	return s.during(ctx, mapping{proven.account, account.Agent}), release, nil
}

func (m mapping) String() string { return m.account + " " + m.agent }

func (m mapping) removed() error {
	return unauthenticated("the service account %s is no longer the agent %s", m.account, m.agent)
}

func (m mapping) in(settings *config.Config) bool {
	return settings.Workloads.ServiceAccounts[m.account].Agent == m.agent
}

// Unmapped reports whether a service account started a run, and is no longer its agent.
func Unmapped(run *pb.RunRecord, settings *config.Config) bool {
	account, isAccount := strings.CutPrefix(run.LoginId, accountPrefix)
	return isAccount && !mapping{account, run.AgentId}.in(settings)
}

// during returns a context that ends with a mapping.
func (s *Service) during(ctx context.Context, m mapping) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteUse()
	s.mappings[m] = true
	return s.calls.Track(ctx, m.String())
}

// ExchangeToken implements WorkloadService.
func (s *Service) ExchangeToken(ctx context.Context, request *pb.ExchangeTokenRequest) (*pb.ExchangeTokenResponse, error) {
	proven, account, err := s.identify(request.Token, request.Pool, rpc.PeerAddress(ctx))
	if err != nil {
		return nil, err
	}
	signing, err := rpc.ProvenKey(request.CertificateRequest)
	if err != nil {
		return nil, err
	} else if account.Pool != "" {
		return s.join(ctx, proven, account, signing)
	}
	certificate, err := s.Authority.IssueSignIn(identity.ID{Role: identity.Agent, Name: account.Agent}, accountPrefix+proven.account,
		signing.PublicKey, min(certificateLifetime, time.Until(proven.expiry)))
	return &pb.ExchangeTokenResponse{Certificate: certificate}, err
}

// Admit implements rpc.Admit.
func (s *Service) Admit(ctx context.Context, id string) (context.Context, error) {
	account, isAgent := strings.CutPrefix(id, accountPrefix)
	if !isAgent {
		if err := s.checkNode(ctx, id); err != nil {
			return nil, err
		}
		return s.Others(ctx, id)
	}
	certificate := rpc.PeerCertificate(ctx)
	m := mapping{account, certificate.Subject.CommonName}
	if !m.in(s.Settings()) {
		return nil, m.removed()
	}
	if time.Now().After(certificate.NotAfter) {
		token := strings.Join(metadata.ValueFromIncomingContext(ctx, workload.TokenHeader), "")
		if token == "" {
			return nil, unauthenticated("the certificate of %s has expired: exchange the token again, and reconnect", account)
		} else if proven, _, err := s.identify(token, "", rpc.PeerAddress(ctx)); err != nil {
			return nil, err
		} else if proven.account != account {
			return nil, unauthenticated("this connection is of the service account %s, and the token is not", account)
		}
	}
	return s.during(ctx, m), nil
}

// Run cuts off what the settings no longer map, and prunes the pools, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var pools gardener
	for pause, used := tendEvery, (chan struct{})(nil); ; {
		select {
		case <-time.After(pause):
		case <-used:
		case <-ctx.Done():
			return
		}
		settings := s.Settings()
		if pause, used = tendEvery, nil; len(settings.Workloads.ServiceAccounts) == 0 {
			pause, used = tendUnusedEvery, s.used
		}
		for _, m := range s.follow() {
			s.Dismiss(&pb.Member{Id: accountPrefix + m.account, Role: string(identity.Agent)})
		}
		if pools.due(settings, s.Hosts.Patience()) {
			s.reviewer.expire()
			if err := s.tendPools(&pools); err != nil && ctx.Err() == nil {
				s.Log.Warn("could not prune the pools", "error", err)
			}
		}
	}
}

// follow ends the calls of the mappings that the settings have lost, and returns those. It notes the others
// even if no call has used them here: their commands may have come by another replica, or before a restart.
func (s *Service) follow() (ended []mapping) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Read under the lock, they are no older than those that admitted any call.
	settings := s.Settings()
	for m := range s.mappings {
		if !m.in(settings) {
			s.calls.End(m.String(), m.removed())
			delete(s.mappings, m)
			ended = append(ended, m)
		}
	}
	for name, account := range settings.Workloads.ServiceAccounts {
		if account.Agent != "" {
			s.mappings[mapping{name, account.Agent}] = true
		}
	}
	return ended
}
