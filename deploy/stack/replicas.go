package stack

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/reins/reins/services/home"
)

// Replicate makes stacks that have not started into replicas on one database, each with a gateway and an
// approver on a loopback address of its own, and starts them in order. Settings is the rest of their reins.json, and
// gateway the rest of its section of that name. Nodes reach them through the balancer. It needs Linux.
func Replicate(stacks []*Stack, database, gateway, settings string) (*Balancer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	balancer, network := &Balancer{listener: listener}, fmt.Sprintf("127.%d.%d", 100+rand.N(100), rand.N(256))
	for i := range stacks {
		balancer.targets = append(balancer.targets, fmt.Sprintf("%s.%d:7420", network, i+1))
	}
	go balancer.serve()
	for i, s := range stacks {
		ip := fmt.Sprint(network, ".", i+1)
		s.Env = append(s.Env, home.DatabaseVariable+"="+database, home.ReplicaVariable+"="+ip)
		err = s.Configure(fmt.Sprintf(`{gateway: {grpcListen: "%[1]s:7420", httpListen: "%[1]s:7421", publicAddress: %[2]q, %[3]s},
			approver: {grpcListen: "%[1]s:7422"}, %[4]s}`, ip, listener.Addr(), gateway, settings))
		if err == nil && i > 0 {
			err = os.CopyFS(filepath.Join(s.Home, "identity"), os.DirFS(filepath.Join(stacks[0].Home, "identity")))
		}
		if err == nil {
			_, err = s.Reins("up")
		}
		if err != nil {
			return nil, errors.Join(err, balancer.Close())
		}
	}
	return balancer, nil
}

// Balancer is what a Service is to pods: it gives each connection to a replica that takes it.
type Balancer struct {
	// Prefer is the replica that it tries first.
	Prefer   atomic.Int32
	listener net.Listener
	targets  []string
	open     sync.Map
}

func (b *Balancer) serve() {
	for {
		near, err := b.listener.Accept()
		if err != nil {
			return
		}
		go b.pass(near)
	}
}

func (b *Balancer) pass(near net.Conn) {
	b.open.Store(near, nil)
	defer b.open.Delete(near)
	defer near.Close()
	for i := range b.targets {
		if far, err := net.Dial("tcp", b.targets[(int(b.Prefer.Load())+i)%len(b.targets)]); err == nil {
			go func() {
				defer far.Close()
				_, _ = io.Copy(far, near)
			}()
			_, _ = io.Copy(near, far)
			return
		}
	}
}

// Address is where it listens.
func (b *Balancer) Address() string { return b.listener.Addr().String() }

// Cut breaks the connections that it carries.
func (b *Balancer) Cut() {
	for conn := range b.open.Range {
		_ = conn.(net.Conn).Close()
	}
}

// Close stops it.
func (b *Balancer) Close() error {
	defer b.Cut()
	return b.listener.Close()
}
