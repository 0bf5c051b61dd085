// Package allowhosts says what a sandbox may connect to. It is pure: it resolves no name and dials nothing.
package allowhosts

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// List is the entries of sandbox.allowHosts.
type List []entry

// entry has either a name or a prefix.
type entry struct {
	// name may be "*", or begin with "*.".
	name   string
	prefix netip.Prefix
	// ports is nil for all.
	ports []uint16
}

var webPorts = []uint16{80, 443}

func (e entry) hasPort(port uint16) bool { return e.ports == nil || slices.Contains(e.ports, port) }

// Destination is what a command asks for. It has either a name or an address.
type Destination struct {
	Name    string
	Address netip.Addr
	Port    uint16
}

func (d Destination) host() string {
	if d.Address.IsValid() {
		return d.Address.String()
	}
	return d.Name
}

func (d Destination) String() string { return net.JoinHostPort(d.host(), strconv.Itoa(int(d.Port))) }

// entry is the narrowest that lists it.
func (d Destination) entry() string {
	if slices.Contains(webPorts, d.Port) {
		return d.host()
	}
	return d.String()
}

// Refusal is a destination that the list does not open. It says which entry would.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(asked Destination, why string, missing Destination) error {
	return Refusal(fmt.Sprintf("the sandbox may not connect to %s%s: the operator can add %q to sandbox.allowHosts in reins.json", asked, why, missing.entry()))
}

// Check refuses a destination that is not listed. A name that passes may be looked up,
// and each of its addresses must then pass CheckAddress.
func (l List) Check(asked Destination) error {
	if asked.Address.IsValid() {
		return l.CheckAddress(asked, asked.Address)
	} else if !l.names(asked) {
		return refuse(asked, "", asked)
	}
	return nil
}

// CheckAddress refuses a connection that would reach a destination at this address.
func (l List) CheckAddress(asked Destination, address netip.Addr) error {
	address = address.Unmap().WithZone("")
	kind, bits := reserved(address)
	// An entry that is wider than a reserved range, as 0.0.0.0/0 is, does not list that range as such.
	listed := slices.ContainsFunc(l, func(e entry) bool {
		return e.hasPort(asked.Port) && e.prefix.Contains(address) && e.prefix.Bits() >= bits
	})
	missing := Destination{Address: address, Port: asked.Port}
	switch {
	case listed && asked.Address.IsValid(), l.names(asked) && (listed || kind == ""):
		return nil
	case asked.Address.IsValid() && kind != "":
		return refuse(asked, ", which is "+kind, missing)
	case l.names(asked):
		return refuse(asked, fmt.Sprintf(", whose address %s is %s", address, kind), missing)
	}
	return refuse(asked, "", asked)
}

func (l List) names(asked Destination) bool {
	return slices.ContainsFunc(l, func(e entry) bool {
		suffix, wild := strings.CutPrefix(e.name, "*")
		return e.name != "" && e.hasPort(asked.Port) && (e.name == asked.Name || wild && strings.HasSuffix(asked.Name, suffix))
	})
}
