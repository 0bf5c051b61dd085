//go:build unix

package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
)

func wantAnswer(w *harness.World, answer harness.Answer, code int, word string) {
	w.T.Helper()
	if answer.Code != code || !strings.Contains(answer.Body, word) {
		w.T.Errorf("want %d with %q, got %d %.400s", code, word, answer.Code, answer.Body)
	}
}

func wantSignedIn(w *harness.World, v *harness.Visitor, signedIn bool) {
	w.T.Helper()
	if answer := v.Fetch("/api/approvals"); signedIn {
		wantAnswer(w, answer, http.StatusOK, "")
	} else {
		wantAnswer(w, answer, http.StatusUnauthorized, `"type":"unauthorized"`)
	}
}

// wantPeople checks `reins people list` against rows of name, level and access.
func wantPeople(w *harness.World, rows ...string) {
	w.T.Helper()
	var listed []struct{ Name, Level, Access string }
	w.Must(json.Unmarshal([]byte(w.CLI("people", "list", "--json")), &listed))
	var got []string
	for _, row := range listed {
		got = append(got, row.Name+" "+row.Level+" "+row.Access)
	}
	if fmt.Sprint(got) != fmt.Sprint(rows) {
		w.T.Errorf("people: want %q, got %q", rows, got)
	}
}

// wantAudited waits for an entry of a kind that has the word.
func wantAudited(w *harness.World, kind, word string) {
	w.T.Helper()
	entry := regexp.MustCompile(regexp.QuoteMeta(kind) + ".*" + regexp.QuoteMeta(word))
	w.Await("an audit entry "+entry.String(), func() bool { return entry.MatchString(w.CLI("audit", "--json")) })
}

func TestSignInLinkWorksOnceAndLeavesNoTrace(t *testing.T) {
	w := newWorld(t)
	exit := w.Try(nil, "console", "--print-url")
	link, base := strings.TrimSuffix(exit.Stdout, "\n"), w.State().Approver.HTTP
	secret, found := strings.CutPrefix(link, base+"/signin#")
	if !found || strings.ContainsAny(secret, " \n") || !strings.Contains(w.CLI("status"), "console "+base) {
		t.Fatalf("%+v", exit)
	}
	// A chat's preview gets the page, and uses nothing up.
	preview := w.Visit(base)
	page := preview.Fetch("/signin#" + secret)
	wantAnswer(w, page, http.StatusOK, "Sign in")
	if policy := page.Header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("policy: %s", policy)
	}
	wantSignedIn(w, preview, false)
	wantAnswer(w, preview.Send(preview.Request(http.MethodPost, "/api/anything", "{}")), http.StatusUnauthorized, "reins console")
	_, answer := w.Open(link[:len(link)-1])
	wantAnswer(w, answer, http.StatusForbidden, "cut short")

	var racers sync.WaitGroup
	var winner atomic.Pointer[harness.Visitor]
	for range 6 {
		racers.Go(func() {
			if v, answer := w.Open(link); answer.Code == http.StatusOK && winner.Swap(v) != nil {
				t.Error("the link worked twice")
			}
		})
	}
	racers.Wait()
	v := winner.Load()
	if v == nil {
		t.Fatal("the link did not work")
	}
	wantSignedIn(w, v, true)
	_, answer = w.Open(link)
	wantAnswer(w, answer, http.StatusForbidden, "has been used")
	wantPeople(w, "local admin console")
	wantAudited(w, "access.granted", "signed in as admin")
	wantAudited(w, "access.refused", "cut short")

	address, _ := url.Parse(base)
	files, _ := filepath.Glob(filepath.Join(w.Home, "[dl]*", "*"))
	for _, path := range files {
		data, _ := os.ReadFile(path)
		for _, held := range []string{secret, v.Proof, v.Jar.Cookies(address)[0].Value} {
			if bytes.Contains(data, []byte(held)) {
				t.Errorf("%s holds a secret", path)
			}
		}
	}
}

