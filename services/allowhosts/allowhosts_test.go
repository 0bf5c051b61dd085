package allowhosts

import (
	"net/netip"
	"strings"
	"testing"
)

// verdict is what a connection to a host would meet, if a name resolved to the given address.
func verdict(t *testing.T, entries, host string, port uint32, resolved string) error {
	t.Helper()
	list, err := Parse(strings.Fields(entries))
	if err != nil {
		t.Fatal(err)
	}
	asked, err := ParseDestination(host, port)
	if err == nil {
		err = list.Check(asked)
	}
	if err != nil || resolved == "" {
		return err
	}
	return list.CheckAddress(asked, netip.MustParseAddr(resolved))
}

func TestVerdicts(t *testing.T) {
	const public = "203.0.113.7"
	for _, row := range []struct {
		entries, host string
		port          uint32
		resolved      string
		// refusal has words of the error, if there is one.
		refusal string
	}{
		{"", "example.com", 443, "", `add "example.com"`},
		{"example.com", "example.com", 443, public, ""},
		{"example.com", "example.com", 80, "2001:db8::1", ""},
		{"Example.COM.", "EXAMPLE.com.", 443, public, ""},
		{"bücher.example", "xn--bcher-kva.example", 443, public, ""},
		{"example.com", "example.com", 22, "", `add "example.com:22"`},
		{"example.com:22", "example.com", 22, public, ""},
		{"example.com:22", "example.com", 443, "", "may not"},
		{"example.com:*", "example.com", 9, public, ""},
		{"example.com", "www.example.com", 443, "", "may not"},
		{"example.com", "example.com.example.org", 443, "", "may not"},
		{"example.com", public, 443, "", `add "203.0.113.7"`},
		{"*.example.com", "a.b.example.com", 443, public, ""},
		{"*.example.com", "example.com", 443, "", "may not"},
		{"*.example.com", "badexample.com", 443, "", "may not"},
		{"*.example.com", public, 443, "", "may not"},
		{"*.example.com", ".example.com", 443, "", "no host name"},
		{"*.example.com", "a b.example.com", 443, "", "no host name"},
		{"*", "example.org", 443, public, ""},
		{"*", public, 443, "", ""},
		{"*", public, 22, "", "may not"},
		{"*", "127.1", 80, "", "four numbers"},
		{"*", "2130706433", 80, "", "four numbers"},
		{"*", "0x7f000001", 80, "", "four numbers"},
		{"*", "fe80::1%eth0", 80, "", "no host name"},
		{"*:*", "example.com", 0, "", "port"},
		{"*:*", "example.com", 65536 + 80, "", "port"},
		{"203.0.113.0/24", public, 443, "", ""},
		{"203.0.113.0/24", "example.com", 443, "", "may not"},
		{"0.0.0.0/0", public, 443, "", ""},
		{"db.example:5432", "db.example", 5432, "10.1.2.3", `10.1.2.3 is private: the operator can add "10.1.2.3:5432"`},
		{"db.example:5432 10.0.0.0/8", "db.example", 5432, "10.1.2.3", "private"},
		{"db.example:5432 10.0.0.0/8:5432", "db.example", 5432, "10.1.2.3", ""},
		{"db.example 10.1.2.4", "db.example", 80, "10.1.2.3", "private"},
		{"10.0.0.0/7", "10.1.2.3", 80, "", "private"},
		{"127.0.0.1:8080", "::ffff:127.0.0.1", 8080, "", ""},
		{"::ffff:10.0.0.1", "10.0.0.1", 80, "", ""},
		{"::1", "::1", 8080, "", `add "[::1]:8080"`},
		{"[::1]:8080", "::1", 8080, "", ""},
		{"[fd00::/8]:22", "fd00::5", 22, "", ""},
		{"fd00::/8:22", "fd00::5", 22, "", ""},
		{"example.com", "example.com", 443, "64:ff9b::cb00:7107", ""},
		{"example.com", "example.com", 443, "2002:cb00:7107::1", ""},
		{"example.com 64:ff9b::/96", "example.com", 443, "64:ff9b::a00:1", "a form of 10.0.0.1"},
		{"example.com 64:ff9b::a00:0/104", "example.com", 443, "64:ff9b::a00:1", ""},
	} {
		err := verdict(t, row.entries, row.host, row.port, row.resolved)
		if (err == nil) != (row.refusal == "") || err != nil && !strings.Contains(err.Error(), row.refusal) {
			t.Errorf("%+v: got %v", row, err)
		}
	}
}

func TestAReservedAddressMustBeListedAsSuch(t *testing.T) {
	const wide = "example.com *:* 0.0.0.0/0:* [::/0]:* [2000::/3]:*"
	for address := range strings.FieldsSeq(`0.0.0.0 0.1.2.3 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.0.9 168.63.129.16 169.254.169.254
		172.16.0.0 172.31.255.255 192.0.0.192 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255
		:: ::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1 100::1 ::ffff:127.0.0.1 ::ffff:169.254.169.254 ::127.0.0.1 ::ffff:0:10.0.0.1
		64:ff9b::127.0.0.1 64:ff9b::169.254.169.254 64:ff9b:1::1 2002:7f00:1:: 2002:c0a8:101::1 2001::1 2001:db8::5efe:10.0.0.1 2001:db8::200:5efe:10.0.0.1`) {
		if verdict(t, wide, address, 80, "") == nil || verdict(t, wide, "example.com", 80, address) == nil {
			t.Errorf("%s is open without being listed", address)
		} else if err := verdict(t, "example.com "+address, "example.com", 80, address); err != nil {
			t.Errorf("%s is listed: %v", address, err)
		}
	}
	for address := range strings.FieldsSeq("1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2001:db8::a00:1") {
		if err := verdict(t, "example.com", "example.com", 80, address); err != nil {
			t.Errorf("%s is public: %v", address, err)
		}
	}
}

func TestBadEntries(t *testing.T) {
	for entry, words := range map[string]string{
		"": "no host name", "https://example.com": "not a URL", "example.com/path": "without a path", "example.com:": "port", "example.com:0": "port",
		"example.com:65536": "port", "example.com:80,443": "port", "*example.com": "no host name", "a.*.com": "no host name", "*.": "no host name",
		".example.com": "no host name", "a.com b.com": "no host name", "me@example.com": "no host name", "10.0.0.256": "four numbers",
		"010.0.0.1": "four numbers", "10.0.0.5/8": "10.0.0.0/8", "10.0.0.0/33": "range", "::ffff:10.0.0.0/104": "range", "fe80::1%eth0": "no host name",
	} {
		if _, err := Parse([]string{"example.org", entry}); err == nil || !strings.Contains(err.Error(), words) || !strings.Contains(err.Error(), entry) {
			t.Errorf("%q: want %q, got %v", entry, words, err)
		}
	}
}
