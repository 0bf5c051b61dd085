package rpc

// LinkProtocol is the version of the exchange between gateway and host.
const LinkProtocol = 1
