package identity

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// NamesVariable lists, with commas, more host names for a service's certificate, for HTTPS clients to check.
const NamesVariable = "REINS_DNS_NAMES"

func hostNames(role Role) []string {
	if role != Gateway && role != Approver {
		return nil
	}
	names := []string{"localhost", "reins-" + string(role)}
	if role == Gateway {
		names = append(names, strings.Fields(strings.ReplaceAll(os.Getenv(NamesVariable), ",", " "))...)
	}
	return names
}

func hasHostNames(cert *x509.Certificate, role Role) bool {
	return slices.Equal(cert.DNSNames, hostNames(role))
}

// keyFile is the certificate's own file, unless the key stays while certificates change.
func keyFile(dir string, role Role, pair string) string {
	path := filepath.Join(dir, string(role)+".key")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	return pair
}

// Good reports whether the certificate fits the key, is from the roots and has not expired.
func (f Files) Good() bool {
	cert, err := f.load()
	return err == nil && verify([]*x509.Certificate{cert.Leaf}, f.Roots, x509.ExtKeyUsageClientAuth) == nil
}
