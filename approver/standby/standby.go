// Package standby keeps one approver replica active. The others pass each
// connection on to it as it is, so TLS still ends where the deciding is done.
package standby

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/services/pause"
	"github.com/reins/reins/services/store"
)

const (
	activeClaim = "active"
	retryEvery  = 50 * time.Millisecond
	// patience is how long a connection waits for an active replica.
	patience = 10 * time.Second
)

// Address is how a replica on a host names its listeners to the others, which have the same ones in the same order.
func Address(host string, listens []string) (string, error) {
	var addresses []string
	for _, listen := range listens {
		_, port, _ := net.SplitHostPort(listen)
		if port == "" || port == "0" {
			return "", errors.New("a replica needs fixed ports in approver.grpcListen and approver.listen")
		}
		addresses = append(addresses, net.JoinHostPort(host, port))
	}
	return strings.Join(addresses, " "), nil
}

// Await passes connections on until this replica is the active one, or ctx ends. It calls listening, and frees the ports before it returns.
func Await(ctx context.Context, replica *store.Replica, listens []string, listening func() error, log hclog.Logger) error {
	if active, err := replica.Claim(activeClaim); active || err != nil {
		return err
	}
	var passing sync.WaitGroup
	defer passing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for i, listen := range listens {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
		if err != nil {
			return err
		}
		defer listener.Close()
		passing.Go(func() {
			for ctx.Err() == nil {
				if conn, err := listener.Accept(); err == nil {
					passing.Go(func() { pass(ctx, conn, replica, i) })
				} else {
					pause.For(ctx, retryEvery)
				}
			}
		})
	}
	log.Info("standing by, since another replica is active")
	if err := listening(); err != nil {
		return err
	}
	for pause.For(ctx, retryEvery) {
		// This asks the database only once the claim is free. In an outage there is nothing to take over.
		if active, _ := replica.Claim(activeClaim); active {
			log.Info("taking over as the active replica")
			return nil
		}
	}
	return context.Cause(ctx)
}

// pass joins a connection to a listener of the active replica, until either side hangs up or that replica is replaced.
func pass(ctx context.Context, near net.Conn, replica *store.Replica, listener int) {
	defer near.Close()
	far, owner := dialActive(ctx, replica, listener)
	if far == nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var copying sync.WaitGroup
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		copying.Go(func() {
			defer hangUp()
			_, _ = io.Copy(ends[0], ends[1])
		})
	}
	for tick := time.Tick(time.Second); ctx.Err() == nil; {
		select {
		case <-tick:
			if claim, _ := replica.Claimed(activeClaim); claim.Owner != owner {
				hangUp()
			}
		case <-ctx.Done():
		}
	}
	_, _ = near.Close(), far.Close()
	copying.Wait()
}

func dialActive(ctx context.Context, replica *store.Replica, listener int) (net.Conn, store.Peer) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for more := true; more; more = pause.For(ctx, retryEvery) {
		claim, _ := replica.Claimed(activeClaim)
		if addresses := strings.Fields(claim.Owner.Address); listener < len(addresses) && claim.Owner != replica.Peer {
			if conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", addresses[listener]); err == nil {
				return conn, claim.Owner
			}
		}
	}
	return nil, store.Peer{}
}
