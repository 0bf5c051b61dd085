package config

import (
	"fmt"
	"slices"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/strictjson"
)

// Host is where a command runs.
type Host string

// The hosts. HostAuto is the sandbox when one is active, else the gateway.
const (
	HostAuto    Host = "auto"
	HostSandbox Host = "sandbox"
	HostGateway Host = "gateway"
	HostNode    Host = "node"
)

// Values lists the hosts.
func (Host) Values() []string { return []string{"auto", "sandbox", "gateway", "node"} }

// Security is which commands may run.
type Security string

// The security levels.
const (
	SecurityFull      Security = "full"
	SecurityAllowlist Security = "allowlist"
	SecurityDeny      Security = "deny"
)

// Values lists the levels, loosest first.
func (Security) Values() []string { return []string{"full", "allowlist", "deny"} }

// Ask is when a person is asked.
type Ask string

// The ask levels.
const (
	AskOff    Ask = "off"
	AskOnMiss Ask = "on-miss"
	AskAlways Ask = "always"
)

// Values lists the levels, loosest first.
func (Ask) Values() []string { return []string{"off", "on-miss", "always"} }

// SandboxMode is which conversations run in a sandbox.
type SandboxMode string

// The sandbox modes.
const (
	SandboxOff     SandboxMode = "off"
	SandboxNonMain SandboxMode = "non-main"
	SandboxAll     SandboxMode = "all"
)

// Values lists the modes.
func (SandboxMode) Values() []string { return []string{"off", "non-main", "all"} }

// execMode is shorthand for a Security and an Ask.
type execMode string

func (execMode) Values() []string { return []string{"deny", "allowlist", "ask", "auto", "full"} }

func (m execMode) levels() (Security, Ask) {
	switch m {
	case "deny":
		return SecurityDeny, AskOff
	case "allowlist":
		return SecurityAllowlist, AskOff
	case "ask", "auto":
		return SecurityAllowlist, AskOnMiss
	}
	return SecurityFull, AskOff
}

func (m execMode) level(layer string) *pb.Policy_Level {
	security, ask := m.levels()
	return &pb.Policy_Level{Layer: layer, Security: string(security), Ask: string(ask), Reviewer: m == "auto"}
}

// ParseHost reads a tool call's host, in any letter case.
func ParseHost(text string) (Host, error) { return parseEnum[Host]("host", text) }

// ParseSecurity reads a tool call's security, in any letter case.
func ParseSecurity(text string) (Security, error) { return parseEnum[Security]("security", text) }

// ParseAsk reads a tool call's ask, in any letter case.
func ParseAsk(text string) (Ask, error) { return parseEnum[Ask]("ask", text) }

type enum interface {
	~string
	strictjson.Enum
}

func parseEnum[T enum](name, text string) (T, error) {
	var none T
	value, ok := strictjson.Match(text, none)
	if !ok {
		return none, fmt.Errorf("%s must be one of %s, found %s", name, strings.Join(none.Values(), ", "), strictjson.Quote(text))
	}
	return T(value), nil
}

// stricter returns the stricter of two levels. An empty one loses.
func stricter[T interface {
	Security | Ask
	strictjson.Enum
}](a, b T) T {
	if order := a.Values(); slices.Index(order, string(b)) > slices.Index(order, string(a)) {
		return b
	}
	return a
}

// ParseMode returns what a mode stands for.
func ParseMode(text string) (Security, Ask, error) {
	mode, err := parseEnum[execMode]("mode", text)
	security, ask := mode.levels()
	return security, ask, err
}
