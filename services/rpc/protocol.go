package rpc

// The newest and the oldest version of the exchange between gateway and host that this build speaks.
const (
	LinkProtocol       = 1
	OldestLinkProtocol = 1
)

// Negotiate returns the newest version that the gateway shares with a host, or says which of them to upgrade.
func Negotiate(hostOldest, hostNewest uint32) (uint32, error) {
	switch {
	case hostNewest < OldestLinkProtocol:
		return 0, Conflict("this host speaks link protocol %d, and the gateway needs at least %d: upgrade reins-node here", hostNewest, OldestLinkProtocol)
	case hostOldest > LinkProtocol:
		return 0, Conflict("this host needs link protocol %d, and the gateway speaks only %d: upgrade the gateway", hostOldest, LinkProtocol)
	}
	return min(hostNewest, LinkProtocol), nil
}
