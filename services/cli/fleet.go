package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/fleet"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/selector"
)

const (
	defaultParallel = 16
	maxParallel     = 256
	// maxFleetInput bounds stdin, which is held until the last node has had it.
	maxFleetInput = 8 << 20
	// stdinPatience is how long stdin may stay open before the user is told what the wait is for.
	stdinPatience = 2 * time.Second
)

// fleetOptions are the flags that make `reins exec` run on many nodes.
type fleetOptions struct {
	selector string
	parallel int
	asJSON   bool
}

func (f *fleetOptions) flags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.selector, "nodes", "", "run on every node that matches a selector such as role=web,zone!=a, or '*' for all")
	flags.IntVar(&f.parallel, "parallel", defaultParallel, "with --nodes: how many run at once")
	flags.BoolVar(&f.asJSON, "json", false, "with --nodes: print JSON")
}

// check refuses the flags that don't go together.
func (f *fleetOptions) check(cmd *cobra.Command, request *pb.ExecRequest) error {
	given := cmd.Flags().Changed
	switch {
	case !given("nodes") && given("parallel"):
		return errors.New("--parallel needs --nodes")
	case !given("nodes") && given("json"):
		return errors.New("--json needs --nodes: for one command's result in JSON, use `reins call exec`")
	case !given("nodes"):
		return nil
	case f.selector == "":
		return errors.New("--nodes is empty: give a selector such as role=web, or '*' for all")
	case given("node"):
		return errors.New("--node can't be used with --nodes: give one of them")
	case cmd.Flags().Changed("sandbox"):
		return errors.New("--sandbox can't be used with --nodes: a sandbox is on the gateway's machine")
	case request.Pty:
		return errors.New("--pty can't be used with --nodes: many commands can't share a terminal")
	case request.Host != "" && !strings.EqualFold(request.Host, "node"):
		return fmt.Errorf("--host %q can't be used with --nodes, which runs only on nodes", request.Host)
	case f.parallel < 1 || f.parallel > maxParallel:
		return fmt.Errorf("--parallel is %d: give 1 to %d", f.parallel, maxParallel)
	case !selector.Is(f.selector) && strings.Contains(f.selector, ","):
		return fmt.Errorf("--nodes %q is not a selector such as role=web,zone!=a: to choose several nodes, give them a label", f.selector)
	}
	return nil
}

// runOnFleet makes one ordinary call for each matching node, and prints the results once all have ended.
func (o *execOptions) runOnFleet(ctx context.Context, gateway *client.Client) error {
	nodes, err := findNodes(ctx, gateway, o.fleet.selector, false)
	if err != nil {
		return err
	} else if len(nodes) == 0 {
		return fmt.Errorf("no node matches %q, so nothing ran: see `reins nodes list`", o.fleet.selector)
	}
	if o.request.Input, err = readFleetInput(o.stdin()); err != nil {
		return err
	}
	interrupt := watchInterrupts(ctx)
	defer interrupt.close()
	results := &fleet.Results{}
	progress := newFleetProgress(len(nodes))
	go func() {
		select {
		case <-interrupt.stopping:
			progress.say("stopping the commands that have started: interrupt again not to wait for them")
		case <-interrupt.waiting.Done():
		}
	}()
	record := func(result fleet.Result) {
		results.Add(result)
		progress.ended(result)
	}
	var running sync.WaitGroup
	slots := make(chan struct{}, o.fleet.parallel)
	for _, node := range nodes {
		if !node.Connected {
			record(fleet.Skipped(node, fleet.Offline))
			continue
		} else if node.Draining {
			record(fleet.Skipped(node, fleet.Draining))
			continue
		}
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			if interrupt.code() != 0 {
				record(fleet.Skipped(node, fleet.NotStarted))
			} else {
				record(o.runOnNode(interrupt, gateway, node, progress))
			}
		})
	}
	running.Wait()
	progress.close()
	// From here a signal ends the program at once, should its output be stuck.
	interrupt.close()
	report := results.Report()
	if err := printReport(report, o.fleet.asJSON); err != nil || interrupt.code() != 0 {
		return cmp.Or[error](err, interrupt.code())
	} else if report.Succeeded < report.Total {
		return exitCode(1)
	}
	return nil
}

func (o *execOptions) runOnNode(interrupt *interrupts, gateway *client.Client, node runview.Node, progress *fleetProgress) fleet.Result {
	request := proto.CloneOf(&o.request)
	request.Host, request.Node, request.Envelope.Launch = "node", node.ID, nil
	if o.idempotencyKey != "" {
		request.Envelope.IdempotencyKey = o.idempotencyKey + "/" + node.ID
	}
	stdout, stderr := fleet.NewCapture(), fleet.NewCapture()
	progress.set(node.Name, nodeRunning)
	run, err := interrupt.stream(gateway, request, client.Stdio{
		Stdout: stdout, Stderr: stderr,
		Started: func(*pb.Run) { progress.set(node.Name, nodeRunning) },
		Pending: func(run *pb.Run) {
			progress.set(node.Name, nodeAsking)
			progress.say(node.Name + ": " + pendingNotice(run))
		},
	})
	return fleet.Ran(node, run, err, stdout.Output(), stderr.Output())
}

// readFleetInput reads all of stdin first, so that no node acts on half of it.
func readFleetInput(stdin io.Reader) ([]byte, error) {
	if stdin == nil {
		return nil, nil
	}
	defer time.AfterFunc(stdinPatience, func() { notify("waiting for the end of stdin, which every node gets: pass -n to send none") }).Stop()
	input, err := io.ReadAll(io.LimitReader(stdin, maxFleetInput+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading stdin: %w", err)
	case len(input) > maxFleetInput:
		return nil, fmt.Errorf("stdin is over %d MiB, the most that --nodes passes on, so nothing ran: send it with `reins cp`, or pass -n", maxFleetInput>>20)
	case len(input) == 0:
		return nil, nil
	}
	return input, nil
}

func printReport(report fleet.Report, asJSON bool) error {
	if asJSON {
		return report.WriteJSON(os.Stdout)
	}
	return report.WriteText(os.Stdout, drawsOn(os.Stdout))
}
