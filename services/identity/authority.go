package identity

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/reins/reins/services/home"
)

const (
	// Lifetime is that of the local certificates, which renew at half of it.
	Lifetime = 7 * 24 * time.Hour
	// backdate lets a peer whose clock is behind accept a new certificate.
	backdate     = 24 * time.Hour
	rootLifetime = 20 * 365 * 24 * time.Hour

	rootsFile   = "ca.pem"
	rootKeyFile = "ca.key"
)

// Authority signs certificates and keeps those of the local roles fresh.
type Authority struct {
	dir   string
	roots []byte
	roles []Role
	// signer is nil when the operator supplies ca.pem and all certificates, but no ca.key.
	signer *tls.Certificate

	mu      sync.Mutex
	renewAt time.Time
}

// OpenAuthority loads the CA in dir, or makes one, and issues local
// certificates for the roles. Only one process may have it open.
func OpenAuthority(dir string, roles ...Role) (*Authority, error) {
	roots, err := os.ReadFile(filepath.Join(dir, rootsFile))
	if errors.Is(err, fs.ErrNotExist) {
		roots, err = createRoot(dir)
	}
	if err != nil {
		return nil, err
	}
	authority := &Authority{dir: dir, roots: roots, roles: roles}
	key, err := os.ReadFile(filepath.Join(dir, rootKeyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return authority, nil
	} else if err != nil {
		return nil, err
	}
	signer, err := tls.X509KeyPair(roots, key)
	if err != nil {
		return nil, fmt.Errorf("the CA in %s: %w", dir, err)
	}
	authority.signer = &signer
	return authority, authority.Renew()
}

func createRoot(dir string) ([]byte, error) {
	key, keyPEM, err := NewKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Reins CA " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-backdate), NotAfter: time.Now().Add(rootLifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	roots, err := sign(template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	// The key goes first: ca.pem alone would read as a CA that is kept elsewhere.
	if err := home.WriteFile(filepath.Join(dir, rootKeyFile), keyPEM); err != nil {
		return nil, err
	}
	return roots, home.WriteFile(filepath.Join(dir, rootsFile), roots)
}

// NewKey makes a private key and its PEM form.
func NewKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func sign(template, parent *x509.Certificate, public crypto.PublicKey, key crypto.PrivateKey) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, parent, public, key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}

// Roots returns the certificates to trust, as PEM.
func (a *Authority) Roots() []byte { return a.roots }

// Issue returns a certificate for id, as PEM.
func (a *Authority) Issue(id ID, public crypto.PublicKey, lifetime time.Duration) ([]byte, error) {
	return a.issue(id, "", public, lifetime)
}

// IssueMember returns a certificate that is good only while the member is. See MemberOf.
func (a *Authority) IssueMember(id ID, memberID string, public crypto.PublicKey) ([]byte, error) {
	return a.issue(id, memberID, public, Lifetime)
}

// IssueSignIn is IssueMember for a person's sign-in, which takes the member's place.
func (a *Authority) IssueSignIn(id ID, signInID string, public crypto.PublicKey, lifetime time.Duration) ([]byte, error) {
	return a.issue(id, signInID, public, lifetime)
}

// MemberOf returns the id of the member that a certificate was issued to, or "".
func MemberOf(cert *x509.Certificate) string { return cert.Subject.SerialNumber }

// Fingerprint identifies the signing certificate, for a join code to pin.
func (a *Authority) Fingerprint() ([]byte, error) {
	if a.signer == nil {
		return nil, a.noKey()
	}
	sum := sha256.Sum256(a.signer.Leaf.Raw)
	return sum[:], nil
}

func (a *Authority) noKey() error {
	return fmt.Errorf("there is no %s in %s: issue certificates with your own CA", rootKeyFile, a.dir)
}

func (a *Authority) issue(id ID, memberID string, public crypto.PublicKey, lifetime time.Duration, marks ...string) ([]byte, error) {
	if a.signer == nil {
		return nil, a.noKey()
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: id.Name, SerialNumber: memberID, OrganizationalUnit: append(marks, string(id.Role))},
		NotBefore: time.Now().Add(-backdate), NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	template.URIs = append(template.URIs, id.uri())
	if id.Role == Gateway || id.Role == Approver {
		// Reins checks the URI. These names are for tools that check a host name.
		template.DNSNames = hostNames(id.Role)
		template.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	return sign(template, a.signer.Leaf, public, a.signer.PrivateKey)
}

// Renew replaces the local certificates that are missing, from another CA or
// past half their life. It costs nothing until one is due.
func (a *Authority) Renew() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	// Wall time, because the monotonic clock stops while a laptop sleeps.
	now := time.Now().Round(0)
	if a.signer == nil || now.Before(a.renewAt) {
		return nil
	}
	next := now.Add(Lifetime / 2)
	for _, role := range a.roles {
		files := LocalFiles(a.dir, role)
		if cert, err := files.load(); err == nil && cert.Leaf.CheckSignatureFrom(a.signer.Leaf) == nil && hasHostNames(cert.Leaf, role) {
			if due := cert.Leaf.NotAfter.Add(-Lifetime / 2); now.Before(due) && now.After(cert.Leaf.NotBefore) {
				if due.Before(next) {
					next = due
				}
				continue
			}
		}
		if err := a.issueLocal(role, files.Cert); err != nil {
			return fmt.Errorf("renewing %s: %w", files.Cert, err)
		}
	}
	a.renewAt = next
	return nil
}

// issueLocal keeps certificate and key in one file, so that they change together.
func (a *Authority) issueLocal(role Role, path string) error {
	key, keyPEM, err := NewKey()
	if err != nil {
		return err
	}
	cert, err := a.Issue(ID{role, Local}, key.Public(), Lifetime)
	if err != nil {
		return err
	}
	if role == Gateway || role == Approver {
		// Whoever joins knows the root only by its fingerprint.
		cert = append(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.signer.Leaf.Raw})...)
	}
	return home.WriteFile(path, append(cert, keyPEM...))
}
