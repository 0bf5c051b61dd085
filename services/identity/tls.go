package identity

import (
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
}

// LocalFiles names the credential of a role on the gateway's machine.
func LocalFiles(dir string, role Role) Files {
	pair := filepath.Join(dir, string(role)+".pem")
	return Files{Roots: filepath.Join(dir, rootsFile), Cert: pair, Key: pair}
}

func (f Files) load() (*tls.Certificate, error) {
	cert, err := tls.LoadX509KeyPair(f.Cert, f.Key)
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", f.Cert, err)
	}
	return &cert, nil
}

func (f Files) roots() (*x509.CertPool, error) {
	data, err := os.ReadFile(f.Roots)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no certificate", f.Roots)
	}
	return pool, nil
}

// ServerTLS requires a client certificate from the same roots. It calls
// prepare, if given, before each handshake.
func (f Files) ServerTLS(prepare func()) (*tls.Config, error) {
	current := func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if prepare != nil {
			prepare()
		}
		cert, err := f.load()
		if err != nil {
			return nil, err
		}
		roots, err := f.roots()
		return &tls.Config{
			MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{*cert},
			ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: roots,
			SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		}, err
	}
	_, err := current(nil)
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
	roots, err := f.roots()
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("the server is not trusted by %s: %w", f.Roots, err)
	}
	id, err := FromCertificate(chain[0])
	if err == nil && id.Role != want {
		err = fmt.Errorf("the server is %s, not a %s", id, want)
	}
	return err
}
