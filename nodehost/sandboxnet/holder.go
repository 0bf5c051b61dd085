package sandboxnet

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// holder returns a test of whether any of some processes has the client's end of a loopback connection.
func holder(client, server string) func(pids []int) bool {
	socket := sync.OnceValue(func() string { return socketBetween(client, server) })
	return func(pids []int) bool {
		return socket() != "" && slices.ContainsFunc(pids, func(pid int) bool {
			descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
			return slices.ContainsFunc(descriptors, func(path string) bool {
				target, _ := os.Readlink(path)
				return target == socket()
			})
		})
	}
}

// socketBetween returns a socket's name as links in /proc have it, or "".
func socketBetween(client, server string) string {
	port := func(text string) string {
		address, _ := netip.ParseAddrPort(text)
		return fmt.Sprintf(":%04X", address.Port())
	}
	const local, remote, inode = 1, 2, 9
	from, to := port(client), port(server)
	// Some programs reach 127.0.0.1 from an IPv6 socket.
	for _, path := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(path)
		for line := range strings.Lines(string(table)) {
			if fields := strings.Fields(line); len(fields) > inode && strings.HasSuffix(fields[local], from) && strings.HasSuffix(fields[remote], to) {
				return "socket:[" + fields[inode] + "]"
			}
		}
	}
	return ""
}
