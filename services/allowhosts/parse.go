package allowhosts

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

var errPort = errors.New("a port is a number from 1 to 65535")

// Parse reads entries such as example.com, *.example.com:8443, 10.0.0.0/8:* and [::1]:5432.
func Parse(entries []string) (List, error) {
	list := make(List, len(entries))
	for i, text := range entries {
		var err error
		if list[i], err = parseEntry(text); err != nil {
			return nil, fmt.Errorf("%.300q: %w", text, err)
		}
	}
	return list, nil
}

func parseEntry(text string) (e entry, err error) {
	if strings.Contains(text, "://") {
		return e, errors.New("give a host and perhaps a port, not a URL")
	}
	host, port, hasPort := cutPort(text)
	if !hasPort {
		e.ports = webPorts
	} else if number, err := strconv.ParseUint(port, 10, 16); err == nil && number > 0 {
		e.ports = []uint16{uint16(number)}
	} else if port != "*" {
		return e, fmt.Errorf("%w, or * for all", errPort)
	}
	switch address, isAddress := parseAddress(host); {
	case isAddress:
		e.prefix = netip.PrefixFrom(address, address.BitLen())
	case strings.Contains(host, "/"):
		if e.prefix, err = netip.ParsePrefix(host); err != nil || e.prefix.Addr().Is4In6() {
			return e, errors.New("give a range such as 10.0.0.0/8, or a host without a path")
		} else if e.prefix != e.prefix.Masked() {
			return e, fmt.Errorf("give the range as %s, or the one address as %s", e.prefix.Masked(), e.prefix.Addr())
		}
	case host == "*":
		e.name = host
	default:
		parent, wild := strings.CutPrefix(host, "*.")
		if e.name, err = parseName(parent); wild {
			e.name = "*." + e.name
		}
	}
	return e, err
}

// cutPort takes the colons of a bare IPv6 address for part of it.
func cutPort(text string) (host, port string, found bool) {
	host = text
	if i := strings.LastIndexByte(text, ':'); i >= 0 && (i == strings.IndexByte(text, ':') || strings.ContainsAny(text[:i], "]/")) {
		host, port, found = text[:i], text[i+1:], true
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	return host, port, found
}

func parseAddress(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(text)
	return address.Unmap(), err == nil && address.Zone() == ""
}

// parseName returns a name as DNS has it: in lower-case ASCII, with no dot at its end.
func parseName(text string) (name string, err error) {
	if name = strings.ToLower(text); strings.ContainsFunc(text, func(c rune) bool { return c > unicode.MaxASCII }) {
		name, err = idna.Lookup.ToASCII(text)
	}
	name = strings.TrimSuffix(name, ".")
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if err != nil || len(name) > 253 || label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", errors.New("this is no host name or address")
		}
	}
	// Some resolvers read 127.1 and 0x7f000001 as addresses.
	if last := labels[len(labels)-1]; strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return "", errors.New("an IPv4 address is four numbers up to 255, without leading zeros")
	}
	return name, nil
}

// ParseDestination reads what a command asks for.
func ParseDestination(host string, port uint32) (asked Destination, err error) {
	if port == 0 || port > math.MaxUint16 {
		return asked, errPort
	} else if address, isAddress := parseAddress(host); isAddress {
		return Destination{Address: address, Port: uint16(port)}, nil
	}
	asked.Port = uint16(port)
	asked.Name, err = parseName(host)
	return asked, err
}
