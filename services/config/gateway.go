package config

import (
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/services/strictjson"
)

// Gateway is the gateway's section.
type Gateway struct {
	GRPCListen, HTTPListen string // host:port, or "" to choose
	HTTPTLS                KeyPair
	PublicAddress          string // host:port for join codes, or ""
	HTTPBehindTLSProxy     bool
	HTTPOrigins            []string // spelled as a browser's Origin header spells them
	HostGrace              time.Duration
	ReplicaSilence         time.Duration // how long a replica may stall before others take over
}

func (r *resolver) gateway(s *gatewaySection) Gateway {
	g := Gateway{
		GRPCListen:         r.address("gateway.grpcListen", s.GRPCListen),
		HTTPListen:         r.address("gateway.httpListen", s.HTTPListen),
		PublicAddress:      r.address("gateway.publicAddress", s.PublicAddress),
		HTTPTLS:            r.keyPair("gateway.httpTls", s.HTTPTLS),
		HTTPBehindTLSProxy: s.HTTPBehindTLSProxy,
		HostGrace:          r.duration("gateway.hostGraceSeconds", s.HostGraceSeconds, 2*time.Minute, 1, time.Second),
		ReplicaSilence:     time.Duration(r.number("gateway.replicaSilenceSeconds", s.ReplicaSilenceSeconds, 3, 2, 3600)) * time.Second,
	}
	if g.HTTPTLS.CertFile == "" && g.HTTPListen != "" && !isLoopback(g.HTTPListen) && !g.HTTPBehindTLSProxy {
		r.fail("gateway.httpListen", "is %s, off loopback, where tokens need TLS: set gateway.httpTls, "+
			"or gateway.httpBehindTlsProxy if a proxy provides it", strictjson.Quote(g.HTTPListen))
	}
	for _, origin := range s.HTTPOrigins {
		g.HTTPOrigins = append(g.HTTPOrigins, r.origin("gateway.httpOrigins", origin))
	}
	return g
}

func (r *resolver) address(key, address string) string {
	if address == "" {
		return ""
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		r.fail(key, `must be a host and port such as "127.0.0.1:8080", found %s`, strictjson.Quote(address))
	}
	return address
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func (r *resolver) origin(key, given string) string {
	origin := strings.ToLower(strings.TrimSuffix(given, "/"))
	u, err := url.Parse(origin)
	if err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
		r.fail(key, `must hold origins such as "https://app.example.com", found %s`, strictjson.Quote(given))
		return ""
	}
	switch u.Scheme {
	case "http":
		return strings.TrimSuffix(origin, ":80")
	case "https":
		return strings.TrimSuffix(origin, ":443")
	}
	return origin
}
