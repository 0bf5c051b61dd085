package stack

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/reins/reins/services/home"
)

// Replicate makes stacks that have not started into replicas on one database, each with a gateway and an
// approver on a loopback address of its own, and starts them in order. Settings is the rest of their reins.json, and
// gateway the rest of its section of that name. Nodes reach them through the balancer. It needs Linux.
func Replicate(stacks []*Stack, database, gateway, settings string) (*Balancer, error) {
	network := fmt.Sprintf("127.%d.%d", 100+rand.N(100), rand.N(256))
	var targets []string
	for i := range stacks {
		targets = append(targets, fmt.Sprintf("%s.%d:7420", network, i+1))
	}
	balancer, err := NewBalancer(targets...)
	if err != nil {
		return nil, err
	}
	for i, s := range stacks {
		ip := fmt.Sprint(network, ".", i+1)
		s.Env = append(s.Env, home.DatabaseVariable+"="+database, home.ReplicaVariable+"="+ip)
		err = s.Configure(fmt.Sprintf(`{gateway: {grpcListen: "%[1]s:7420", httpListen: "%[1]s:7421", publicAddress: %[2]q, %[3]s},
			approver: {grpcListen: "%[1]s:7422"}, %[4]s}`, ip, balancer.Address(), gateway, settings))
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
