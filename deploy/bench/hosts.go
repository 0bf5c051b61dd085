package main

import (
	"context"
	"errors"
	"os"

	"github.com/reins/reins/deploy/stack"
	"github.com/reins/reins/services/sandbox"
)

// onEachHost makes three workloads of one. Each host has the rig's workspace as its own.
func onEachHost(name string, next measure) []workload {
	return []workload{{name + ", on the gateway", next}, {name + ", on a node", onNode(next)}, {name + ", in a sandbox", inSandbox(next)}}
}

func onNode(next measure) measure {
	return withNodes(1, func(ctx context.Context, r *rig, nodes []*stack.Node) ([]row, error) {
		if err := errors.Join(os.Remove(nodes[0].Workspace), os.Symlink(r.Workspace, nodes[0].Workspace)); err != nil {
			return nil, err
		}
		r.host = "node"
		return next(ctx, r)
	})
}

func inSandbox(next measure) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		if sandbox.SystemProgram("bwrap") == "" {
			return []row{{measure: "needs bwrap"}}, nil
		} else if err := r.Configure(`{agents: {defaults: {sandbox: {mode: "all", workspaceAccess: "rw"}}}}`); err != nil {
			return nil, err
		}
		r.host = "sandbox"
		return next(ctx, r)
	}
}

// withoutCgroup measures a stack that contains commands as it would in a pod.
func withoutCgroup(next measure) measure {
	return func(ctx context.Context, usual *rig) (rows []row, err error) {
		o := usual.options
		o.noCgroup = true
		err = withRig(o, func(r *rig) (err error) {
			if err = r.start(ctx); err == nil {
				rows, err = next(ctx, r)
			}
			return err
		})
		return rows, err
	}
}
