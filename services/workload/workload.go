// Package workload is a pod's credential: a key in memory, which the gateway certifies for a service account token.
package workload

import (
	"bytes"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

const (
	// TokenHeader is the metadata key with which a connection goes on after its certificate has expired.
	TokenHeader  = "reins-workload-token"
	callPatience = 15 * time.Second
)

// Account says where a pod signs in, and with what.
type Account struct {
	// Gateway is host:port.
	Gateway string
	// TokenFile is read at each use, since the kubelet replaces it. Roots is the gateway's CA, as PEM.
	TokenFile, Roots string
	// Pool is set to join as a node.
	Pool string
}

// Credential is safe for concurrent use.
type Credential struct {
	Account
	key    crypto.Signer
	keyPEM []byte

	mu      sync.Mutex
	held    *tls.Certificate
	renewAt time.Time
}

// New returns a credential that has no certificate yet.
func New(account Account) (*Credential, error) {
	c := &Credential{Account: account}
	if err := rpc.CheckAddress(account.Gateway); err != nil {
		return nil, err
	} else if _, err := os.ReadFile(account.Roots); err != nil {
		return nil, fmt.Errorf("the gateway's CA: %w", err)
	} else if _, err := c.token(); err != nil {
		return nil, err
	}
	var err error
	c.key, c.keyPEM, err = identity.NewKey()
	return c, err
}

func (c *Credential) token() (string, error) {
	text, err := os.ReadFile(c.TokenFile)
	if err != nil {
		return "", fmt.Errorf("the service account token: %w", err)
	}
	return rpc.Text(bytes.TrimSpace(text)), nil
}

func (c *Credential) trusting(certificate func(*tls.CertificateRequestInfo) (*tls.Certificate, error)) *tls.Config {
	config := identity.Files{Roots: c.Roots}.ClientTLS(identity.Gateway)
	config.GetClientCertificate = certificate
	return config
}

// SignIn gets a new certificate, and for a node its membership.
func (c *Credential) SignIn(ctx context.Context) (*pb.Member, error) {
	token, err := c.token()
	if err != nil {
		return nil, err
	}
	proof, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, c.key)
	if err != nil {
		return nil, err
	}
	conn, err := rpc.DialRemote(c.Gateway, c.trusting(nil))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	response, err := pb.NewWorkloadServiceClient(conn).ExchangeToken(ctx, &pb.ExchangeTokenRequest{Token: token, CertificateRequest: proof, Pool: c.Pool})
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(response.Certificate, c.keyPEM)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held, c.renewAt = &pair, time.Now().Add(time.Until(pair.Leaf.NotAfter)/2)
	return response.Member, nil
}

func (c *Credential) current() (held *tls.Certificate, due bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held, time.Now().After(c.renewAt)
}

// TLS returns the settings with which to connect. A handshake renews a certificate that is past half its life.
func (c *Credential) TLS() *tls.Config {
	return c.trusting(func(handshake *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if held, due := c.current(); due {
			if _, err := c.SignIn(handshake.Context()); err != nil && (held == nil || time.Now().After(held.Leaf.NotAfter)) {
				return nil, err
			}
		}
		held, _ := c.current()
		return held, nil
	})
}

// GetRequestMetadata implements gRPC's PerRPCCredentials.
func (c *Credential) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token, err := c.token()
	return map[string]string{TokenHeader: token}, err
}

// RequireTransportSecurity implements gRPC's PerRPCCredentials.
func (*Credential) RequireTransportSecurity() bool { return true }
