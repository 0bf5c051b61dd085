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
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/sandbox"
)

const (
	readyPatience  = 10 * time.Second
	statusPatience = 3 * time.Second
	// exitNotRunning is what init scripts return for a stopped service.
	exitNotRunning = 3
)

type serviceStatus struct {
	// Pid is 0 for a service that is not running.
	Pid   int    `json:"pid"`
	Ready bool   `json:"ready"`
	GRPC  string `json:"grpc,omitempty"`
	HTTP  string `json:"http,omitempty"`
	// Console is the address of the web console.
	Console string `json:"console,omitempty"`
	// Containment is how the host tracks process trees.
	Containment string `json:"containment,omitempty"`
	Log         string `json:"log,omitempty"`
	// Elsewhere says that it runs on another machine or in another container.
	Elsewhere bool `json:"elsewhere,omitempty"`
}

type stackStatus struct {
	Home home.Dir `json:"home"`
	// Context is the remote gateway that other commands go to, if any.
	Context  string        `json:"context,omitempty"`
	Version  string        `json:"version,omitempty"`
	Gateway  serviceStatus `json:"gateway"`
	Host     serviceStatus `json:"host"`
	Approver serviceStatus `json:"approver"`
	// Node is set while this machine runs as another gateway's node.
	Node     *serviceStatus `json:"node,omitempty"`
	Running  int32          `json:"running"`
	Problems []string       `json:"problems"`
}

func (s stackStatus) ready() bool {
	return s.Gateway.Ready && (s.Host.Ready || s.Host.Elsewhere || !daemon.HasHost()) && s.Approver.Ready
}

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
		RunE: inHome(func(ctx context.Context, dir home.Dir) error {
			// A service that was killed a moment ago may still hold its lock, so ask each.
			for deadline := time.Now().Add(readyPatience); ; time.Sleep(5 * time.Millisecond) {
				if err := daemon.Up(ctx, dir, os.Environ()); err != nil {
					return err
				}
				if stack := inspect(ctx, dir); stack.ready() {
					return stack.print()
				} else if time.Now().After(deadline) {
					return errors.Join(stack.print(), fmt.Errorf("the services are not ready: see the logs in %s", dir.Logs()))
				}
			}
		}),
	}
}

func downCommand() *cobra.Command {
	return &cobra.Command{Use: "down", Short: "Stop the services and their commands", Args: cobra.NoArgs, RunE: inHome(down)}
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
		Long: "Shows the services, without starting them. Without --json it exits with 3 unless all are ready.",
		RunE: inHome(func(ctx context.Context, dir home.Dir) error {
			stack := inspect(ctx, dir)
			if asJSON {
				return printJSON(stack)
			} else if err := stack.print(); err != nil || stack.ready() {
				return err
			}
			return exitCode(exitNotRunning)
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func inspect(ctx context.Context, dir home.Dir) stackStatus {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	stack := stackStatus{
		Home: dir, Problems: []string{},
		Gateway: announced(daemon.Gateway, dir), Host: announced(daemon.Host, dir), Approver: announced(daemon.Approver, dir),
	}
	ask := func(service daemon.Service, found serviceStatus, question func(context.Context, home.Dir) error) bool {
		if found.Pid == 0 && !found.Elsewhere {
			return false
		}
		err := question(ctx, dir)
		if err != nil {
			stack.Problems = append(stack.Problems, fmt.Sprintf("%s does not answer: %s", service, status.Convert(err).Message()))
		}
		return err == nil
	}
	if remote, _ := (client.Contexts{Home: dir}).Remote(); remote != nil {
		stack.Context = remote.Gateway
	}
	if node := announced(daemon.Node, dir); node.Pid != 0 {
		node.Ready, node.Log, stack.Node = true, "", &node
	}
	stack.Approver.Ready = ask(daemon.Approver, stack.Approver, stack.askApprover)
	stack.Gateway.Ready = ask(daemon.Gateway, stack.Gateway, stack.askGateway)
	return stack
}

func announced(service daemon.Service, dir home.Dir) serviceStatus {
	found := serviceStatus{GRPC: service.Elsewhere()}
	if found.Elsewhere = found.GRPC != "" || service == daemon.Host && daemon.Apart(); !daemon.Supervised(dir) {
		found.Log = service.LogFile(dir)
	}
	if service.Running(dir) {
		info := service.Info(dir)
		found.Pid, found.GRPC, found.HTTP, found.Console = info.Pid, info.GRPC, info.HTTP, info.Console
	}
	return found
}

func (s *stackStatus) askGateway(ctx context.Context, dir home.Dir) error {
	gateway, err := client.Local(ctx, client.Options{Home: dir, NoStart: true})
	if err != nil {
		return err
	}
	defer gateway.Close()
	response, err := gateway.Admin.Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return err
	}
	s.Version, s.Running, s.Problems = response.Version, response.Running, append(s.Problems, response.Problems...)
	s.Host.Ready, s.Host.Containment = response.HostConnected, response.HostContainment
	return nil
}

func (s *stackStatus) askApprover(ctx context.Context, dir home.Dir) error {
	role := daemon.LocalRole()
	if role != identity.Operator {
		role = identity.Approver
	}
	conn, err := rpc.Dial(daemon.Approver.Address(dir), identity.LocalFiles(dir.Identity(), role).ClientTLS(identity.Approver))
	if err != nil {
		return err
	}
	defer conn.Close()
	chat, err := pb.NewChatServiceClient(conn).ChatStatus(ctx, &pb.ChatStatusRequest{})
	s.Problems = append(s.Problems, chat.GetProblems()...)
	return err
}

func (s stackStatus) print() error {
	row := func(name string, service serviceStatus, details string) []string {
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
