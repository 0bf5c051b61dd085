package identity

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"os"
	"path/filepath"
	"testing"
)

func TestTheCAAboveOursIsNotTrusted(t *testing.T) {
	companyDir, dir := t.TempDir(), t.TempDir()
	company := open(t, companyDir)
	key, keyPEM, err := NewKey()
	if err != nil {
		t.Fatal(err)
	}
	parent := company.signer.Leaf
	ours, err := sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "ours"}, NotBefore: parent.NotBefore, NotAfter: parent.NotAfter,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, parent, key.Public(), company.signer.PrivateKey)
	if err != nil || os.WriteFile(filepath.Join(dir, rootsFile), append(ours, company.Roots()...), 0o600) != nil || os.WriteFile(filepath.Join(dir, rootKeyFile), keyPEM, 0o600) != nil {
		t.Fatal("writing the chain: ", err)
	}
	open(t, dir)
	server, err := LocalFiles(dir, Gateway).ServerTLS(nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := handshake(server, LocalFiles(dir, Operator).ClientTLS(Gateway)); err != nil {
		t.Errorf("our operator: %v", err)
	}
	stranger := LocalFiles(companyDir, Operator)
	stranger.Roots = filepath.Join(dir, rootsFile)
	cert, err := stranger.load()
	if err != nil {
		t.Fatal(err)
	}
	if verify([]*x509.Certificate{cert.Leaf}, stranger.Roots, x509.ExtKeyUsageClientAuth) == nil {
		t.Error("an operator that the company's CA made is trusted")
	}
}
