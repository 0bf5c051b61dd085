// Package identity says who is at each end of a connection: roles, the
// certificate authority and the TLS settings built on them. It knows nothing
// about what a role may do.
package identity

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Role is the part that a peer plays.
type Role string

// The roles.
const (
	Gateway  Role = "gateway"
	Approver Role = "approver"
	Node     Role = "node"
	Sandbox  Role = "sandbox"
	Agent    Role = "agent"
	Operator Role = "operator"
	// Decider answers requests for approval. Only the approver's own root can issue it.
	Decider Role = "decider"
	// These are people at the gateway. None of them runs commands, and none decides without the approver's own check.
	ConsoleViewer   Role = "console-viewer"
	ConsoleApprover Role = "console-approver"
	ConsoleAdmin    Role = "console-admin"
)

// IsPerson reports whether the role is one of the console's.
func (r Role) IsPerson() bool { return r == ConsoleViewer || r == ConsoleApprover || r == ConsoleAdmin }

// Local is the id of the services and the operator on the gateway's machine.
const Local = "local"

// DefaultName is the agent and the conversation of a call that names none.
const DefaultName = "main"

const trustDomain = "reins"

// ID is a certificate's subject, carried as the URI spiffe://reins/ROLE/NAME.
type ID struct {
	Role Role
	Name string
}

func (id ID) String() string { return string(id.Role) + "/" + id.Name }

// SplitID is the reverse of String. It checks nothing.
func SplitID(text string) ID {
	role, name, _ := strings.Cut(text, "/")
	return ID{Role(role), name}
}

func (id ID) uri() *url.URL {
	return &url.URL{Scheme: "spiffe", Host: trustDomain, Path: "/" + id.String()}
}

// FromCertificate reads the subject of a certificate that was already verified. A person's name may be an email address.
// Any trust domain will do, since operators may bring their own CA.
func FromCertificate(cert *x509.Certificate) (ID, error) {
	if len(cert.URIs) == 1 && cert.URIs[0].Scheme == "spiffe" {
		id := SplitID(strings.TrimPrefix(cert.URIs[0].Path, "/"))
		if parsed, err := ParseName(id.Name); err == nil && parsed == id.Name || id.Role.IsPerson() && id.Name != "" {
			return id, nil
		}
	}
	return ID{}, errors.New("the certificate needs one URI of the form spiffe://reins/ROLE/ID")
}

// ParseName checks an agent's or a host's id and returns it in lower case.
func ParseName(text string) (string, error) {
	name := strings.ToLower(text)
	if name == "" || len(name) > 64 || name[0] == '.' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-.") != "" {
		return "", fmt.Errorf("bad id %.70q: use 1 to 64 letters, digits, -, _ and inner dots", text)
	}
	return name, nil
}

// Caller is the authenticated origin of a request.
type Caller struct {
	ID ID
	// AgentID is an agent's own id, or the one that an operator acts as.
	AgentID string
	// Member is the id of the login or node that the credential belongs to, if any.
	Member string
	// MemberName is what people call that member.
	MemberName string
	// Token is the id of its bearer token, if it has one.
	Token string
	// SessionKey, when set, is the only conversation that the credential may use.
	SessionKey string
	// Confinement, when set, keeps its commands in a sandbox, and runs with another out of its reach.
	Confinement string
	// Channel and Sender are set for a tool call from a chat.
	Channel, Sender string
}

type callerKey struct{}

// WithCaller is for doors, once they have checked a credential.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerFrom panics if no door has authenticated the request.
func CallerFrom(ctx context.Context) Caller {
	return ctx.Value(callerKey{}).(Caller)
}
