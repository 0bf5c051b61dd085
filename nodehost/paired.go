package nodehost

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"google.golang.org/grpc"

	"github.com/reins/reins/nodehost/link"
	"github.com/reins/reins/nodehost/owner"
	"github.com/reins/reins/nodehost/runner"
	"github.com/reins/reins/nodehost/shell"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/version"
)

// ServePaired runs a node until ctx ends or the gateway revokes it, and then ends its commands.
func ServePaired(ctx context.Context, instance *daemon.Instance, membership *pairing.Membership) error {
	return serveNode(ctx, instance, membership, membership.Files().ClientTLS(identity.Gateway), func(node *kind) { node.link.Renew = membership.Renew })
}

// serveNode leaves to complete what depends on how the node has joined.
func serveNode(ctx context.Context, instance *daemon.Instance, membership *pairing.Membership, credential *tls.Config, complete func(*kind)) error {
	file := config.Open(string(instance.Home))
	settings, err := file.Current()
	if err != nil {
		return err
	}
	defer file.Follow()()
	floor, err := Floor(membership.Mode)
	if err != nil {
		return err
	}
	control, err := rpc.DialRemote(membership.Gateway, credential, rpc.WithPings())
	if err != nil {
		return err
	}
	defer control.Close()
	// On a slow network, a flood in the same connection would keep every stop and result waiting behind it.
	dialBulk := func() (*grpc.ClientConn, error) {
		return rpc.DialRemote(membership.Gateway, credential, rpc.WithPatientPings(), grpc.WithIdleTimeout(time.Minute))
	}
	name := "node " + membership.Name
	facts := func() *pb.NodeFacts {
		hostname, _ := os.Hostname()
		chosen, _ := shell.Choose(os.Getenv("SHELL"))
		return &pb.NodeFacts{
			Os: runtime.GOOS, Arch: runtime.GOARCH, Hostname: rpc.Text(hostname), Shell: rpc.Text(chosen.Name), Version: version.String(),
			Workspace: rpc.Text(settings().Agent(identity.DefaultName).Workspace), RemotePolicy: membership.RemotePolicy,
		}
	}
	desk := owner.Open(instance.Home, func() bool { return membership.ApproveOnDevice || settings().Node.ApproveOnDevice }, instance.Log)
	defer desk.Close()
	if err := desk.Unavailable(); err != nil && desk.Required() {
		return fmt.Errorf("requests are to be answered on this device, but no companion could connect: %w", err)
	}
	node := kind{
		runner: runner.Config{
			Name: name, ID: identity.ID{Role: identity.Node, Name: membership.ID}.String(), Dir: filepath.Join(instance.Home.Data(), "node"),
			RemotePolicy: membership.RemotePolicy, Settings: file, Owner: desk,
			Localize: func(start *pb.Start) error {
				own, err := file.Load()
				if err != nil {
					return rpc.Denied("nothing runs on %s until this is fixed: %v", name, err)
				}
				return localize(start, own, floor, name)
			},
		},
		link: link.Config{Control: control, DialBulk: dialBulk, Remote: true, Facts: facts}, approverDir: membership.Dir,
	}
	complete(&node)
	return serve(ctx, instance, node)
}

// Floor returns the layer that --mode adds, which is empty for no mode.
func Floor(mode string) (*pb.Policy_Level, error) {
	security, ask, err := config.ParseMode(cmp.Or(mode, "full"))
	return &pb.Policy_Level{Layer: "the node's --mode", Security: string(security), Ask: string(ask), Reviewer: strings.EqualFold(mode, "auto"), DeniesMisses: security == config.SecurityAllowlist && ask == config.AskOff}, err
}

// localize puts the node's own settings into a start. Of the gateway's, only
// what tightens stays, so that a gateway can't loosen a node's policy.
func localize(start *pb.Start, settings *config.Config, floor *pb.Policy_Level, name string) error {
	own, tool := settings.Agent(start.AgentId), "exec"
	if start.Patch != nil {
		tool, start.Patch.WorkspaceOnly = "apply_patch", start.Patch.WorkspaceOnly || own.ApplyPatch.WorkspaceOnly
	}
	if allowed, by := own.Allows(tool); !allowed || own.Restriction != "" {
		return rpc.Denied("reins.json on %s denies %s: %s", name, tool, cmp.Or(by, own.Restriction))
	}
	if allowed, by := own.Allows("process"); !allowed && (start.AwaitTree || start.OpenStdin && !start.Lossless) {
		return rpc.Denied("reins.json on %s denies process, and so background commands and open terminals: %s", name, by)
	}
	start.Workspace, start.Launch = own.Workspace, nil
	start.PassEnv, start.PathPrepend, start.RunAs = own.Exec.PassEnv, own.Exec.PathPrepend, own.Exec.RunAs
	start.RunOutputBytes, start.HostOutputBytes = min(start.RunOutputBytes, settings.Limits.RunOutputBytes), min(start.HostOutputBytes, settings.Limits.HostOutputBytes)

	theirs, policy := start.Policy, proto.CloneOf(own.Exec.Policy)
	for _, level := range policy.Levels {
		level.Layer = "the node's " + level.Layer
	}
	policy.Levels = append(policy.Levels, floor)
	for _, level := range theirs.GetLevels() {
		// A start is localized more than once.
		if !strings.HasPrefix(level.Layer, "the node's ") {
			level.FromGateway = true
			policy.Levels = append(policy.Levels, level)
		}
	}
	policy.ChannelAsk, policy.StrictInlineEval = theirs.GetChannelAsk(), policy.StrictInlineEval || theirs.GetStrictInlineEval()
	policy.SafeBins = slices.DeleteFunc(policy.SafeBins, func(bin string) bool { return !slices.Contains(theirs.GetSafeBins(), bin) })
	start.Policy = policy
	return nil
}
