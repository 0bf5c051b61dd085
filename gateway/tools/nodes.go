package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
)

const nodesDescription = `List the other machines that you may run commands on, with their system, shell, labels and workspace. Pass one's name as node to exec.`

type nodesArgs struct {
	Node string `json:"node" jsonschema:"Only this node, or those with labels such as role=web,zone!=a."`
	// Action takes the names of OpenClaw's actions that only read.
	Action string `json:"action"`
}

func (s *Service) nodes(ctx context.Context, call Call) (Result, error) {
	args, err := decode[nodesArgs](call.Args)
	if err != nil {
		return Result{}, err
	}
	for _, action := range []string{args.Action, call.Action} {
		if !slices.Contains([]string{"", "list", "status", "describe"}, strings.ToLower(action)) {
			return Result{}, rpc.Invalid("nodes only lists: run a command on one with exec and node")
		}
	}
	response, err := s.Commands.ListNodes(ctx, &pb.ListNodesRequest{Selector: args.Node})
	if err != nil {
		return Result{}, err
	}
	var text strings.Builder
	nodes := runview.NodesOf(response.Nodes)
	for _, node := range nodes {
		line := fmt.Sprintf("%s  %s  %s/%s  %s  %s  %s", node.Name, node.State(), node.OS, node.Arch, node.Shell, node.Workspace, node.LabelText())
		text.WriteString(strings.TrimSpace(runview.OneLine(line, 500)) + "\n")
	}
	return render(struct {
		Nodes []runview.Node `json:"nodes"`
	}{nodes}, text.String(), nil, fmt.Sprintf("Nodes: %d.", len(nodes)))
}
