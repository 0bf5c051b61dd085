package sandbox

import "strings"

// ProxyAddress is where the host inside is an HTTP proxy, if the sandbox has allowHosts.
const ProxyAddress = "127.0.0.1:7428"

// MaxConnections is how many a sandbox may hold through that proxy.
const MaxConnections = 256

// ProxyEnvironment sends programs to the proxy for all but the sandbox's own servers.
func ProxyEnvironment() (pairs []string) {
	for _, pair := range []string{"http_proxy=http://" + ProxyAddress, "https_proxy=http://" + ProxyAddress, "no_proxy=localhost,127.0.0.1,::1,0.0.0.0"} {
		name, value, _ := strings.Cut(pair, "=")
		pairs = append(pairs, pair, strings.ToUpper(name)+"="+value)
	}
	return pairs
}