func TestSignInNeedsBothHalvesAndItsOwnSite(t *testing.T) {
	w := newWorld(t)
	v, other := w.SignIn(), w.SignIn("--level", "Viewer")
	// A server on another port gets the cookie, but not the proof.
	for _, proof := range []string{"", other.Proof} {
		half := *v
		half.Proof = proof
		wantSignedIn(w, &half, false)
	}
	cookieless := w.Visit(v.Base)
	cookieless.Proof = v.Proof
	wantSignedIn(w, cookieless, false)

	address, _ := url.Parse(v.Base)
	tossed := v.Request(http.MethodGet, "/api/approvals", "")
	tossed.AddCookie(&http.Cookie{Name: v.Jar.Cookies(address)[0].Name, Value: "from-another-port"})
	wantAnswer(w, v.Send(tossed), http.StatusOK, "")

	for _, route := range [][2]string{{"GET", "/api/approvals"}, {"POST", "/api/approvals/x"}, {"POST", "/signin/out"}} {
		for name, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1:3000"} {
			request := v.Request(route[0], route[1], "")
			request.Header.Set(name, value)
			wantAnswer(w, v.Send(request), http.StatusForbidden, "another site")
		}
	}
	linked := v.Request(http.MethodGet, "/signin", "")
	linked.Header.Set("Sec-Fetch-Site", "cross-site")
	wantAnswer(w, v.Send(linked), http.StatusOK, "Sign in")
	rebound := v.Request(http.MethodGet, "/signin", "")
	rebound.Host = "rebound.example:" + address.Port()
	wantAnswer(w, v.Send(rebound), http.StatusForbidden, "approver.publicUrl")
	wantAudited(w, "access.refused", "another site")
	wantAudited(w, "access.refused", "rebound.example")
	wantSignedIn(w, v, true)
	refusedCLI(w, "viewer, approver or admin", "console", "--level", "root")
	if reply := w.Exec(filepath.Join(w.Bin, "reins") + " console --print-url").OK(); !strings.Contains(reply.String(), "refused inside") {
		t.Errorf("an agent got: %s", reply)
	}
}

// followInbox opens a live stream of the console, and returns a check of whether it has ended.
func followInbox(w *harness.World, v *harness.Visitor) func() bool {
	w.T.Helper()
	response, err := v.Do(v.Request(http.MethodGet, "/api/approvals/events", "")) //nolint:bodyclose // closed below
	w.Must(err)
	var ended atomic.Bool
	go func() {
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		ended.Store(true)
	}()
	if response.StatusCode != http.StatusOK {
		w.T.Fatal(response.Status)
	}
	return ended.Load
}

func TestSignInOutlastsARestartButNotItsEnd(t *testing.T) {
	w := newWorld(t)
	leaving, lost, unopened := w.SignIn(), w.SignIn(), w.CLI("console", "--print-url")
	w.Crash(daemon.Approver)
	w.Up()
	wantAnswer(w, leaving.Fetch("/api/machines"), http.StatusOK, "")

	ended := followInbox(w, leaving)
	address, _ := url.Parse(leaving.Base)
	cookies := leaving.Jar.Cookies(address)
	wantAnswer(w, leaving.Step("out", nil), http.StatusOK, "")
	w.Await("the stream to end", ended)
	leaving.Jar.SetCookies(address, cookies)
	wantSignedIn(w, leaving, false)
	wantSignedIn(w, lost, true)

	ended = followInbox(w, lost)
	w.CLI("people", "revoke", "local")
	w.Await("the stream to end", ended)
	wantSignedIn(w, lost, false)
	_, answer := w.Open(unopened)
	wantAnswer(w, answer, http.StatusForbidden, "revoked")

	w.Config(`{approver: {sessionSeconds: 1}}`)
	brief, answer := w.Open(w.CLI("console", "--print-url"))
	cookie, err := http.ParseSetCookie(answer.Header.Get("Set-Cookie"))
	if w.Must(err); !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.MaxAge != 1 {
		t.Errorf("cookie: %v", cookie)
	}
	brief.Jar.SetCookies(address, []*http.Cookie{{Name: cookie.Name, Value: cookie.Value, Path: "/"}})
	w.Await("the session to expire", func() bool { return brief.Fetch("/api/approvals").Code == http.StatusUnauthorized })
	wantPeople(w)
}

func TestSignInLinkOutlastsAnOutageOfTheGateway(t *testing.T) {
	w := newWorld(t)
	link := w.CLI("console", "--print-url")
	w.Signal(w.State().Gateway.Pid, syscall.SIGKILL)
	w.Await("the gateway to end", func() bool { return !daemon.Gateway.Running(home.Dir(w.Home)) })
	_, answer := w.Open(link)
	wantAnswer(w, answer, http.StatusServiceUnavailable, "reins up")
	w.Up()
	v, _ := w.Open(link)
	wantSignedIn(w, v, true)
}

func TestSignInLinkExpiresAtBothServices(t *testing.T) {
	w := newWorld(t)
	for _, place := range [][3]string{{"approver", "links", "has expired"}, {"gateway", "sign_in_codes", "no longer"}} {
		link := w.CLI("console", "--print-url")
		db := w.Database(place[0])
		_, err := db.ExecContext(t.Context(), "UPDATE "+place[1]+" SET expires_at = expires_at - $1", (5*time.Minute + time.Second).Milliseconds())
		w.Must(errors.Join(err, db.Close()))
		_, answer := w.Open(link)
		wantAnswer(w, answer, http.StatusForbidden, place[2])
	}
}

