package workloads

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/members"
	"github.com/reins/reins/services/kube"
	"github.com/reins/reins/services/rpc"
)

const (
	// verdictLifetime is how long the token of a deleted pod may go on working.
	verdictLifetime = 30 * time.Second
	maxVerdicts     = 10000
	maxTokenBytes   = 16 << 10
	reviewPatience  = 10 * time.Second
	maxReviews      = 8
	// Reviews that fail have a budget, whose second half is for addresses that have not been failing.
	failureBurst      = 100
	failuresPerSecond = 5
)

// pod is what a token proves. Only account and expiry are certain to be set.
type pod struct {
	// account is "namespace/name".
	account, name, uid, node string
	expiry                   time.Time
}

type tokenReview struct {
	Spec struct {
		Token     string   `json:"token"`
		Audiences []string `json:"audiences"`
	} `json:"spec"`
	Status struct {
		Authenticated bool     `json:"authenticated"`
		Audiences     []string `json:"audiences"`
		Error         string   `json:"error"`
		User          struct {
			Username string              `json:"username"`
			Extra    map[string][]string `json:"extra"`
		} `json:"user"`
	} `json:"status,omitzero"`
}

type verdict struct {
	pod     pod
	refusal error
	at      time.Time
}

// reviewer asks Kubernetes about tokens, as seldom as it can.
type reviewer struct {
	cluster  func() (*kube.Client, error)
	flights  singleflight.Group
	slots    chan struct{}
	budget   *rate.Limiter
	attempts members.Attempts

	mu sync.Mutex
	// Apart, so that bad tokens can't push good ones out.
	good, bad map[string]verdict
}

func newReviewer(cluster func() (*kube.Client, error)) *reviewer {
	return &reviewer{
		cluster: cluster, slots: make(chan struct{}, maxReviews), budget: rate.NewLimiter(failuresPerSecond, failureBurst),
		good: map[string]verdict{}, bad: map[string]verdict{},
	}
}

func unauthenticated(format string, args ...any) error {
	return status.Errorf(codes.Unauthenticated, format, args...)
}

// expiryOf reads a token without verifying it, which is good only for refusing it sooner.
func expiryOf(token string) (time.Time, error) {
	var claims struct {
		Exp int64 `json:"exp"`
	}
	if parts := strings.SplitN(token, ".", 4); len(parts) == 3 && len(token) <= maxTokenBytes {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims) // It then has no expiry.
	}
	expiry := time.Unix(claims.Exp, 0)
	if claims.Exp == 0 {
		return expiry, unauthenticated("this is not a projected service account token")
	} else if !time.Now().Before(expiry) {
		return expiry, unauthenticated("the service account token has expired: read its file again")
	}
	return expiry, nil
}

// review returns what a token from an address proves.
func (r *reviewer) review(token, audience, address string) (pod, error) {
	expiry, err := expiryOf(token)
	if err != nil {
		return pod{}, err
	}
	sum := sha256.Sum256([]byte(token))
	key := string(sum[:]) + audience
	found, known := r.recall(key)
	if time.Since(found.at) > verdictLifetime {
		shared, err, _ := r.flights.Do(key, func() (any, error) {
			fresh, err := r.ask(token, audience, address, known && found.refusal == nil)
			if fresh.pod.expiry = expiry; err == nil {
				r.remember(key, fresh)
			}
			return fresh, err
		})
		if err != nil {
			return pod{}, err
		}
		found = shared.(verdict)
	}
	return found.pod, found.refusal
}

func (r *reviewer) recall(key string) (verdict, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, known := r.good[key]
	if !known {
		found, known = r.bad[key]
	}
	return found, known
}

func (r *reviewer) remember(key string, fresh verdict) {
	r.mu.Lock()
	defer r.mu.Unlock()
	verdicts, others := r.good, r.bad
	if fresh.refusal != nil {
		verdicts, others = others, verdicts
	}
	delete(others, key)
	for evicted := range verdicts {
		if len(verdicts) < maxVerdicts {
			break
		}
		delete(verdicts, evicted)
	}
	verdicts[key] = fresh
}

// expire frees the verdicts that are of no more use.
func (r *reviewer) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.good, func(_ string, v verdict) bool { return time.Now().After(v.pod.expiry) })
	maps.DeleteFunc(r.bad, func(_ string, v verdict) bool { return time.Since(v.at) > verdictLifetime })
}

// ask fails if there is no verdict. A token that was good before needs no budget, so a flood locks out nobody who is in.
func (r *reviewer) ask(token, audience, address string, wasGood bool) (verdict, error) {
	// Others may share this review, so it does not end with one caller.
	ctx, cancel := context.WithTimeout(context.Background(), reviewPatience)
	defer cancel()
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return verdict{}, rpc.Unavailable("the Kubernetes API is slow to check tokens: try again")
	}
	if left := r.budget.Tokens(); !wasGood && (left < 1 || left < failureBurst/2 && r.attempts.Allow(address) != nil) {
		return verdict{}, rpc.Unavailable("too many checks of service account tokens have failed, so this one was not made: try again")
	}
	cluster, err := r.cluster()
	if err != nil {
		return verdict{}, rpc.Unavailable("the gateway can't check service account tokens: %v", err)
	}
	asked, began := &tokenReview{}, time.Now()
	asked.Spec.Token, asked.Spec.Audiences = token, []string{audience}
	answer, err := kube.Resource[tokenReview]{Client: cluster, Path: "/apis/authentication.k8s.io/v1/tokenreviews"}.Create(ctx, asked)
	if err != nil {
		r.budget.Allow()
		return verdict{}, rpc.Unavailable("the service account token could not be checked: %v", err)
	}
	proven, refusal := answer.proof(audience)
	if refusal != nil {
		r.budget.Allow()
		r.attempts.Failed(address)
	}
	return verdict{proven, refusal, began}, nil
}

func (t *tokenReview) proof(audience string) (pod, error) {
	account, isAccount := strings.CutPrefix(t.Status.User.Username, "system:serviceaccount:")
	switch {
	case !t.Status.Authenticated:
		return pod{}, unauthenticated("Kubernetes does not accept this token for the audience %q: %.200s", audience, t.Status.Error)
	// An authenticator that knows no audiences says yes without naming ours.
	case !slices.Contains(t.Status.Audiences, audience):
		return pod{}, unauthenticated("the token is not for the audience %q", audience)
	case !isAccount:
		return pod{}, unauthenticated("the token is not a service account's")
	}
	extra := func(name string) string {
		return strings.Join(t.Status.User.Extra["authentication.kubernetes.io/"+name], "")
	}
	return pod{account: strings.Replace(account, ":", "/", 1), name: extra("pod-name"), uid: extra("pod-uid"), node: extra("node-name")}, nil
}
