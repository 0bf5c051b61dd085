package harness

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/deploy/stack"
)

// These addresses exist only inside a Network.
const (
	gatewayIP, gatewayMAC = "10.77.0.1", "02:00:00:00:00:01"
	nodeIP, nodeMAC       = "10.77.0.2", "02:00:00:00:00:02"
	// GatewayListen is the gateway.grpcListen of a world in a Network.
	GatewayListen = gatewayIP + ":7420"
)

// Network is a gateway's machine and a node's, with a switch between them. Each
// of the three is a network namespace without a name, so nothing outlives the
// test. Faults happen in the switch, where neither kernel's sockets see them.
type Network struct {
	world                  *World
	gateway, node, between namespace
}

// Isolate moves a world that has not started into a new Network. It skips the test where it can't.
func (w *World) Isolate() *Network {
	w.UseSQLite()
	w.T.Helper()
	for _, program := range []string{"ip", "tc", "nsenter"} {
		Need(w.T, program)
	}
	n := &Network{world: w, gateway: w.newNamespace(), node: w.newNamespace(), between: w.newNamespace()}
	n.run(n.between, "ip", "link add name switch up type bridge")
	n.plug(n.gateway, "to-gateway", gatewayIP, gatewayMAC, nodeIP, nodeMAC)
	n.plug(n.node, "to-node", nodeIP, nodeMAC, gatewayIP, gatewayMAC)
	w.Prepare, w.HTTP = n.gateway.wrap, &http.Client{Transport: &http.Transport{DialContext: n.gateway.dial}}
	// The world's own cleanup comes after the namespaces have been closed.
	w.T.Cleanup(func() {
		w.CLI("down")
		w.Prepare = nil
	})
	return n
}

func (n *Network) plug(machine namespace, port, ip, mac, peerIP, peerMAC string) {
	n.run(n.between, "ip", "link add name "+port+" type veth peer name eth0 address "+mac+" netns "+machine.path(), "link set "+port+" master switch up")
	// With a fixed neighbour, a cut does not show as a failure of ARP. Small packets let a slow port queue fairly.
	n.run(machine, "ip", "link set lo up", "address add "+ip+"/24 dev eth0", "link set eth0 gso_max_segs 1 up",
		"neighbour add "+peerIP+" lladdr "+peerMAC+" dev eth0 nud permanent")
}

func (n *Network) run(in namespace, program string, lines ...string) {
	n.world.T.Helper()
	cmd := exec.Command(program, "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	in.wrap(cmd)
	if text, err := cmd.CombinedOutput(); err != nil {
		n.world.T.Fatalf("%s %q: %v: %s", program, lines, err, text)
	}
}

// Place puts a node that has not started on the node's machine.
func (n *Network) Place(node *stack.Node) *stack.Node {
	node.Prepare = n.node.wrap
	return node
}

// Cut drops every packet in both directions, and tells nobody.
func (n *Network) Cut() { n.run(n.between, "ip", "link set to-node nomaster") }

// Heal undoes Cut.
func (n *Network) Heal() { n.run(n.between, "ip", "link set to-node master switch") }

// Limit slows both directions to a rate such as "256kbit".
func (n *Network) Limit(rate string) {
	for _, port := range []string{"to-gateway", "to-node"} {
		n.run(n.between, "tc", "qdisc replace dev "+port+" root tbf rate "+rate+" burst 4k latency 500ms")
	}
}

type namespace struct{ file *os.File }

func (w *World) newNamespace() namespace {
	w.T.Helper()
	var file *os.File
	err := visit(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		file, err = os.Open(threadNamespace)
		return err
	})
	if err != nil {
		w.T.Skipf("needs root, to make network namespaces: %v", err)
	}
	w.T.Cleanup(func() { _ = file.Close() })
	return namespace{file}
}

const threadNamespace = "/proc/thread-self/ns/net"

// visit calls do on a thread that enter has moved, and brings the thread back.
func visit(enter, do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	origin, err := os.Open(threadNamespace)
	if err != nil {
		return err
	}
	defer origin.Close()
	if err := enter(); err != nil {
		return err
	}
	defer func() {
		if err := (namespace{origin}).enter(); err != nil {
			panic(err) // Other tests would run on this thread.
		}
	}()
	return do()
}

func (n namespace) enter() error { return unix.Setns(int(n.file.Fd()), unix.CLONE_NEWNET) }

func (n namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.file.Fd()) }

func (n namespace) wrap(cmd *exec.Cmd) {
	wrapped := exec.Command("nsenter", append([]string{"--net=" + n.path(), cmd.Path}, cmd.Args[1:]...)...)
	cmd.Path, cmd.Args = wrapped.Path, wrapped.Args
}

func (n namespace) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = visit(n.enter, func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}