func TestSignInOpensABrowserWithoutShowingItTheLink(t *testing.T) {
	w := newWorld(t)
	w.Up()
	for _, opener := range []string{"xdg-open", "open"} {
		w.Write("bin/"+opener, "#!/bin/sh\necho \"$1\" > opened\n")
		w.Must(os.Chmod(w.Path("bin/"+opener), 0o755))
	}
	w.Env = append(w.Env, "DISPLAY=:9", "PATH="+w.Path("bin"))
	printed := w.CLI("console")
	for _, key := range []string{"approver.listen", "approver.publicUrl", "approver.tls"} {
		if !strings.Contains(printed, key) || strings.Contains(printed, "█") {
			t.Errorf("want %s and no QR code in:\n%s", key, printed)
		}
	}
	file := strings.TrimPrefix(strings.TrimSpace(w.Read("opened")), "file://")
	page, err := os.ReadFile(file)
	w.Must(err)
	if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	for _, text := range []string{string(page), printed} {
		v, _ := w.Open(regexp.MustCompile(`http://[^"\s]+#\w+`).FindString(text))
		wantSignedIn(w, v, true)
	}
}

// trust makes the world's visitors reach a server by any name, and check its certificate for the given one.
func trust(w *harness.World, roots *x509.CertPool, name string, address func() string) {
	w.HTTP = &http.Client{Transport: &http.Transport{
		ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: name},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address())
		},
	}}
}

func TestSignInBehindAProxyBelowAPath(t *testing.T) {
	for name, stripped := range map[string]string{"that strips it": "/tools/reins", "that keeps it": ""} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Config(`{approver: {publicUrl: "https://Reins.Example.com:443/tools/reins/"}}`)
			w.Up()
			upstream, _ := url.Parse(w.State().Approver.HTTP)
			proxy := httptest.NewTLSServer(http.StripPrefix(stripped, httputil.NewSingleHostReverseProxy(upstream)))
			t.Cleanup(proxy.Close)
			roots := x509.NewCertPool()
			roots.AddCert(proxy.Certificate())
			trust(w, roots, "example.com", proxy.Listener.Addr().String)

			printed := w.CLI("console")
			link := regexp.MustCompile(`https://reins.example.com/tools/reins/signin#\w+`).FindString(printed)
			if link == "" || !strings.Contains(printed, "█") || strings.Contains(printed, "approver.listen") {
				t.Fatalf("want a link and a QR code in:\n%s", printed)
			}
			v, answer := w.Open(link)
			if !strings.Contains(answer.Header.Get("Set-Cookie"), "Secure") || answer.Header.Get("Strict-Transport-Security") == "" {
				t.Errorf("headers: %v", answer.Header)
			}
			wantSignedIn(w, v, true)
			wantAnswer(w, v.Fetch("/signin/session.js"), http.StatusOK, "export")
			wantAnswer(w, v.Fetch("/"), http.StatusOK, "<script")
			out := v.Request(http.MethodPost, "/signin/out", "")
			out.Header.Set("Origin", "https://reins.example.com")
			wantAnswer(w, v.Send(out), http.StatusOK, "")
		})
	}
}

func TestSignInWithItsOwnTLS(t *testing.T) {
	w := newWorld(t)
	w.Config(`{approver: {listen: "0.0.0.0:0"}}`)
	refusedCLI(w, "approver.tls", "up")
	w.Config(`{approver: {tls: {certFile: "identity/missing.pem", keyFile: "identity/missing.pem"}}}`)
	refusedCLI(w, "missing.pem", "up")
	w.CLI("down")
	w.Config(`{approver: {tls: {certFile: "identity/approver.pem", keyFile: "identity/approver.pem"}}}`)
	w.Up()
	authority, err := os.ReadFile(filepath.Join(w.Home, "identity", "ca.pem"))
	w.Must(err)
	roots, address := x509.NewCertPool(), strings.TrimPrefix(w.State().Approver.HTTP, "https://")
	roots.AppendCertsFromPEM(authority)
	trust(w, roots, "localhost", func() string { return address })
	v := w.SignIn()
	wantSignedIn(w, v, true)
	response, err := v.Do(v.Request(http.MethodGet, "/signin", ""))
	w.Must(err)
	if response.Body.Close(); response.ProtoMajor != 2 {
		t.Errorf("served %s", response.Proto)
	}
}

func TestSignInDropsASlowClientButNotAQuietStream(t *testing.T) {
	w := newWorld(t)
	v := w.SignIn()
	ended := followInbox(w, v)
	conn, err := net.Dial("tcp", strings.TrimPrefix(v.Base, "http://"))
	w.Must(err)
	defer conn.Close()
	_, err = io.WriteString(conn, "POST /signin/link HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: 100\r\n\r\nsec")
	w.Must(err)
	w.Must(conn.SetReadDeadline(time.Now().Add(3 * time.Minute)))
	if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) || ended() {
		t.Errorf("the slow client: %v; the stream has ended: %v", err, ended())
	}
}
