package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/doctor"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/sandbox"
)

const (
	readyPatience = 10 * time.Second
	// exitNotRunning is what init scripts return for a stopped service.
	exitNotRunning = 3
)

func inHome(run func(context.Context, home.Dir) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		dir, err := home.Find()
		if err = cmp.Or(err, refuseInsideRun(cmd)); err != nil {
			return err
		}
		return run(cmd.Context(), dir)
	}
}

func upCommand() *cobra.Command {
	return &cobra.Command{
		Use: "up", Short: "Start the gateway, the local host and the approver", Args: cobra.NoArgs,
		Example: "  reins up\n  REINS_HOME=~/reins-trial reins up   # a second stack, on free ports",
		RunE: inHome(func(ctx context.Context, dir home.Dir) error {
			// A service that was killed a moment ago may still hold its lock, so ask each.
			for deadline := time.Now().Add(readyPatience); ; time.Sleep(5 * time.Millisecond) {
				if err := daemon.Up(ctx, dir, os.Environ()); err != nil {
					return err
				}
				if stack := doctor.Inspect(ctx, dir); stack.Ready() {
					return printStatus(stack)
				} else if time.Now().After(deadline) {
					return errors.Join(printStatus(stack), fmt.Errorf("the services are not ready: see the logs in %s", dir.Logs()))
				}
			}
		}),
	}
}

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use: "down", Short: "Stop the services and their commands", Args: cobra.NoArgs, RunE: inHome(down),
		Example: "  reins down && reins up   # as after an upgrade",
	}
}

func down(ctx context.Context, dir home.Dir) error {
	if err := daemon.Down(ctx, dir); err != nil {
		return err
	}
	for _, left := range sandbox.List(dir) {
		if left.Container != nil {
			notify(fmt.Sprintf("%s does not answer, so the container %s is left for a later `reins down` to remove", left.Container.Engine.Name(), left.Container.Name))
		}
	}
	return nil
}

func statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "status", Short: "Show the services, without starting them", Args: cobra.NoArgs, Annotations: harmless(),
		Long:    "Shows the services, without starting them. Without --json it exits with 3 unless all are ready.",
		Example: "  reins status\n  reins status --json | jq -r .gateway.http",
		RunE: inHome(func(ctx context.Context, dir home.Dir) error {
			stack := doctor.Inspect(ctx, dir)
			if asJSON {
				return printJSON(stack)
			} else if err := printStatus(stack); err != nil || stack.Ready() {
				return err
			}
			return exitCode(exitNotRunning)
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func printStatus(s doctor.Status) error {
	row := func(name string, service doctor.ServiceStatus, details string) []string {
		switch {
		case service.Elsewhere && service.Ready:
			return []string{name, "ready", "-", strings.TrimSpace("elsewhere " + service.GRPC)}
		case service.Elsewhere && service.GRPC == "":
			return []string{name, "none", "-", "commands go to sandboxes and nodes"}
		case service.Elsewhere:
			return []string{name, "not ready", "-", "elsewhere " + service.GRPC}
		case service.Pid == 0:
			return []string{name, "stopped", "-", "-"}
		case !service.Ready:
			return []string{name, "not ready", fmt.Sprint(service.Pid), "see " + cmp.Or(service.Log, "its log")}
		}
		return []string{name, "ready", fmt.Sprint(service.Pid), details}
	}
	err := printTable([][]string{
		{"SERVICE", "STATE", "PID", "DETAILS"},
		row("gateway", s.Gateway, fmt.Sprintf("grpc %s, %s", s.Gateway.GRPC, s.Gateway.HTTP)),
		row("host", s.Host, fmt.Sprintf("%d running, tracked by %s", s.Running, s.Host.Containment)),
		row("approver", s.Approver, fmt.Sprintf("grpc %s, console %s", s.Approver.GRPC, s.Approver.Console)),
	})
	if s.Node != nil {
		fmt.Printf("A paired node runs here, with pid %d. `reins down` leaves it running.\n", s.Node.Pid)
	}
	if s.Context != "" {
		fmt.Printf("These are this machine's services. Commands go to the gateway at %s: see `reins context list`.\n", s.Context)
	}
	for _, problem := range s.Problems {
		fmt.Println("problem:", runview.OneLine(problem, 1000))
	}
	return err
}
