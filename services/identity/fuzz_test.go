package identity

import (
	"crypto/x509"
	"net/url"
	"path"
	"testing"
)

// A name stays one element of a path, and comes out of a certificate as it went in.
func FuzzParseName(f *testing.F) {
	for _, seed := range []string{"Main", "a.b_c-1", "..", "a/b", "\u212a", "a%2fb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := ParseName(text)
		if err != nil {
			return
		}
		id := ID{Agent, name}
		uri, _ := url.Parse(id.uri().String())
		if got, err := FromCertificate(&x509.Certificate{URIs: []*url.URL{uri}}); err != nil || got != id || path.Base(path.Join("folder", name)) != name {
			t.Fatalf("%v became %v, %v", id, got, err)
		}
	})
}
