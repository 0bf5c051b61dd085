package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/errgroup"

	"github.com/reins/reins/deploy/stack"
	"github.com/reins/reins/nodehost/link"
	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/runner"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/rpc"
)

// withNodes pairs nodes on loopback for as long as a measure takes.
func withNodes(count int, inner func(context.Context, *rig, []*stack.Node) ([]row, error)) measure {
	return func(ctx context.Context, r *rig) (_ []row, err error) {
		code, err := r.Reins("pair", "--reusable")
		if err != nil {
			return nil, err
		}
		var nodes []*stack.Node
		defer func() {
			for _, node := range nodes {
				err = errors.Join(err, node.Close())
			}
		}()
		for i := range count {
			node, err := r.NewNode()
			if err != nil {
				return nil, err
			}
			name := fmt.Sprint("node-", i)
			nodes = append(nodes, node)
			if err := node.Start("--join", code, "--name", name); err != nil {
				return nil, err
			} else if err := r.AwaitNode(node, name); err != nil {
				return nil, err
			}
		}
		return inner(ctx, r, nodes)
	}
}

// fleetCommand compares `reins exec --nodes` with as many local shells at once.
func fleetCommand(ctx context.Context, r *rig, nodes []*stack.Node) ([]row, error) {
	fleet := func(int) error { _, err := r.Reins("exec", "--nodes", "*", "--", "uname"); return err }
	floor := func(int) error {
		var group errgroup.Group
		for range nodes {
			group.Go(func() error { _, err := r.shell("uname").Output(); return err })
		}
		return group.Wait()
	}
	taken, err := interleave(ctx, 2, r.few(30), fleet, floor)
	if err != nil {
		return nil, err
	}
	return []row{{"CLI", "uname on all, " + percentiles.measure, percentiles.figures(taken[0]), percentiles.figures(taken[1])}}, nil
}

// copyFiles compares `reins cp`, which checks its own result, with a local copy that is synced and hashed.
func copyFiles(ctx context.Context, r *rig, _ []*stack.Node) (rows []row, err error) {
	for _, size := range []int{10_000, r.few(100) * megabyte} {
		if err := os.WriteFile(filepath.Join(r.Workspace, "file"), bytes.Repeat([]byte("0123456789"), size/10), 0o644); err != nil {
			return nil, err
		}
		there := func(int) error { _, err := r.Reins("cp", "file", "node-0:file"); return err }
		back := func(int) error { _, err := r.Reins("cp", "node-0:file", "back"); return err }
		if err := there(0); err != nil {
			return nil, err
		}
		taken, err := interleave(ctx, 1, r.few(5), there, back, func(int) error { return r.shell("cp file copy && sync copy && openssl sha256 copy").Run() })
		if err != nil {
			return nil, err
		}
		for i, way := range []string{"to a node", "from a node"} {
			rows = append(rows, row{
				"CLI", fmt.Sprintf("%d kB %s against cp, sync and openssl sha256, ms", size/1000, way),
				[]float64{milliseconds(taken[i].percentile(50))}, []float64{milliseconds(taken[2].percentile(50))},
			})
		}
	}
	return rows, nil
}

// againstLocalHost compares a node with the gateway's own host.
func againstLocalHost(ctx context.Context, r *rig, nodes []*stack.Node) (rows []row, err error) {
	node := nodes[0]
	memory := func(when string) {
		if p, _, ok := readProcess(fmt.Sprint("/proc/", node.Process.Pid)); ok {
			rows = append(rows, row{through: p.name, measure: "RSS / anonymous memory " + when + ", MiB", figures: []float64{p.rss / mebibyte, p.anonymous / mebibyte}})
		}
	}
	memory("when idle")
	for _, c := range []struct {
		door    door
		command string
		rounds  int
	}{
		{door{name: "gRPC Run", run: viaRun}, "uname", 300},
		{door{name: "HTTP", run: viaHTTP}, "seq 18000", 200},
		{door{name: "gRPC Stream", run: viaStream}, "seq 3000000", 10},
	} {
		j, err := newJob(r, c.command, content{})
		if err != nil {
			return nil, err
		}
		on := func(host string) trial { return func(int) error { return c.door.run(ctx, r, host, j) } }
		taken, err := interleave(ctx, r.few(c.rounds/10), r.few(c.rounds), on("node"), on("gateway"))
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{c.door.name, c.command + " against the local host, " + percentiles.measure, percentiles.figures(taken[0]), percentiles.figures(taken[1])})
	}
	memory("just after that")
	time.Sleep(time.Duration(r.few(7)) * time.Second)
	memory("idle again")
	return rows, nil
}

