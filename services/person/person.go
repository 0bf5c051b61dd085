// Package person holds what the CLI, the gateway and the approver must agree on
// to sign someone in: levels, and how one secret gives each of them a proof of its own.
package person

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strings"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
)

// LinkLifetime is how long a link waits to be opened.
const LinkLifetime = 5 * time.Minute

// Level is what a person may do. Each includes those below it.
type Level pb.AccessLevel

// The levels.
const (
	Viewer   = Level(pb.AccessLevel_ACCESS_LEVEL_VIEWER)
	Approver = Level(pb.AccessLevel_ACCESS_LEVEL_APPROVER)
	Admin    = Level(pb.AccessLevel_ACCESS_LEVEL_ADMIN)
)

func (l Level) String() string {
	return strings.ToLower(strings.TrimPrefix(pb.AccessLevel(l).String(), "ACCESS_LEVEL_"))
}

// Role is the role of the level's certificates at the gateway.
func (l Level) Role() identity.Role {
	return map[Level]identity.Role{Viewer: identity.ConsoleViewer, Approver: identity.ConsoleApprover, Admin: identity.ConsoleAdmin}[l]
}

// Limit returns the level that was asked for, if it is a lower one, and else l.
func (l Level) Limit(asked pb.AccessLevel) pb.AccessLevel {
	if Level(asked) < Viewer {
		return pb.AccessLevel(l)
	}
	return min(asked, pb.AccessLevel(l))
}

// Hash is the form in which a secret is stored.
func Hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// Derive returns a value for one purpose, which tells nothing of the secret or of its other values.
func Derive(secret, purpose string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(purpose))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// GatewayCode is all that the gateway learns of a link, so that it can't open the link itself.
func GatewayCode(secret string) string { return Derive(secret, "gateway") }

// Nonce ties an ID token to the key that is to be certified, so that it is of no use with another.
func Nonce(key ed25519.PublicKey) string { return Derive(string(key), "nonce") }
