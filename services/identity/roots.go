package identity

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"slices"
)

// addRoots adds the certificates of a PEM file to a pool, and reports whether there were any. Of a
// chain it takes only the lowest, since a company's CA above that signs for much else.
func addRoots(pool *x509.CertPool, data []byte) bool {
	var certs []*x509.Certificate
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			certs = append(certs, cert)
		}
	}
	for _, cert := range certs {
		if !slices.ContainsFunc(certs, func(below *x509.Certificate) bool {
			return !bytes.Equal(below.RawSubjectPublicKeyInfo, cert.RawSubjectPublicKeyInfo) && below.CheckSignatureFrom(cert) == nil
		}) {
			pool.AddCert(cert)
		}
	}
	return len(certs) > 0
}
