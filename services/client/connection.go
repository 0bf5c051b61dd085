package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/rpc"
)

const (
	// connectPatience is how long a service that holds its lock may take to answer.
	connectPatience = 5 * time.Second
	// resumePatience is shorter than the time for which a restarted gateway waits for a caller.
	resumePatience = 20 * time.Second
	retryEvery     = 20 * time.Millisecond
)

// Options are for [Local] and [LocalApprover].
type Options struct {
	// Home is the state folder. The default is $REINS_HOME, or ~/.reins.
	Home home.Dir
	// Agent is the agent to act as. The default is "main", or that of an agent's login.
	Agent string
	// NoStart leaves services that are not running alone.
	NoStart bool
	// BareEnv starts them without the variables that are particular to this program.
	BareEnv bool
}

func (o Options) dir() (home.Dir, error) {
	if o.Home != "" {
		return o.Home, nil
	}
	return home.Find()
}

// connection reaches one service, across its restarts.
type connection struct {
	conn *grpc.ClientConn
	// revive starts the services that are not running, for a call that began at the given time. It may be nil.
	revive func(context.Context, time.Time) error
	// renew keeps a remote credential fresh. It may be nil.
	renew func(context.Context)
}

// Close ends the calls in progress, and with them their foreground commands.
func (c *connection) Close() error { return c.conn.Close() }

func (o Options) connect(ctx context.Context, dir home.Dir, service daemon.Service, config *tls.Config, extra ...grpc.DialOption) (*connection, error) {
	conn, err := rpc.DialBy(service.Dialer(dir), config, extra...)
	c := &connection{conn: conn}
	if err != nil || o.NoStart || daemon.Supervised(dir) {
		return c, err
	}
	c.revive = func(ctx context.Context, began time.Time) error {
		switch stopped := daemon.StoppedSince(dir, began); {
		case stopped && service.Running(dir):
			// It is on its way down, or someone has started it again.
			return nil
		case stopped:
			return errors.New("the services were stopped by `reins down`")
		case o.BareEnv:
			return daemon.Up(ctx, dir, daemon.BareEnv())
		}
		return daemon.Up(ctx, dir, os.Environ())
	}
	err = c.reconnect(ctx, time.Now(), time.Now().Add(connectPatience))
	if err == nil && conn.GetState() == connectivity.Connecting {
		err = fmt.Errorf("%s (pid %d) does not answer: see %s", service, service.Info(dir).Pid, service.LogFile(dir))
	}
	if err != nil {
		_ = c.Close()
	}
	return c, err
}

// reconnect waits for a connection. At the deadline, which the time spent starting
// services puts off, it returns nil and leaves it to the next call to say what is wrong.
func (c *connection) reconnect(ctx context.Context, began, deadline time.Time) error {
	if c.renew != nil {
		c.renew(ctx)
	}
	for time.Now().Before(deadline) {
		if c.revive != nil {
			reviving := time.Now()
			if err := c.revive(ctx, began); err != nil {
				return err
			}
			deadline = deadline.Add(time.Since(reviving))
		}
		c.conn.Connect()
		if c.revive != nil {
			c.conn.ResetConnectBackoff()
		}
		bounded, cancel := context.WithTimeout(ctx, retryEvery)
		state := c.conn.GetState()
		for state != connectivity.Ready && c.conn.WaitForStateChange(bounded, state) {
			state = c.conn.GetState()
		}
		cancel()
		if state == connectivity.Ready || state == connectivity.Shutdown || ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

// Persist repeats a call that a broken connection cut off, for as long as a
// gateway takes to restart. The call must be safe to repeat.
func (c *connection) Persist[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var deadline time.Time
	for began := time.Now(); ; {
		connected, tried := c.conn.GetState() == connectivity.Ready, time.Now()
		result, err := call()
		if !rpc.IsDisconnect(err) {
			return result, err
		}
		connected = connected || c.conn.GetState() != connectivity.TransientFailure
		// A gateway that was never reached is not restarting: its address or a certificate is wrong.
		if deadline.IsZero() && (connected || c.revive != nil) || connected && time.Since(tried) > time.Second {
			deadline = time.Now().Add(resumePatience)
		}
		if time.Now().After(deadline) {
			return result, err
		}
		if err := c.reconnect(ctx, began, deadline); err != nil {
			return result, err
		}
	}
}
