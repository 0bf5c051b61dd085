//go:build unix

package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/deploy/harness"
)

func worldWithProvider(t *testing.T) (w *harness.World, provider *harness.Provider, base string) {
	w = newWorld(t)
	provider = w.Provider()
	w.Config(`{approver: {oidc: ` + provider.Settings("") + `}}`)
	provider.SetDown(true)
	w.Up()
	base = w.State().Approver.HTTP
	wantAnswer(w, w.Visit(base).Step("start", nil), http.StatusServiceUnavailable, "down for maintenance")
	provider.SetDown(false)
	return w, provider, base
}

func with(person, changes harness.Claims) harness.Claims {
	person = maps.Clone(person)
	maps.Copy(person, changes)
	return person
}

func TestSignInByOIDCGivesEachGroupItsLevel(t *testing.T) {
	w, provider, base := worldWithProvider(t)
	ana, _ := provider.SignIn(base, harness.Member("Ana@example.com", "viewers", "staff", "admins"))
	ben, _ := provider.SignIn(base, with(harness.Member("ben+x/é@example.com"), harness.Claims{"groups": "approvers", "email_verified": nil}))
	provider.Rotate()
	// An address that anyone could have typed names nobody.
	cy, _ := provider.SignIn(base, with(harness.Member("ana@example.com", "viewers"), harness.Claims{"sub": "Local", "email_verified": "false"}))
	wantPeople(w, "ana@example.com admin console", "ben+x/é@example.com approver console", "oidc:Local viewer console")
	for _, v := range []*harness.Visitor{ana, ben, cy} {
		wantAnswer(w, v.Fetch("/api/machines"), http.StatusOK, "")
	}
	w.CLI("people", "revoke", "oidc:Local")
	wantSignedIn(w, cy, false)

	w.Config(`{approver: {oidc: ` + strings.Replace(provider.Settings(`groupsClaim: "realm.roles"`), `"admins"`, `"others"`, 1) + `}}`)
	wantSignedIn(w, ana, false)
	wantSignedIn(w, ben, true)
	nested, _ := provider.SignIn(base, with(harness.Member("di@example.com"), harness.Claims{"realm": harness.Claims{"roles": []string{"viewers"}}}))
	wantSignedIn(w, nested, true)
	w.Config(`{}`)
	wantSignedIn(w, ben, false)
	wantAnswer(w, ben.Step("start", nil), http.StatusForbidden, "approver.oidc")
}

func TestSignInByOIDCRefusesTheRest(t *testing.T) {
	w, provider, base := worldWithProvider(t)
	admin := harness.Member("ana@example.com", "admins")
	provider.Become(admin)
	v := w.Visit(base)
	for _, forged := range [][3]string{
		{"state", "guessed", "this tab"}, {"pending", "", "this tab"}, {"iss", "https://other.example", "another provider"},
		// The verifier is another sign-in's.
		{"code", v.ToProvider().Get("code"), "invalid_grant"},
	} {
		fields := v.ToProvider()
		fields.Set(forged[0], forged[1])
		wantAnswer(w, v.Step("finish", fields), http.StatusForbidden, forged[2])
	}
	wantAudited(w, "access.refused", "this tab")

	for word, person := range map[string]harness.Claims{
		"access_denied":      nil,
		"none of the groups": harness.Member("eve@example.com", "staff", "Admins"),
		"groupsClaim":        with(admin, harness.Claims{"groups": nil}),
		"nonce":              with(admin, harness.Claims{"nonce": "other"}),
		"audience":           with(admin, harness.Claims{"aud": "other"}),
		"another client":     with(admin, harness.Claims{"aud": []string{"reins-console", "other"}, "azp": "other"}),
		"different provider": with(admin, harness.Claims{"iss": "https://other.example"}),
		"expired":            with(admin, harness.Claims{"exp": time.Now().Add(-time.Hour).Unix()}),
		"clocks":             with(admin, harness.Claims{"iat": time.Now().Add(-3 * time.Hour).Unix()}),
	} {
		_, answer := provider.SignIn(base, person)
		wantAnswer(w, answer, http.StatusForbidden, word)
	}
	wantPeople(w)

	provider.Become(admin)
	fields := v.ToProvider()
	provider.SetDown(true)
	wantAnswer(w, v.Step("finish", fields), http.StatusServiceUnavailable, "try again")
	provider.SetDown(false)
	wantAnswer(w, v.Step("finish", fields), http.StatusOK, "proof")
	wantAnswer(w, v.Step("finish", fields), http.StatusForbidden, "invalid_grant")

	w.Must(os.WriteFile(filepath.Join(w.Home, "oidc-secret"), []byte("outdated"), 0o600))
	_, answer := provider.SignIn(base, admin)
	wantAnswer(w, answer, http.StatusForbidden, "invalid_client")
}
