//go:build unix

package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

func TestSignInPageBelowAPath(t *testing.T) {
	w := newWorld(t)
	chromium, provider := startChromium(t), w.Provider()
	w.Up()
	upstream, _ := url.Parse(w.State().Approver.HTTP)
	routes := http.NewServeMux()
	routes.Handle("/reins/", http.StripPrefix("/reins", httputil.NewSingleHostReverseProxy(upstream)))
	proxy := httptest.NewServer(routes)
	t.Cleanup(proxy.Close)
	base := proxy.URL + "/reins"
	w.Config(`{approver: {publicUrl: "` + base + `", oidc: ` + provider.Settings("") + `}}`)

	p := openTab(chromium, w, base+"/#/audit")
	p.tap("main", "Sign in with 127.0.0.1")
	p.see("[role=alert]", "access_denied: The user <b>declined</b>")
	p.inspect("sign-in")
	provider.Become(harness.Member("ana@example.com", "approvers"))
	p.tap("main", "Sign in with 127.0.0.1")
	p.until(`location.href === $0 && document.body.textContent.includes('ana@example.com')`, base+"/#/audit")

	// Another port gets the browser's cookie, which is of no use.
	leaked := make(chan string, 1)
	devServer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			leaked <- r.Header.Get("Cookie")
		}
	}))
	t.Cleanup(devServer.Close)
	_, _ = p.evaluate[string](`location.href = $0`, devServer.URL)
	w.Await("the visit", func() bool { return len(leaked) > 0 })
	stranger := w.Visit(base)
	request := stranger.Request(http.MethodGet, "/api/approvals", "")
	if request.Header.Set("Cookie", <-leaked); len(request.Cookies()) != 1 {
		t.Errorf("cookies: %v", request.Cookies())
	}
	wantAnswer(w, stranger.Send(request), http.StatusUnauthorized, "sign in")

	link := w.CLI("console", "--print-url")
	first := openTab(chromium, w, link)
	first.until(`location.pathname === '/reins/' && document.querySelector('.who')?.textContent === 'local'`)
	second := openTab(chromium, w, link)
	second.see("[role=alert]", "This link has been used")
	second.until(`location.href === $0`, base+"/signin")

	first.resize(desktopWidth, desktopHeight)
	first.tap("body", "Sign out")
	first.see("h1", "Sign in")
	wantPeople(w, "ana@example.com approver console")
}
