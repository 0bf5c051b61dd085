package doctor

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

const statusPatience = 3 * time.Second

// ServiceStatus is one service's part of a Status.
type ServiceStatus struct {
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

	// silence says why one that runs did not answer, and problems are those that it told of.
	silence  string
	problems []string
}

// Status is what `reins status` shows.
type Status struct {
	Home home.Dir `json:"home"`
	// Context is the remote gateway that other commands go to, if any.
	Context  string        `json:"context,omitempty"`
	Version  string        `json:"version,omitempty"`
	Gateway  ServiceStatus `json:"gateway"`
	Host     ServiceStatus `json:"host"`
	Approver ServiceStatus `json:"approver"`
	// Node is set while this machine runs as another gateway's node.
	Node     *ServiceStatus `json:"node,omitempty"`
	Running  int32          `json:"running"`
	Problems []string       `json:"problems"`
}

// Ready reports whether all the services are.
func (s Status) Ready() bool {
	return s.Gateway.Ready && (s.Host.Ready || s.Host.Elsewhere || !daemon.HasHost()) && s.Approver.Ready
}

// Inspect asks the services of a home that are running.
func Inspect(ctx context.Context, dir home.Dir) Status { return inspect(ctx, dir, statusPatience) }

func inspect(ctx context.Context, dir home.Dir, patience time.Duration) Status {
	stack := Status{
		Home: dir, Problems: []string{},
		Gateway: announced(daemon.Gateway, dir), Host: announced(daemon.Host, dir), Approver: announced(daemon.Approver, dir),
	}
	ask := func(service daemon.Service, found *ServiceStatus, question func(context.Context, home.Dir) error) {
		if found.Pid == 0 && !found.Elsewhere {
			return
		}
		// Each has its own, so that one that is stuck does not make the next look so.
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if err := question(ctx, dir); err != nil {
			found.silence = fmt.Sprintf("%s does not answer: %s", service, status.Convert(err).Message())
			stack.Problems = append(stack.Problems, found.silence)
		}
		found.Ready, stack.Problems = found.silence == "", append(stack.Problems, found.problems...)
	}
	if remote, _ := (client.Contexts{Home: dir}).Remote(); remote != nil {
		stack.Context = remote.Gateway
	}
	if node := announced(daemon.Node, dir); node.Pid != 0 {
		node.Ready, node.Log, stack.Node = true, "", &node
	}
	ask(daemon.Approver, &stack.Approver, stack.askApprover)
	ask(daemon.Gateway, &stack.Gateway, stack.askGateway)
	return stack
}

// AskGateway asks for the gateway's status, and with it its host's, for one who needs only that they have answered.
func AskGateway(ctx context.Context, dir home.Dir) {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	_ = new(Status).askGateway(ctx, dir)
}

func announced(service daemon.Service, dir home.Dir) ServiceStatus {
	found := ServiceStatus{GRPC: service.Elsewhere()}
	if found.Elsewhere = found.GRPC != "" || service == daemon.Host && daemon.Apart(); !daemon.Supervised(dir) {
		found.Log = service.LogFile(dir)
	}
	if service.Running(dir) {
		info := service.Info(dir)
		found.Pid, found.GRPC, found.HTTP, found.Console = info.Pid, info.GRPC, info.HTTP, info.Console
	}
	return found
}

func (s *Status) askGateway(ctx context.Context, dir home.Dir) error {
	gateway, err := client.Local(ctx, client.Options{Home: dir, NoStart: true})
	if err != nil {
		return err
	}
	defer gateway.Close()
	response, err := gateway.Admin.Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return err
	}
	s.Version, s.Running, s.Gateway.problems = response.Version, response.Running, response.Problems
	s.Host.Ready, s.Host.Containment = response.HostConnected, response.HostContainment
	return nil
}

func (s *Status) askApprover(ctx context.Context, dir home.Dir) error {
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
	s.Approver.problems = chat.GetProblems()
	return err
}
