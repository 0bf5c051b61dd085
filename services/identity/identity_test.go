package identity

import (
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func handshake(server *tls.Config, client *tls.Config) error {
	near, far := net.Pipe()
	accepted := make(chan error)
	go func() {
		err := tls.Server(far, server).Handshake()
		_ = far.Close()
		accepted <- err
	}()
	conn := tls.Client(near, client)
	err := conn.Handshake()
	if err == nil {
		_, _ = conn.Read(make([]byte, 1))
	}
	_ = near.Close()
	if refusal := <-accepted; err == nil {
		return refusal
	}
	return err
}

func open(t *testing.T, dir string) *Authority {
	t.Helper()
	authority, err := OpenAuthority(dir, Gateway, Operator)
	if err != nil {
		t.Fatal(err)
	}
	return authority
}

func TestCertificatesRenewWithoutARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		authority, operator := open(t, dir), LocalFiles(dir, Operator)
		server, err := LocalFiles(dir, Gateway).ServerTLS(func() {
			if err := authority.Renew(); err != nil {
				t.Error(err)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		client := operator.ClientTLS(Gateway)
		for _, step := range []struct {
			sleep   time.Duration
			renewed bool
		}{{Lifetime / 3, false}, {Lifetime / 3, true}, {5 * Lifetime, true}} {
			before, _ := os.ReadFile(operator.Cert)
			time.Sleep(step.sleep)
			err := handshake(server, client)
			if after, _ := os.ReadFile(operator.Cert); err != nil || (string(after) != string(before)) != step.renewed {
				t.Errorf("after %v, want renewed %v: %v", step.sleep, step.renewed, err)
			}
		}
	})
}

func TestOwnCAIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	roots := string(open(t, dir).Roots())
	if err := os.Remove(filepath.Join(dir, rootKeyFile)); err != nil {
		t.Fatal(err)
	}
	authority := open(t, dir)
	key, _, _ := NewKey()
	if _, err := authority.Issue(ID{Agent, "a"}, key.Public(), time.Hour); err == nil || !strings.Contains(err.Error(), "your own CA") || string(authority.Roots()) != roots {
		t.Errorf("issuing without the key: %v", err)
	}
}

func TestOldTLSIsRefused(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	server, _ := LocalFiles(dir, Gateway).ServerTLS(nil)
	client := LocalFiles(dir, Operator).ClientTLS(Gateway)
	client.MinVersion, client.MaxVersion = tls.VersionTLS12, tls.VersionTLS12
	if err := handshake(server, client); err == nil || !strings.Contains(err.Error(), "version") {
		t.Errorf("TLS 1.2: %v", err)
	}
}

func TestParseName(t *testing.T) {
	for text, want := range map[string]string{"Main": "main", "a.b_c-1": "a.b_c-1", "": "", "..": "", "a/b": "", "a b": "", strings.Repeat("a", 65): ""} {
		if got, err := ParseName(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: %q, %v", text, got, err)
		}
	}
}
