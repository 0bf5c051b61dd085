package allowhosts

import "net/netip"

const (
	private   = "private"
	loopback  = "a loopback address of the gateway's machine"
	linkLocal = "link-local"
	multicast = "a multicast address"
	special   = "reserved"
)

var cidr = netip.MustParsePrefix

// reservedRanges are not the public internet. The first that has an address counts.
var reservedRanges = []struct {
	netip.Prefix
	kind string
}{
	{cidr("0.0.0.0/8"), "unspecified"},
	{cidr("10.0.0.0/8"), private},
	{cidr("100.64.0.0/10"), "private (carrier-grade NAT)"},
	{cidr("127.0.0.0/8"), loopback},
	{cidr("168.63.129.16/32"), "Azure's address for a machine's own services"},
	{cidr("169.254.0.0/16"), linkLocal},
	{cidr("172.16.0.0/12"), private},
	{cidr("192.0.0.0/24"), special},
	{cidr("192.168.0.0/16"), private},
	{cidr("198.18.0.0/15"), special},
	{cidr("224.0.0.0/4"), multicast},
	{cidr("240.0.0.0/4"), special},
	{cidr("::/128"), "unspecified"},
	{cidr("::1/128"), loopback},
	{cidr("64:ff9b:1::/48"), private},
	{cidr("2001::/32"), "a Teredo tunnel"},
	{cidr("fc00::/7"), private},
	{cidr("fe80::/10"), linkLocal},
	{cidr("fec0::/10"), private},
	{cidr("ff00::/8"), multicast},
}

var (
	globalUnicast = cidr("2000::/3")
	nat64         = cidr("64:ff9b::/96")
	sixToFour     = cidr("2002::/16")
)

// reserved says what an address is, unless it is public, and how long a prefix must be to lie within its range.
func reserved(address netip.Addr) (kind string, bits int) {
	for _, r := range reservedRanges {
		if r.Contains(address) {
			return r.kind, r.Bits()
		}
	}
	if address.Is4() {
		return "", 0
	}
	raw := address.As16()
	isatap := raw[8]&^3 == 0 && raw[9] == 0 && raw[10] == 0x5e && raw[11] == 0xfe
	for _, embedding := range []struct {
		applies bool
		at      int
	}{{sixToFour.Contains(address), 2}, {nat64.Contains(address) || isatap, 12}} {
		inner := netip.AddrFrom4([4]byte(raw[embedding.at:]))
		if kind, bits := reserved(inner); embedding.applies && kind != "" {
			return "a form of " + inner.String() + ", which is " + kind, 8*embedding.at + bits
		}
	}
	if globalUnicast.Contains(address) || nat64.Contains(address) {
		return "", 0
	}
	// This has the obsolete ways to embed an IPv4 address, too.
	return special, address.BitLen()
}
