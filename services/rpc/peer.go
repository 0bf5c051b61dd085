package rpc

import (
	"context"
	"crypto/x509"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
)

// PeerCertificate returns the certificate that a caller's handshake verified, or nil if it showed none.
func PeerCertificate(ctx context.Context) *x509.Certificate {
	remote, _ := peer.FromContext(ctx)
	if chains := remote.AuthInfo.(credentials.TLSInfo).State.VerifiedChains; len(chains) > 0 {
		return chains[0][0]
	}
	return nil
}

// ProvenKey reads a certificate request, with which a caller that has no certificate proves that it holds a key.
func ProvenKey(proof []byte) (*x509.CertificateRequest, error) {
	request, err := x509.ParseCertificateRequest(proof)
	if err != nil || request.CheckSignature() != nil {
		return nil, Invalid("the certificate request is malformed")
	}
	return request, nil
}

// PeerAddress returns a caller's IP address.
func PeerAddress(ctx context.Context) string {
	remote, _ := peer.FromContext(ctx)
	host, _, _ := net.SplitHostPort(remote.Addr.String())
	return host
}
