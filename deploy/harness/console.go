package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
)

// Visitor does what the console's pages do, without a browser.
type Visitor struct {
	*http.Client
	// Base is the console's address, and Proof the page's half of the session.
	Base, Proof string

	w *World
}

// Answer is a whole response.
type Answer struct {
	Code   int
	Header http.Header
	Body   string
}

// Visit returns a stranger at the console with the given address.
func (w *World) Visit(base string) *Visitor {
	jar, _ := cookiejar.New(nil)
	return &Visitor{Client: &http.Client{Jar: jar, Transport: w.HTTP.Transport}, Base: base, w: w}
}

// Open opens a link from `reins console`.
func (w *World) Open(link string) (*Visitor, Answer) {
	w.T.Helper()
	base, secret, _ := strings.Cut(link, "/signin#")
	v := w.Visit(base)
	return v, v.Step("link", url.Values{"secret": {secret}})
}

// SignIn opens a new link, made with the given flags.
func (w *World) SignIn(flags ...string) *Visitor {
	w.T.Helper()
	v, answer := w.Open(w.CLI(append([]string{"console", "--print-url"}, flags...)...))
	if v.Proof == "" {
		w.T.Fatalf("could not sign in: %d %s", answer.Code, answer.Body)
	}
	return v
}

// Step posts a step of signing in or out, and keeps the proof if it gets one.
func (v *Visitor) Step(name string, fields url.Values) Answer {
	v.w.T.Helper()
	request := v.Request(http.MethodPost, "/signin/"+name, fields.Encode())
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	answer := v.Send(request)
	var session struct{ Proof string }
	if json.Unmarshal([]byte(answer.Body), &session) == nil && session.Proof != "" {
		v.Proof = session.Proof
	}
	return answer
}

// Request makes a request with the proof and a JSON body.
func (v *Visitor) Request(method, path, body string) *http.Request {
	v.w.T.Helper()
	request, err := http.NewRequestWithContext(v.w.T.Context(), method, v.Base+path, strings.NewReader(body))
	v.w.Must(err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Reins-Proof", v.Proof)
	return request
}

// Send sends a request with the cookie.
func (v *Visitor) Send(request *http.Request) Answer {
	v.w.T.Helper()
	response, err := v.Do(request)
	v.w.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	v.w.Must(err)
	return Answer{response.StatusCode, response.Header, string(body)}
}

// Fetch gets a path.
func (v *Visitor) Fetch(path string) Answer {
	v.w.T.Helper()
	return v.Send(v.Request(http.MethodGet, path, ""))
}
