package identity

import (
	"crypto"
	"crypto/x509"
	"slices"
	"time"
)

// sandboxMark is the organizational unit of a certificate whose commands must stay in a sandbox.
const sandboxMark = "require-sandbox"

// ConfinementOf returns the Confinement of a certificate's caller.
func ConfinementOf(cert *x509.Certificate) string {
	if slices.Contains(cert.Subject.OrganizationalUnit, sandboxMark) {
		return "certificate"
	}
	return ""
}

// Issuer is an authority that marks what it signs.
type Issuer struct {
	authority *Authority
	marks     []string
}

// Confining returns an issuer whose certificates require a sandbox, if that is asked for.
func (a *Authority) Confining(required bool) Issuer {
	if required {
		return Issuer{a, []string{sandboxMark}}
	}
	return Issuer{authority: a}
}

// Issue is like the authority's.
func (i Issuer) Issue(id ID, public crypto.PublicKey, lifetime time.Duration) ([]byte, error) {
	return i.authority.issue(id, "", public, lifetime, i.marks...)
}

// IssueMember is like the authority's.
func (i Issuer) IssueMember(id ID, memberID string, public crypto.PublicKey) ([]byte, error) {
	return i.authority.issue(id, memberID, public, Lifetime, i.marks...)
}
