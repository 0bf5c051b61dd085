package client

import (
	"context"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
)

// On a busy machine a slow start used up the patience, and a sound gateway was said not to answer.
func TestASlowStartLeavesTimeToConnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, server := bufconn.Listen(1<<16), grpc.NewServer()
		go func() { _ = server.Serve(listener) }()
		defer server.Stop()
		conn, err := grpc.NewClient("passthrough:///slow", grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
				time.Sleep(connectPatience / 2)
				return listener.DialContext(ctx)
			}))
		if err != nil {
			t.Fatal(err)
		}
		start := sync.OnceFunc(func() { time.Sleep(2 * connectPatience) })
		c := &connection{conn: conn, revive: func(context.Context, time.Time) error {
			start()
			return nil
		}}
		defer c.Close()
		if err := c.reconnect(t.Context(), time.Now(), time.Now().Add(connectPatience)); err != nil || conn.GetState() != connectivity.Ready {
			t.Errorf("state %v, error %v", conn.GetState(), err)
		}
	})
}
