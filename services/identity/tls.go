package identity

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
)

// Files names a credential's PEM files. They are read at each handshake, so a
// renewed certificate needs no restart.
type Files struct {
	Roots, Cert, Key string
	// DeciderRoots, for the approver, are trusted for the role Decider and no other. Roots never are.
	DeciderRoots string
	// ForDeciders, for the approver, is a certificate with its key from that root. It is shown to those
	// on other machines, so that a gateway can't pose as the approver to them.
	ForDeciders string
}

// DecidersServerName is how a client asks for [Files.ForDeciders].
const DecidersServerName = "reins-approver-own"

// LocalFiles names the credential of a role on the gateway's machine.
func LocalFiles(dir string, role Role) Files {
	pair := filepath.Join(dir, string(role)+".pem")
	return Files{Roots: filepath.Join(dir, rootsFile), Cert: pair, Key: keyFile(dir, role, pair)}
}

func (f Files) load() (*tls.Certificate, error) {
	cert, err := tls.LoadX509KeyPair(f.Cert, f.Key)
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", f.Cert, err)
	}
	return &cert, nil
}

func loadRoots(paths ...string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	for _, path := range paths {
		if path == "" {
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		} else if !addRoots(pool, data) {
			return nil, fmt.Errorf("%s holds no certificate", path)
		}
	}
	return pool, nil
}

// verify checks a chain against one file of roots.
func verify(chain []*x509.Certificate, path string, usage x509.ExtKeyUsage) error {
	roots, err := loadRoots(path)
	if err != nil {
		return err
	}
	return verifyAgainst(chain, roots, usage)
}

func verifyAgainst(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(options)
	return err
}

// verifyClient checks that a client's root is the right one for its role.
func (f Files) verifyClient(state tls.ConnectionState) error {
	if f.DeciderRoots == "" || len(state.PeerCertificates) == 0 {
		return nil
	}
	path := f.Roots
	if id, _ := FromCertificate(state.PeerCertificates[0]); id.Role == Decider {
		path = f.DeciderRoots
	}
	return verify(state.PeerCertificates, path, x509.ExtKeyUsageClientAuth)
}

// ServerTLS takes client certificates from the same roots. Without one, a
// client gets no further than the role table lets it. It calls
// prepare, if given, before each handshake.
func (f Files) ServerTLS(prepare func()) (*tls.Config, error) {
	current := func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if prepare != nil {
			prepare()
		}
		shown := f
		if hello.ServerName == DecidersServerName && f.ForDeciders != "" {
			shown.Cert, shown.Key = f.ForDeciders, f.ForDeciders
		}
		cert, err := shown.load()
		if err != nil {
			return nil, err
		}
		roots, err := loadRoots(f.Roots, f.DeciderRoots)
		return &tls.Config{
			MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{*cert},
			ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: roots, VerifyConnection: f.verifyClient,
			SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		}, err
	}
	_, err := current(&tls.ClientHelloInfo{})
	return &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: current}, err
}

// ClientTLS accepts only a server of the given role, whatever its host name.
func (f Files) ClientTLS(server Role) *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		DynamicRecordSizingDisabled: true,
		GetClientCertificate:        func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return f.load() },
		// This turns off the check of the host name; verifyServer does the rest.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return f.verifyServer(state.PeerCertificates, server) },
	}
}

func (f Files) verifyServer(chain []*x509.Certificate, want Role) error {
	if err := verify(chain, f.Roots, x509.ExtKeyUsageServerAuth); err != nil {
		return fmt.Errorf("the server is not trusted by %s: %w", f.Roots, err)
	}
	return checkRole(chain[0], want)
}

// HeldTLS is ClientTLS towards a gateway, for a credential that is kept in no file.
func HeldTLS(rootsPEM, certPEM, keyPEM []byte) (*tls.Config, error) {
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	config := AnonymousTLS(rootsPEM)
	config.Certificates = []tls.Certificate{cert}
	return config, err
}

// AnonymousTLS is HeldTLS for a client that has no certificate yet.
func AnonymousTLS(rootsPEM []byte) *tls.Config {
	roots := x509.NewCertPool()
	addRoots(roots, rootsPEM)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, DynamicRecordSizingDisabled: true, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			return cmp.Or(verifyAgainst(state.PeerCertificates, roots, x509.ExtKeyUsageServerAuth), checkRole(state.PeerCertificates[0], Gateway))
		},
	}
}

// PinnedTLS is for joining: it has no certificate, and trusts a server whose root has the given SHA-256.
func PinnedTLS(fingerprint []byte, server Role) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		chain := state.PeerCertificates
		for _, cert := range chain {
			if sum := sha256.Sum256(cert.Raw); bytes.Equal(sum[:], fingerprint) {
				roots := x509.NewCertPool()
				roots.AddCert(cert)
				return cmp.Or(verifyAgainst(chain, roots, x509.ExtKeyUsageServerAuth), checkRole(chain[0], server))
			}
		}
		return fmt.Errorf("the server there is not the %s that made this code, as its CA is another", server)
	}}
}

func checkRole(cert *x509.Certificate, want Role) error {
	id, err := FromCertificate(cert)
	if err == nil && id.Role != want {
		err = fmt.Errorf("the server is %s, not a %s", id, want)
	}
	return err
}
