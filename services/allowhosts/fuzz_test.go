package allowhosts

import (
	"net"
	"net/netip"
	"testing"
)

// What is checked is what is dialed, and a name that is listed never opens an address of this machine.
func FuzzParse(f *testing.F) {
	for _, entry := range []string{"example.com", "*.example.com:8443", "*", "10.0.0.0/8:*", "[::1]:5432", "bücher.example.", "0x7f.1"} {
		for _, host := range []string{"A.Example.com.", "::ffff:10.0.0.1", "bücher.example", "１.２.３.４"} {
			f.Add(entry, host, uint32(443))
		}
	}
	f.Fuzz(func(t *testing.T, entry, host string, port uint32) {
		list, listErr := Parse([]string{entry})
		asked, err := ParseDestination(host, port)
		if err != nil {
			return
		}
		dialed, _, err := net.SplitHostPort(asked.String())
		if again, _ := ParseDestination(dialed, port); err != nil || again != asked {
			t.Fatalf("%v is dialed as %v, %v", asked, again, err)
		}
		if suggested, err := Parse([]string{asked.entry()}); err != nil || suggested.Check(asked) != nil {
			t.Fatalf("the entry %q that a refusal suggests does not help: %v", asked.entry(), err)
		}
		if listErr == nil && list[0].name != "" && list.CheckAddress(asked, netip.IPv6Loopback()) == nil {
			t.Fatal("a name opens loopback")
		}
	})
}
