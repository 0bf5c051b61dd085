package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/ticket"
)

const (
	// expiresSoon leaves time to replace a certificate that Reins can't renew.
	expiresSoon = 14 * 24 * time.Hour
	fixClock    = "Set the clock, as with `timedatectl set-ntp true`."
)

func (e *exam) certificates(context.Context) {
	const replaceRoot = "Put a new ca.pem and ca.key there, or delete both to have them made. Whoever has joined must then join again."
	for _, folder := range []string{e.dir.Identity(), e.dir.Approver()} {
		roots := filepath.Join(folder, daemon.RootsFile)
		// An operator may keep the key elsewhere.
		if _, err := tls.LoadX509KeyPair(roots, filepath.Join(folder, daemon.RootKeyFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			e.note(Problem, fmt.Sprintf("the CA in %s: %v", folder, err), "Copy ca.pem and ca.key from a backup. With none: "+replaceRoot)
		} else {
			e.certificate(roots, replaceRoot)
		}
	}
	if _, err := ticket.PrivateKey(e.dir.Approver()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		e.note(Problem, err.Error(), "Copy it from a backup, or delete it to have a new one made. Nodes must then join again.")
	}
	_, noKey := os.Stat(filepath.Join(e.dir.Identity(), daemon.RootKeyFile))
	for _, role := range []identity.Role{identity.Gateway, identity.Approver, identity.Node, identity.Operator} {
		if path := identity.LocalFiles(e.dir.Identity(), role).Cert; noKey == nil || daemon.Apart() {
			e.renewed(path)
		} else {
			e.certificate(path, "Issue a new one from your CA, since Reins has no ca.key to renew it with.")
		}
	}
	for _, member := range []*pairing.Membership{e.node, e.login} {
		if member != nil {
			e.certificate(member.Files().Roots, "Get a new code from that gateway, and join again.")
			e.renewed(member.Files().Cert)
		}
	}
	if e.settings != nil {
		for key, pair := range map[string]config.KeyPair{"gateway.httpTls": e.settings.Gateway.HTTPTLS, "approver.tls": e.settings.Approver.Console.TLS} {
			if pair.CertFile != "" && filepath.Dir(pair.CertFile) != e.dir.Identity() {
				e.keyPair(key, pair)
			}
		}
	}
	e.passed("none is out of date by this clock, which reads %s", time.Now().Format(time.DateTime+" MST"))
}

func (e *exam) keyPair(key string, pair config.KeyPair) {
	fix := "Renew it, or correct " + key + " in reins.json. A new one needs no restart."
	if _, err := tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile); err != nil {
		e.note(Problem, fmt.Sprintf("%s: %v", key, err), fix)
	} else {
		e.certificate(pair.CertFile, fix)
	}
}

// certificate checks one that Reins does not renew, if it exists.
func (e *exam) certificate(path, fix string) {
	cert, err := readCertificate(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		e.note(Problem, fmt.Sprintf("%s: %v", path, err), fix)
	case time.Until(cert.NotBefore) > 0:
		e.note(Problem, notYet(path, cert), fixClock)
	case time.Since(cert.NotAfter) > 0:
		e.note(Problem, fmt.Sprintf("%s expired on %s", path, cert.NotAfter.Local().Format(time.DateTime)), "Check the clock. If it is right: "+fix)
	case time.Until(cert.NotAfter) < min(expiresSoon, cert.NotAfter.Sub(cert.NotBefore)/4):
		e.note(Warning, fmt.Sprintf("%s expires on %s", path, cert.NotAfter.Local().Format(time.DateTime)), fix)
	}
}

// renewed checks one that is replaced when it is next needed, and so can tell only of the clock.
func (e *exam) renewed(path string) {
	if cert, err := readCertificate(path); err == nil && time.Until(cert.NotBefore) > 0 {
		e.note(Warning, notYet(path, cert), fixClock)
	}
}

func notYet(path string, cert *x509.Certificate) string {
	return fmt.Sprintf("%s is not valid before %s, so this clock is behind or its issuer's was ahead", path, cert.NotBefore.Local().Format(time.DateTime))
}

func readCertificate(path string) (*x509.Certificate, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			return x509.ParseCertificate(block.Bytes)
		}
	}
	return nil, errors.New("it holds no certificate")
}
