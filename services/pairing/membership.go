package pairing

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/strictjson"
	"github.com/reins/reins/services/ticket"
)

const (
	formatVersion  = 1
	membershipFile = "membership.json"
	callPatience   = 15 * time.Second
)

// Membership is a place at one gateway.
type Membership struct {
	Version int `json:"version"`
	// Gateway is host:port. For the role decider it is the approver's.
	Gateway string `json:"gateway"`
	ID      string `json:"id"`
	Name    string `json:"name"`
	Role    string `json:"role"`
	AgentID string `json:"agentId,omitempty"`
	// Code is a hash of the code that it came from.
	Code string `json:"code"`
	// Mode is a node's floor, and RemotePolicy lets operators change its rules.
	Mode         string `json:"mode,omitempty"`
	RemotePolicy bool   `json:"remotePolicy,omitempty"`
	// ApproveOnDevice keeps a node's requests for whoever is at it.
	ApproveOnDevice bool `json:"approveOnDevice,omitempty"`

	// Dir holds it, with its credential and the approver's key.
	Dir string `json:"-"`
	// Credential, if set, is kept elsewhere than in Dir.
	Credential *identity.Files `json:"-"`
}

// Load reads the membership in a folder. Without one it returns nil.
func Load(dir string) (*Membership, error) {
	path := filepath.Join(dir, membershipFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	m := &Membership{}
	// A newer one has other keys, and its format is then the better thing to report.
	err = strictjson.DecodeFile(data, m)
	if m.Dir, err = dir, cmp.Or(home.RefuseNewer(m.Version, formatVersion), err); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Save stores the membership's settings.
func (m *Membership) Save() error {
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return home.WriteFile(filepath.Join(m.Dir, membershipFile), append(data, '\n'))
}

// Files names the credential.
func (m *Membership) Files() identity.Files {
	if m.Credential != nil {
		return *m.Credential
	}
	return identity.Files{Roots: filepath.Join(m.Dir, "ca.pem"), Cert: filepath.Join(m.Dir, "cert.pem"), Key: filepath.Join(m.Dir, "key.pem")}
}

// serverOf returns where those of a role are members.
func serverOf(role string) identity.Role {
	if role == string(identity.Decider) {
		return identity.Approver
	}
	return identity.Gateway
}

func named(server identity.Role, config *tls.Config) *tls.Config {
	if server == identity.Approver {
		config.ServerName = identity.DecidersServerName
	}
	return config
}

// TLS returns the settings with which the member connects.
func (m *Membership) TLS() *tls.Config {
	return named(serverOf(m.Role), m.Files().ClientTLS(serverOf(m.Role)))
}

// Decider names the folder of the membership at the approver that a login may also have.
func (m *Membership) Decider() string { return filepath.Join(m.Dir, "approver") }

func hashOf(code *pb.JoinCode) string { return fmt.Sprintf("%x", sha256.Sum256(code.Secret)) }

// JoinedWith reports whether the membership, which may be nil, came from this code.
func (m *Membership) JoinedWith(code *pb.JoinCode) bool { return m != nil && m.Code == hashOf(code) }

// Join trades a code for a membership and saves it. Dir must be set; Name,
// Gateway and a node's settings may be. It is safe to repeat, and a failure
// leaves an earlier membership as it was.
func (m *Membership) Join(ctx context.Context, code *pb.JoinCode) error {
	if err := os.MkdirAll(m.Dir, 0o700); err != nil {
		return err
	}
	files, address := m.Files(), cmp.Or(m.Gateway, code.Address)
	// The key is kept before it is used, so that a lost reply does not waste the code.
	path := files.Key + "." + hashOf(code)[:8]
	if m.JoinedWith(code) {
		path = files.Key
	}
	response, err := join(ctx, address, code, path, m.Name)
	if code := status.Code(err); path != files.Key && (code == codes.PermissionDenied || code == codes.FailedPrecondition) {
		_ = os.Remove(path)
	}
	if err != nil {
		return errors.New(status.Convert(err).Message())
	}
	member := response.Member
	m.Code = hashOf(code)
	m.Version, m.Gateway, m.ID, m.Name, m.Role, m.AgentID = formatVersion, address, member.GetId(), member.GetName(), member.GetRole(), member.GetAgentId()
	err = errors.Join(os.Rename(path, files.Key), home.WriteFile(files.Roots, response.Roots), home.WriteFile(files.Cert, response.Certificate))
	if err == nil && len(code.ApproverKey) > 0 {
		err = ticket.Pin(m.Dir, code.ApproverKey)
	}
	if err != nil {
		return err
	}
	return m.Save()
}

func join(ctx context.Context, address string, code *pb.JoinCode, keyPath, name string) (*pb.JoinResponse, error) {
	if _, err := os.Stat(keyPath); errors.Is(err, fs.ErrNotExist) {
		_, key, err := identity.NewKey()
		if err = cmp.Or(err, home.WriteFile(keyPath, key)); err != nil {
			return nil, err
		}
	}
	server := serverOf(code.Role)
	return call(ctx, server, address, named(server, identity.PinnedTLS(code.Root, server)), keyPath, func(ctx context.Context, gateway pb.PairingServiceClient, proof []byte) (*pb.JoinResponse, error) {
		return gateway.Join(ctx, &pb.JoinRequest{Secret: code.Secret, CertificateRequest: proof, Name: name})
	})
}

// Renew replaces the certificate once half its life is over, however long ago that was, or if a clock
// that has since been corrected put its start in the future.
func (m *Membership) Renew(ctx context.Context) error {
	files := m.Files()
	if pair, err := tls.LoadX509KeyPair(files.Cert, files.Key); err == nil && time.Until(pair.Leaf.NotAfter) > identity.Lifetime/2 && time.Since(pair.Leaf.NotBefore) > 0 {
		return nil
	}
	config := m.TLS()
	config.GetClientCertificate = nil
	response, err := call(ctx, serverOf(m.Role), m.Gateway, config, files.Key, func(ctx context.Context, gateway pb.PairingServiceClient, proof []byte) (*pb.RenewResponse, error) {
		return gateway.Renew(ctx, &pb.RenewRequest{CertificateRequest: proof})
	})
	if err != nil {
		return err
	}
	return home.WriteFile(files.Cert, response.Certificate)
}

// call makes one call without a client certificate, but with proof of a key.
func call[T any](ctx context.Context, server identity.Role, address string, config *tls.Config, keyPath string, do func(context.Context, pb.PairingServiceClient, []byte) (*T, error)) (*T, error) {
	key, err := loadKey(keyPath)
	if err != nil {
		return nil, err
	}
	proof, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return nil, err
	}
	conn, err := rpc.DialRemote(address, config)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	response, err := do(ctx, pb.NewPairingServiceClient(conn), proof)
	if rpc.IsDisconnect(err) || status.Code(err) == codes.DeadlineExceeded {
		err = fmt.Errorf("no link to the %s at %s (check that it listens there, or give another address with --%[1]s): %[3]s", server, address, status.Convert(err).Message())
	}
	return response, err
}

func loadKey(path string) (crypto.PrivateKey, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(data)
	if block == nil {
		return nil, fmt.Errorf("%s holds no key: delete it and join again", path)
	}
	return x509.ParsePKCS8PrivateKey(block.Bytes)
}
