// Package idtoken says who an OpenID Connect ID token stands for, and what they
// may do. The approver and the gateway each ask it for themselves.
package idtoken

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/person"
	"github.com/reins/reins/services/rpc"
)

const (
	// MaxAge is how long after its issue a token can still sign someone in. It leaves room for clocks that differ.
	MaxAge           = time.Hour
	providerPatience = 8 * time.Second
)

// WithClient makes calls to the provider give up in time.
func WithClient(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: providerPatience})
}

// Provider keeps what a provider has said of itself. It asks on first use, and again after a failure.
type Provider struct{ known atomic.Pointer[discovered] }

type discovered struct {
	issuer   string
	provider *oidc.Provider
}

// Discover returns the provider of the settings, which may be nil.
func (p *Provider) Discover(ctx context.Context, settings *config.OIDC) (*oidc.Provider, error) {
	if settings == nil {
		return nil, rpc.Denied("there is no provider to sign in with: set approver.oidc")
	} else if known := p.known.Load(); known != nil && known.issuer == settings.Issuer {
		return known.provider, nil
	}
	provider, err := oidc.NewProvider(WithClient(ctx), settings.Issuer)
	if err != nil {
		return nil, rpc.Unavailable("the provider at %s can't be used now: %.300s", settings.Issuer, rpc.Text(err.Error()))
	}
	p.known.Store(&discovered{settings.Issuer, provider})
	return provider, nil
}

// Verify returns the person for whom a token was issued to this client, with the nonce of key.
func (p *Provider) Verify(ctx context.Context, settings *config.OIDC, raw string, key ed25519.PublicKey) (*pb.Person, error) {
	provider, err := p.Discover(ctx, settings)
	if err != nil {
		return nil, err
	}
	token, err := provider.Verifier(&oidc.Config{ClientID: settings.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, rpc.Denied("the provider's ID token was refused: %.300s", rpc.Text(err.Error()))
	}
	var all claims
	if err := token.Claims(&all); err != nil {
		return nil, err
	}
	switch party := all.text("azp"); {
	case token.Nonce != person.Nonce(key):
		return nil, rpc.Denied("the provider's ID token belongs to another sign-in, as its nonce differs")
	case party != "" && party != settings.ClientID:
		return nil, rpc.Denied("the provider's ID token was issued to another client, %.100q", party)
	case time.Since(token.IssuedAt).Abs() > MaxAge:
		return nil, rpc.Denied("the provider's ID token dates from %v: check the clocks", token.IssuedAt.UTC())
	case token.Subject == "":
		return nil, rpc.Denied("the provider's ID token names no subject")
	}
	who := &pb.Person{Name: all.name(token.Subject), Groups: all.list(settings.GroupsClaim)}
	if len(who.Groups) == 0 {
		return nil, rpc.Denied("the ID token of %s has no groups in its claim %q: see approver.oidc.groupsClaim and scopes", who.Name, settings.GroupsClaim)
	} else if who.Level = pb.AccessLevel(LevelOf(settings, who.Groups)); who.Level == 0 {
		return nil, rpc.Denied("%s is in none of the groups that may use this console", who.Name)
	}
	return who, nil
}

// LevelOf returns the highest level that any of the groups has under the settings, which may be nil, or 0.
func LevelOf(settings *config.OIDC, groups []string) person.Level {
	in := func(listed []string) bool {
		return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(listed, group) })
	}
	switch {
	case settings == nil:
	case in(settings.AdminGroups):
		return person.Admin
	case in(settings.ApproverGroups):
		return person.Approver
	case in(settings.ViewerGroups):
		return person.Viewer
	}
	return 0
}

// claims has the names that each provider chooses.
type claims map[string]json.RawMessage

func (c claims) text(name string) (text string) {
	_ = json.Unmarshal(c[name], &text)
	return text
}

// name is never that of a login, which has neither "@" nor ":". Some providers send no email_verified, and some send it as text.
func (c claims) name(subject string) string {
	verified, said := c["email_verified"]
	if email := c.text("email"); strings.Contains(email, "@") && (!said || strings.Trim(string(verified), `"`) == "true") {
		return strings.ToLower(email)
	}
	return "oidc:" + subject
}

// list reads a claim that holds one text or several. Dots in a name that no claim has lead into objects.
func (c claims) list(name string) (list []string) {
	if value, found := c[name]; !found {
		var inner claims
		if first, rest, nested := strings.Cut(name, "."); nested && json.Unmarshal(c[first], &inner) == nil {
			return inner.list(rest)
		}
	} else if one := c.text(name); one != "" {
		return []string{one}
	} else if json.Unmarshal(value, &list) == nil {
		return list
	}
	return nil
}
