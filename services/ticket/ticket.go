// Package ticket signs and checks the approver's word on a request. A gateway
// only carries tickets: it can neither make one nor use one for something else.
package ticket

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/home"
)

const (
	// domain keeps a signature from meaning anything else.
	domain     = "reins.v1.Ticket\x00"
	privateKey = "ticket.key"
	publicKey  = "ticket.pub"
)

// Digest identifies an encoded subject.
func Digest(subject []byte) []byte {
	sum := sha256.Sum256(subject)
	return sum[:]
}

// Sign makes a ticket.
func Sign(key ed25519.PrivateKey, claims *pb.Ticket_Claims) (*pb.Ticket, error) {
	encoded, err := proto.Marshal(claims)
	return &pb.Ticket{Claims: encoded, Signature: ed25519.Sign(key, append([]byte(domain), encoded...))}, err
}

// Question is what a host asked.
type Question struct {
	RunID, HostID string
	Nonce, Digest []byte
	// Age is how long ago it asked.
	Age time.Duration
}

// Verify returns a ticket's claims if it answers exactly this question.
func Verify(key ed25519.PublicKey, ticket *pb.Ticket, asked Question) (*pb.Ticket_Claims, error) {
	claims := &pb.Ticket_Claims{}
	switch {
	case len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, append([]byte(domain), ticket.GetClaims()...), ticket.GetSignature()) || proto.Unmarshal(ticket.Claims, claims) != nil:
		return nil, errors.New("the ticket is not signed by the approver")
	case claims.HostId != asked.HostID:
		return nil, errors.New("the ticket is for another host")
	case claims.RunId != asked.RunID || !bytes.Equal(claims.Nonce, asked.Nonce):
		return nil, errors.New("the ticket is for another run")
	case !bytes.Equal(claims.Digest, asked.Digest):
		return nil, errors.New("the ticket is for something other than what was asked")
	case asked.Age > claims.ValidFor.AsDuration():
		return nil, errors.New("the ticket has expired")
	}
	return claims, nil
}

// Approvers counts the different people who allowed.
func Approvers(resolution *pb.Resolution) (count int) {
	var seen []string
	for _, vote := range resolution.GetVotes() {
		if len(vote.Identities) > 0 && !slices.ContainsFunc(vote.Identities, func(id string) bool { return slices.Contains(seen, id) }) {
			count++
		}
		seen = append(seen, vote.Identities...)
	}
	return count
}

// PrivateKey reads the approver's key.
func PrivateKey(dir string) (ed25519.PrivateKey, error) {
	return load[ed25519.PrivateKey](filepath.Join(dir, privateKey), x509.ParsePKCS8PrivateKey)
}

// OpenKey loads the approver's key from its folder, or makes one, and publishes the public half beside it.
func OpenKey(dir string) (ed25519.PrivateKey, error) {
	key, err := PrivateKey(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if _, key, err = ed25519.GenerateKey(nil); err == nil {
			err = save(filepath.Join(dir, privateKey), "PRIVATE KEY", key, x509.MarshalPKCS8PrivateKey)
		}
	}
	if err != nil {
		return nil, err
	}
	if public, _ := PublicKey(dir); public.Equal(key.Public()) {
		return key, nil
	}
	return key, Pin(dir, key.Public().(ed25519.PublicKey))
}

// Pin stores the key that a host trusts.
func Pin(dir string, key ed25519.PublicKey) error {
	return save(filepath.Join(dir, publicKey), "PUBLIC KEY", key, x509.MarshalPKIXPublicKey)
}

// PublicKey reads the key that a host trusts.
func PublicKey(dir string) (ed25519.PublicKey, error) {
	return load[ed25519.PublicKey](filepath.Join(dir, publicKey), x509.ParsePKIXPublicKey)
}

func load[K any](path string, parse func([]byte) (any, error)) (key K, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return key, err
	}
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := parse(block.Bytes)
		if key, ok := parsed.(K); ok {
			return key, nil
		}
	}
	return key, fmt.Errorf("%s is not an Ed25519 key in PEM", path)
}

func save(path, kind string, key any, marshal func(any) ([]byte, error)) error {
	der, err := marshal(key)
	if err != nil {
		return err
	}
	return home.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
