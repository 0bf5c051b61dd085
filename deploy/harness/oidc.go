package harness

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/oauth2"
)

const (
	providerClient = "reins-console"
	// providerSecret has characters that Basic authentication must encode.
	providerSecret = "s3cr+t/of:the=client"
)

// Claims are laid over those of an ID token. A nil value removes one.
type Claims map[string]any

// Provider is an OpenID provider with discovery and the code flow, which insists on PKCE. It has no
// login form: whoever comes is the person last given to Become.
type Provider struct {
	Issuer string

	w      *World
	mu     sync.Mutex
	key    jose.JSONWebKey
	person Claims
	down   bool
	grants map[string]grant
}

type grant struct {
	redirect, challenge string
	claims              Claims
}

// Provider starts one, which ends with the test.
func (w *World) Provider() *Provider {
	p := &Provider{w: w, key: w.SigningKey(), grants: map[string]grant{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /.well-known/openid-configuration", p.describe)
	routes.HandleFunc("GET /authorize", p.authorize)
	routes.HandleFunc("POST /token", p.exchange)
	routes.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{p.key.Public()}})
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.down {
			http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	w.T.Cleanup(server.Close)
	p.Issuer = server.URL
	return p
}

// SigningKey makes a key for ID tokens.
func (w *World) SigningKey() jose.JSONWebKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	w.Must(err)
	return jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.RS256), Use: "sig"}
}

// Settings returns a value for approver.oidc, with the groups viewers, approvers and admins, and any further keys.
func (p *Provider) Settings(further string) string {
	path := filepath.Join(p.w.Home, "oidc-secret")
	p.w.Must(os.MkdirAll(p.w.Home, 0o700))
	p.w.Must(os.WriteFile(path, []byte(providerSecret+"\r\n"), 0o600))
	return fmt.Sprintf(`{issuer: %q, clientId: %q, clientSecret: {file: %q}, viewerGroups: ["viewers"], approverGroups: ["approvers"], adminGroups: ["admins"], %s}`,
		p.Issuer, providerClient, path, further)
}

// Member returns the claims of someone with a verified address.
func Member(email string, groups ...string) Claims {
	return Claims{"sub": "id-" + email, "email": email, "email_verified": true, "groups": groups}
}

// Become sets who signs in next. With nil they decline.
func (p *Provider) Become(person Claims) { p.change(func() { p.person = person }) }

// SetDown makes it answer 503, or stop that.
func (p *Provider) SetDown(down bool) { p.change(func() { p.down = down }) }

// Rotate replaces its key.
func (p *Provider) Rotate() { p.change(func() { p.key = p.w.SigningKey() }) }

func (p *Provider) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
}

// Token returns an ID token, signed with the provider's key unless another is given.
func (p *Provider) Token(person Claims, other ...jose.JSONWebKey) (token string) {
	p.change(func() { token = p.sign(person, append(other, p.key)[0]) })
	return token
}

func (p *Provider) sign(person Claims, key jose.JSONWebKey) string {
	claims := Claims{"iss": p.Issuer, "aud": providerClient, "iat": time.Now().Unix(), "exp": time.Now().Add(10 * time.Minute).Unix()}
	maps.Copy(claims, person)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	payload, _ := json.Marshal(claims)
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil)
	signed, _ := signer.Sign(payload)
	token, _ := signed.CompactSerialize()
	return token
}

func writeJSON(w http.ResponseWriter, code int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(value)
}

func (p *Provider) describe(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, Claims{
		"issuer": p.Issuer, "authorization_endpoint": p.Issuer + "/authorize", "token_endpoint": p.Issuer + "/token", "jwks_uri": p.Issuer + "/keys",
		"response_types_supported": []string{"code"}, "subject_types_supported": []string{"public"}, "id_token_signing_alg_values_supported": []string{"RS256"},
		"scopes_supported": []string{"openid", "email", "profile", "groups"}, "code_challenge_methods_supported": []string{"S256"},
		"token_endpoint_auth_methods_supported": []string{"client_secret_basic"}, "authorization_response_iss_parameter_supported": true,
	})
}

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	redirect, scopes := query.Get("redirect_uri"), strings.Fields(query.Get("scope"))
	if query.Get("client_id") != providerClient || !strings.HasSuffix(redirect, "/signin") {
		http.Error(w, "unknown client or redirect_uri", http.StatusBadRequest)
		return
	}
	answer := url.Values{"state": {query.Get("state")}, "iss": {p.Issuer}}
	switch {
	case query.Get("response_type") != "code":
		answer.Set("error", "unsupported_response_type")
	case !slices.Contains(scopes, "openid"):
		answer.Set("error", "invalid_scope")
	case query.Get("code_challenge_method") != "S256" || query.Get("code_challenge") == "":
		answer.Set("error", "invalid_request")
	case p.person == nil:
		answer.Set("error", "access_denied")
		answer.Set("error_description", "The user <b>declined</b>")
	default:
		claims := Claims{"nonce": query.Get("nonce")}
		maps.Copy(claims, p.person)
		for _, scoped := range []string{"email", "groups"} {
			if !slices.Contains(scopes, scoped) {
				delete(claims, scoped)
			}
		}
		answer.Set("code", rand.Text())
		p.grants[answer.Get("code")] = grant{redirect, query.Get("code_challenge"), claims}
	}
	http.Redirect(w, r, redirect+"?"+answer.Encode(), http.StatusFound)
}

func (p *Provider) exchange(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	if secret, _ = url.QueryUnescape(secret); id != providerClient || secret != providerSecret {
		w.Header().Set("WWW-Authenticate", "Basic")
		writeJSON(w, http.StatusUnauthorized, Claims{"error": "invalid_client"})
		return
	}
	granted, known := p.grants[r.PostFormValue("code")]
	delete(p.grants, r.PostFormValue("code"))
	switch {
	case r.PostFormValue("grant_type") != "authorization_code":
		writeJSON(w, http.StatusBadRequest, Claims{"error": "unsupported_grant_type"})
	case !known || granted.redirect != r.PostFormValue("redirect_uri") || granted.challenge != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")):
		writeJSON(w, http.StatusBadRequest, Claims{"error": "invalid_grant"})
	default:
		writeJSON(w, http.StatusOK, Claims{"access_token": rand.Text(), "token_type": "Bearer", "expires_in": 600, "id_token": p.sign(granted.claims, p.key)})
	}
}

// ToProvider begins a sign-in and visits the provider. It returns what the page would then post as the step "finish".
func (v *Visitor) ToProvider() url.Values {
	v.w.T.Helper()
	var started struct{ URL, Pending string }
	answer := v.Step("start", nil)
	if v.w.Must(json.Unmarshal([]byte(answer.Body), &started)); started.URL == "" {
		v.w.T.Fatalf("could not begin to sign in: %s", answer.Body)
	}
	request, err := http.NewRequestWithContext(v.w.T.Context(), http.MethodGet, started.URL, nil)
	v.w.Must(err)
	response, err := http.DefaultTransport.RoundTrip(request)
	v.w.Must(err)
	back, err := response.Location()
	v.w.Must(cmp.Or(err, response.Body.Close()))
	fields := back.Query()
	fields.Set("pending", started.Pending)
	return fields
}

// SignIn takes a stranger through the whole flow.
func (p *Provider) SignIn(base string, person Claims) (*Visitor, Answer) {
	p.w.T.Helper()
	p.Become(person)
	v := p.w.Visit(base)
	return v, v.Step("finish", v.ToProvider())
}