// manyNodes links nodes that run nothing from this process, each with its own key and connection, and restarts the gateway under them.
func manyNodes(count int) measure {
	return func(ctx context.Context, r *rig) ([]row, error) {
		if runtime.GOOS != "linux" {
			return nil, errNoProc
		}
		count := r.few(count)
		before, err := settle(ctx, r, 0)
		if err != nil {
			return nil, err
		}
		ctx, stop := context.WithCancel(ctx)
		var linked sync.WaitGroup
		defer linked.Wait()
		defer stop()
		if err := joinMany(ctx, r, count, &linked); err != nil {
			return nil, err
		} else if err := awaitConnected(ctx, r, count); err != nil {
			return nil, err
		}
		// Long enough for each to send a heartbeat.
		after, err := processesAfter(ctx, r, time.Duration(r.few(20))*time.Second)
		if err != nil {
			return nil, err
		}
		if err := killGateway(ctx, r); err != nil {
			return nil, err
		}
		began := time.Now()
		if _, err := r.Reins("up"); err != nil {
			return nil, err
		} else if err := awaitConnected(ctx, r, count); err != nil {
			return nil, err
		}
		return []row{
			{through: after[0].name, measure: "RSS a node, KiB", figures: []float64{(after[0].rss - before[0].rss) / float64(count*kibibyte)}},
			{through: after[0].name, measure: "all back after kill -9 and a start, s", figures: []float64{time.Since(began).Seconds()}},
		}, nil
	}
}

func joinMany(ctx context.Context, r *rig, count int, linked *sync.WaitGroup) error {
	text, err := r.Reins("pair", "--reusable")
	if err != nil {
		return err
	}
	code, err := pairing.Decode(text)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error {
			name := fmt.Sprint("node-", i)
			membership := &pairing.Membership{Dir: filepath.Join(r.Dir, name), Name: name}
			if err := membership.Join(ctx, code); err != nil {
				return err
			}
			commands, err := runner.New(runner.Config{Name: name, Home: membership.Dir, Dir: membership.Dir, Launcher: &proctree.Launcher{}, Log: hclog.NewNullLogger()})
			if err != nil {
				return err
			}
			conn, err := rpc.DialRemote(membership.Gateway, membership.Files().ClientTLS(identity.Gateway), rpc.WithPings())
			if err != nil {
				return err
			}
			linked.Go(func() {
				defer conn.Close()
				// A link that gives up is missed by awaitConnected.
				_ = link.New(link.Config{Control: conn, Remote: true, Renew: membership.Renew}, commands, commands.Log).Run(ctx)
			})
			return nil
		})
	}
	return group.Wait()
}

func awaitConnected(ctx context.Context, r *rig, count int) error {
	for ; ; time.Sleep(200 * time.Millisecond) {
		response, err := r.grpc.Exec.ListNodes(ctx, &pb.ListNodesRequest{})
		connected := 0
		for _, node := range response.GetNodes() {
			if node.Connected {
				connected++
			}
		}
		if connected == count {
			return nil
		} else if ctx.Err() != nil {
			return errors.Join(fmt.Errorf("%d of %d nodes are connected", connected, count), err)
		}
	}
}

func killGateway(ctx context.Context, r *rig) error {
	gateway, err := os.FindProcess(r.status.Gateway.Pid)
	if err != nil {
		return err
	} else if err := gateway.Kill(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if status, _ := r.Status(); status.Gateway.Pid == 0 {
			return nil
		}
	}
	return ctx.Err()
}
