package nodehost

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/nodehost/runner"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/pause"
	"github.com/reins/reins/services/ticket"
	"github.com/reins/reins/services/workload"
)

const (
	maxJoinRetry  = 5 * time.Second
	leavePatience = 2 * time.Second
	drainPoll     = 50 * time.Millisecond
)

// poolFlags are for a node that is a pod. It remembers nothing.
type poolFlags struct {
	name, tokenFile, trust string
	drain                  time.Duration
}

func (f flags) servePool(ctx context.Context, dir home.Dir) error {
	pool, err := identity.ParseName(f.pool.name)
	switch {
	case err != nil:
		return fmt.Errorf("--pool: %w", err)
	case f.gateway == "" || f.pool.tokenFile == "" || f.pool.trust == "":
		return errors.New("--pool needs --gateway, --token-file and --trust")
	case f.join != "" || f.name != "" || f.remotePolicy || f.onDevice || f.local || f.managed:
		return errors.New("--pool goes only with --gateway, --token-file, --trust, --drain and --mode")
	}
	if _, err := Floor(f.mode); err != nil {
		return fmt.Errorf("--mode: %w", err)
	} else if _, err := ticket.PublicKey(f.pool.trust); err != nil {
		return fmt.Errorf("--trust: %w", err)
	} else if err := hideMemory(); err != nil {
		return err
	}
	credential, err := workload.New(workload.Account{Gateway: f.gateway, TokenFile: f.pool.tokenFile, Roots: filepath.Join(f.pool.trust, daemon.RootsFile), Pool: pool})
	if err != nil {
		return err
	}
	return daemon.Node.Run(ctx, dir, func(ctx context.Context, instance *daemon.Instance) error {
		member := joinPool(ctx, credential, instance.Log)
		if member == nil {
			return nil
		}
		membership := &pairing.Membership{Gateway: f.gateway, ID: member.Id, Name: member.Name, Mode: f.mode, Dir: f.pool.trust}
		return serveNode(ctx, instance, membership, credential.TLS(), func(node *kind) {
			node.runner.Pool = pool
			// It may have been pruned. Only the link's own refusal is final.
			node.link.Renew = func(ctx context.Context) error {
				if _, err := credential.SignIn(ctx); err != nil {
					return errors.New(status.Convert(err).Message())
				}
				return nil
			}
			leaving := departure{pb.NewWorkloadServiceClient(node.link.Control), f.pool.drain, instance.Log}
			node.drain, node.left = leaving.drain, func() { leaving.announce(true) }
		})
	})
}

// joinPool tries until ctx ends, since a pod often starts before the gateway has the settings that admit it.
func joinPool(ctx context.Context, credential *workload.Credential, log hclog.Logger) *pb.Member {
	var lastReason string
	for wait := drainPoll; ; wait = min(2*wait, maxJoinRetry) {
		member, err := credential.SignIn(ctx)
		if err == nil {
			return member
		} else if reason := status.Convert(err).Message(); reason != lastReason && ctx.Err() == nil {
			log.Warn("could not join the pool, trying again", "reason", reason)
			lastReason = reason
		}
		if !pause.For(ctx, wait) {
			return nil
		}
	}
}

// departure is how a node leaves its pool.
type departure struct {
	gateway pb.WorkloadServiceClient
	grace   time.Duration
	log     hclog.Logger
}

// drain waits for the commands that are running, until the grace is over or ctx ends.
func (d departure) drain(ctx context.Context, commands *runner.Runner) {
	d.log.Info("draining", "grace", d.grace)
	end := time.Now().Add(d.grace)
	// Starts that the gateway has already placed here are still taken.
	for known := false; ; time.Sleep(drainPoll) {
		if known = known || d.announce(false); !known {
			commands.Refuse()
		}
		if time.Now().After(end) || ctx.Err() != nil {
			return
		} else if !commands.Busy() {
			if time.Sleep(drainPoll); !commands.Busy() {
				return
			}
		}
	}
}

// announce reports whether the gateway has heard. If it never does, it prunes the node.
func (d departure) announce(gone bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), leavePatience)
	defer cancel()
	_, err := d.gateway.LeavePool(ctx, &pb.LeavePoolRequest{Gone: gone}, grpc.WaitForReady(true))
	return err == nil
}
