package config

import (
	"cmp"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/reins/reins/services/strictjson"
)

// consoleSection is the part of `approver` that says how people reach the web console.
type consoleSection struct {
	Listen         string       `json:"listen"`
	PublicURL      string       `json:"publicUrl"`
	TLS            tlsSection   `json:"tls"`
	BehindTLSProxy bool         `json:"behindTlsProxy"`
	SessionSeconds *int64       `json:"sessionSeconds"`
	OIDC           *oidcSection `json:"oidc"`
}

type tlsSection struct {
	CertFile string `json:"certFile"`
	KeyFile  string `json:"keyFile"`
}

type oidcSection struct {
	Issuer         string         `json:"issuer"`
	ClientID       string         `json:"clientId"`
	ClientSecret   *secretSection `json:"clientSecret"`
	Scopes         []string       `json:"scopes"`
	GroupsClaim    string         `json:"groupsClaim"`
	ViewerGroups   []string       `json:"viewerGroups"`
	ApproverGroups []string       `json:"approverGroups"`
	AdminGroups    []string       `json:"adminGroups"`
}

// Console says how people reach the web console.
type Console struct {
	Listen    string   // host:port, or "" to choose
	PublicURL *url.URL // without a slash at its end, or nil
	TLS       KeyPair
	Session   time.Duration
	OIDC      *OIDC // nil without a provider
}

// KeyPair names a web server's certificate and key: both absolute, or both "".
type KeyPair struct{ CertFile, KeyFile string }

// OIDC is an OpenID Connect provider, and who of its people gets in.
type OIDC struct {
	Issuer, ClientID                          string
	ClientSecret                              Secret   // zero for a public client
	Scopes                                    []string // nil to choose
	GroupsClaim                               string
	ViewerGroups, ApproverGroups, AdminGroups []string
}

func (r *resolver) console(s *consoleSection) Console {
	const day = 24 * 60 * 60
	c := Console{
		Listen: r.address("approver.listen", s.Listen), TLS: r.keyPair("approver.tls", s.TLS), OIDC: r.oidc(s.OIDC),
		Session: time.Duration(r.number("approver.sessionSeconds", s.SessionSeconds, day/2, 1, 30*day)) * time.Second,
	}
	if s.PublicURL != "" {
		c.PublicURL = r.webAddress("approver.publicUrl", strings.TrimRight(s.PublicURL, "/"))
	}
	switch exposed := c.Listen != "" && !isLoopback(c.Listen); {
	case exposed && c.TLS.CertFile == "" && !s.BehindTLSProxy:
		r.fail("approver.listen", "is %s, off loopback, where sessions need TLS: set approver.tls, or approver.behindTlsProxy if a proxy provides it", strictjson.Quote(c.Listen))
	case exposed && c.PublicURL == nil:
		r.fail("approver.listen", "is %s, off loopback: set approver.publicUrl to the address that people will open", strictjson.Quote(c.Listen))
	}
	return c
}

// Public reports whether the console has an address for other machines.
func (c Console) Public() bool { return c.PublicURL != nil && !onLoopback(c.PublicURL) }

func onLoopback(address *url.URL) bool { return isLoopback(net.JoinHostPort(address.Hostname(), "0")) }

func (r *resolver) keyPair(key string, s tlsSection) KeyPair {
	if s == (tlsSection{}) {
		return KeyPair{}
	} else if s.CertFile == "" || s.KeyFile == "" {
		r.fail(key, "needs both certFile and keyFile")
	}
	return KeyPair{r.path(key+".certFile", s.CertFile), r.path(key+".keyFile", s.KeyFile)}
}

// webAddress reads a URL to which secrets will travel, and spells its origin as a browser does.
func (r *resolver) webAddress(key, given string) *url.URL {
	r.literal(key, given)
	address, err := url.Parse(given)
	switch {
	case err != nil || address.Hostname() == "" || address.User != nil || strings.ContainsAny(given, "?#;% "):
		r.fail(key, `must be an address such as "https://reins.example.com", with a plain path at most, found %s`, strictjson.Quote(given))
		return nil
	case address.Scheme != "https" && (address.Scheme != "http" || !onLoopback(address)):
		r.fail(key, "must start with https:// unless it is on loopback, found %s", strictjson.Quote(given))
	}
	address.Host = strings.TrimPrefix(r.origin(key, address.Scheme+"://"+address.Host), address.Scheme+"://")
	return address
}

func (r *resolver) oidc(s *oidcSection) *OIDC {
	if s == nil {
		return nil
	}
	o := OIDC{
		Issuer: s.Issuer, ClientID: s.ClientID, ClientSecret: r.secret("approver.oidc.clientSecret", s.ClientSecret),
		Scopes: s.Scopes, GroupsClaim: cmp.Or(s.GroupsClaim, "groups"),
		ViewerGroups: s.ViewerGroups, ApproverGroups: s.ApproverGroups, AdminGroups: s.AdminGroups,
	}
	r.webAddress("approver.oidc.issuer", o.Issuer)
	r.literal("approver.oidc.clientId", o.ClientID)
	switch {
	case o.ClientID == "":
		r.fail("approver.oidc", "needs a clientId")
	case len(o.ViewerGroups)+len(o.ApproverGroups)+len(o.AdminGroups) == 0:
		r.fail("approver.oidc", "lets nobody in: set viewerGroups, approverGroups or adminGroups")
	}
	return &o
}
