package harness

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// TokenReviews is a TLS server that follows Kubernetes's TokenReview API.
type TokenReviews struct {
	// Env makes it a gateway's cluster.
	Env []string
	// Count is how many reviews it was asked for. While Down is set, it answers none.
	Count atomic.Int32
	Down  atomic.Bool

	issued sync.Map
}

// Projection is what a token is made out to. The default audience is "reins", and the default lifetime an hour.
type Projection struct {
	// Account is "namespace/name".
	Account, Pod, Node, Audience string
	Lifetime                     time.Duration
}

// NewTokenReviews returns a server that ends with the test.
func NewTokenReviews(t *testing.T) *TokenReviews {
	t.Helper()
	reviews := &TokenReviews{}
	reviews.Env = ServeKubernetes(t, http.HandlerFunc(reviews.serve))
	return reviews
}

// UnknownToken looks like a token, and was never issued.
func UnknownToken(lifetime time.Duration) string {
	claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(lifetime).Unix())
	return "e30." + base64.RawURLEncoding.EncodeToString(claims) + "." + rand.Text()
}

// Issue returns a token.
func (s *TokenReviews) Issue(p Projection) string {
	token := UnknownToken(cmp.Or(p.Lifetime, time.Hour))
	s.issued.Store(token, p)
	return token
}

func (s *TokenReviews) serve(w http.ResponseWriter, r *http.Request) {
	var review struct {
		Spec struct {
			Token     string
			Audiences []string
		}
	}
	switch s.Count.Add(1); {
	case s.Down.Load():
		http.Error(w, "etcd is away", http.StatusInternalServerError)
		return
	case r.Header.Get("Authorization") != "Bearer "+AccountToken:
		http.Error(w, "Unauthorized", http.StatusUnauthorized)
		return
	case r.Method != http.MethodPost || r.URL.Path != "/apis/authentication.k8s.io/v1/tokenreviews" || json.NewDecoder(r.Body).Decode(&review) != nil:
		http.NotFound(w, r)
		return
	}
	status := Args{"user": Args{}, "error": "invalid bearer token"}
	issued, _ := s.issued.Load(review.Spec.Token)
	if p, known := issued.(Projection); known && slices.Contains(review.Spec.Audiences, cmp.Or(p.Audience, "reins")) {
		extra := Args{}
		if p.Pod != "" {
			const prefix = "authentication.kubernetes.io/"
			extra = Args{prefix + "pod-name": []string{p.Pod}, prefix + "pod-uid": []string{"uid-" + p.Pod}, prefix + "node-name": []string{p.Node}}
		}
		status = Args{
			"authenticated": true, "audiences": []string{cmp.Or(p.Audience, "reins")},
			"user": Args{"username": "system:serviceaccount:" + strings.Replace(p.Account, "/", ":", 1), "extra": extra},
		}
	}
	w.WriteHeader(http.StatusCreated)
	_, _ = w.Write(Args{"kind": "TokenReview", "apiVersion": "authentication.k8s.io/v1", "status": status}.JSON())
}
