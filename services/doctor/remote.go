package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/rpc"
)

// gateways checks the ones that this machine has joined: as a node, and in the current context.
func (e *exam) gateways(ctx context.Context) {
	_, nodeErr := pairing.Load(e.dir.Paired())
	_, loginErr := client.Contexts{Home: e.dir}.Remote()
	for _, err := range []error{nodeErr, loginErr} {
		if errors.Is(err, home.ErrNewer) {
			e.note(Problem, err.Error(), upgrade)
		} else if err != nil {
			e.note(Problem, err.Error(), "Join again with a new code, or switch with `reins context use local`.")
		}
	}
	// A pod's login has no id, and no certificate until it signs in.
	if e.login != nil && e.login.ID != "" && e.reach(ctx, e.login, "`reins context use local` switches to this machine's own.") {
		e.note(OK, "the current context's, at "+e.login.Gateway+", answers", "")
	}
	switch {
	case e.node == nil || !e.reach(ctx, e.node, "If it has moved, start the node with `reins-node --gateway HOST:PORT`."):
	case daemon.Node.Linked(e.dir):
		e.note(OK, fmt.Sprintf("this is the node %s of %s, and is connected", e.node.Name, e.node.Gateway), "")
	case daemon.Node.Running(e.dir):
		e.note(Problem, "the node runs, and has no link to its gateway at "+e.node.Gateway, "Wait a few seconds. If it stays so, reins-node's log says why.")
	default:
		e.note(Warning, fmt.Sprintf("this is the node %s of %s, and is not running", e.node.Name, e.node.Gateway), "Run `reins-node`, or `reins-node install` to start it at boot.")
	}
}

// reach reports whether a member's gateway answers it.
func (e *exam) reach(ctx context.Context, member *pairing.Membership, otherwise string) bool {
	credential, current := member.TLS(), member.Files().Good()
	if !current {
		// Its next use renews it, which would be a change.
		credential.GetClientCertificate = nil
	}
	conn, err := rpc.DialRemote(member.Gateway, credential)
	if err == nil {
		defer conn.Close()
		_, err = healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
	}
	refused := status.Code(err) == codes.Unauthenticated || status.Code(err) == codes.PermissionDenied
	switch reason := status.Convert(err).Message(); {
	case err == nil || refused && !current:
		return true
	case refused:
		e.note(Problem, fmt.Sprintf("the gateway at %s refuses %s: %s", member.Gateway, member.Name, reason), "Get a new code there with `reins pair`, and join again.")
	default:
		e.note(Problem, fmt.Sprintf("the gateway at %s can't be reached: %s", member.Gateway, reason),
			"Check that it runs, that its gateway.grpcListen is not on loopback, that any proxy passes TLS through, and both clocks. "+otherwise)
	}
	return false
}

func (e *exam) nodes(ctx context.Context) {
	if e.gateway == nil {
		return
	}
	members, err := e.gateway.Admin.ListMembers(ctx, &pb.ListMembersRequest{})
	if err != nil {
		return
	} else if e.missingNodes(members.Nodes); len(members.Nodes) == 0 {
		return
	}
	var offline, draining []string
	for _, node := range members.Nodes {
		if !node.Connected {
			offline = append(offline, node.Member.GetName())
		} else if node.Member.GetDraining() {
			draining = append(draining, node.Member.GetName())
		}
	}
	if len(offline) > 0 {
		e.note(Warning, "offline: "+strings.Join(offline, ", "), "Run `reins doctor` on each, or `reins nodes revoke NAME` for one that is gone for good.")
	}
	if len(draining) > 0 {
		e.note(Warning, "draining, and so refusing commands: "+strings.Join(draining, ", "), "Run `reins nodes resume NAME` when it is ready.")
	}
	e.passed("%d connected", len(members.Nodes))
}

// missingNodes tells of agents whose commands go to a node, when there is none that they may use.
func (e *exam) missingNodes(nodes []*pb.Node) {
	if e.settings == nil {
		return
	}
	for _, id := range e.agents() {
		agent := e.settings.Agent(id)
		if agent.Exec.Host == config.HostNode && !slices.ContainsFunc(nodes, func(node *pb.Node) bool { return agent.MayUse(node.Member) }) {
			e.note(Problem, fmt.Sprintf("agent %s runs its commands on a node, and none is paired that it may use", id),
				"Pair one with `reins pair`, or change "+e.settings.KeyOf(id, "tools.exec.host")+" or "+e.settings.KeyOf(id, "tools.exec.nodes")+" in reins.json.")
		}
	}
}
