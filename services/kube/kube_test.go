package kube

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func serve(t *testing.T, handler http.HandlerFunc) (secrets Resource[Secret], setToken func(string)) {
	server, dir := httptest.NewTLSServer(handler), t.TempDir()
	t.Cleanup(server.Close)
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	write("namespace", "team\n")
	write("token", "first")
	client, err := Open(server.URL, dir)
	if err != nil {
		t.Fatal(err)
	}
	return client.Core[Secret](client.Namespace, "secrets"), func(token string) { write("token", token) }
}

func TestEachCallUsesTheCurrentToken(t *testing.T) {
	secrets, setToken := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"type":%q}`, r.Header.Get("Authorization")+" "+r.URL.EscapedPath())
	})
	for _, token := range []string{"first", "second"} {
		setToken(token + "\n")
		got, err := secrets.Get(t.Context(), "a/b")
		if want := "Bearer " + token + " /api/v1/namespaces/team/secrets/a%2Fb"; err != nil || got.Type != want {
			t.Errorf("got %+v, %v, want %q", got, err, want)
		}
	}
}

func TestRefusalsKeepTheirReason(t *testing.T) {
	secrets, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodPost:
			http.Error(w, `{"reason":"AlreadyExists","message":"it exists"}`, http.StatusConflict)
		case http.MethodDelete:
			http.NotFound(w, r)
		default:
			http.Error(w, "no upstream", http.StatusBadGateway)
		}
	})
	if _, err := secrets.Create(t.Context(), &Secret{}); Code(err) != http.StatusConflict || err.Error() != "Kubernetes: it exists" {
		t.Errorf("create: %v", err)
	}
	if _, err := secrets.Get(t.Context(), "a"); Code(err) != http.StatusBadGateway || !strings.Contains(err.Error(), "no upstream") {
		t.Errorf("get: %v", err)
	}
	if err := secrets.Delete(t.Context(), "a", DeleteOptions{}); err != nil {
		t.Errorf("deleting what is gone: %v", err)
	}
}

func TestWatchSaysWhyItEnded(t *testing.T) {
	secrets, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, `{"type":"ADDED","object":{"metadata":{"name":"a"}}}`, `{"type":"DELETED","object":{"metadata":{"name":"b"}}}`)
		if r.FormValue("resourceVersion") == "old" {
			fmt.Fprintln(w, `{"type":"ERROR","object":{"code":410,"message":"too old"}}`)
		}
	})
	var seen []string
	note := func(change Change, secret *Secret) bool {
		seen = append(seen, string(change)+" "+secret.Meta.Name)
		return true
	}
	if err := secrets.Watch(t.Context(), Selector{}, "", note); !errors.Is(err, io.EOF) || !slices.Equal(seen, []string{"ADDED a", "DELETED b"}) {
		t.Errorf("saw %q, then %v", seen, err)
	}
	if err := secrets.Watch(t.Context(), Selector{}, "old", note); Code(err) != http.StatusGone {
		t.Errorf("from an old version: %v", err)
	}
	if err := secrets.Watch(t.Context(), Selector{}, "old", func(Change, *Secret) bool { return false }); err != nil {
		t.Errorf("when ended by its handler: %v", err)
	}
}

func TestABusyServerIsAskedAgain(t *testing.T) {
	var calls atomic.Int32
	secrets, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	if got, err := secrets.Create(t.Context(), &Secret{Type: "a"}); err != nil || got.Type != "a" {
		t.Errorf("got %+v, %v", got, err)
	}
}
