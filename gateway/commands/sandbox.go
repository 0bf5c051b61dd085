package commands

import (
	"bytes"
	"path"
	"path/filepath"
	"slices"

	"github.com/reins/reins/gateway/conversations"
	"github.com/reins/reins/gateway/routing"
	"github.com/reins/reins/gateway/sandboxes"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/grant"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/paths"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
)

// Confinement returns what requires a call to stay in a sandbox, or "".
func Confinement(caller identity.Caller, envelope *pb.Envelope) string {
	if launch := envelope.GetLaunch(); launch.GetSandbox() && caller.Confinement == "" {
		return rpc.Text("launch " + string(launch.Dir))
	}
	return caller.Confinement
}

// mayReach keeps a caller from leaving its sandbox by way of another's session.
func (c call) mayReach(record *pb.RunRecord) bool {
	barred := record.Elevation != nil && c.Channel+c.Sender != "" && routing.MayElevate(c.agent, c.Channel, c.Sender) != nil
	return !barred && (c.Confinement == "" || record.Confinement == c.Confinement)
}

func sandboxRequest(c call, key conversations.Key, launch *pb.Launch) sandboxes.Request {
	request := sandboxes.Request{Agent: c.agent, AgentID: key.AgentID, SessionKey: key.SessionKey}
	if launch.GetSandbox() {
		request.LaunchDir = string(launch.Dir)
	}
	return request
}

// sandboxRules returns the approvals file of the gateway's host, by whose lists a sandbox judges.
func (s *Service) sandboxRules() ([]byte, error) {
	document, err := s.Approvals.Load()
	if err != nil {
		return nil, rpc.Denied("nothing runs in a sandbox until this is fixed: %v", err)
	}
	return document, nil
}

// draftSandboxed takes the gateway's machine out of a start.
func (s *Service) draftSandboxed(start *pb.Start, request sandboxes.Request) (err error) {
	lent := start.Launch.GetEnv()
	start.Workspace, start.Launch, start.RunAs, start.PassEnv = sandbox.Workspace, nil, "", nil
	start.HostOutputBytes = min(start.HostOutputBytes, sandboxes.MaxOutputBytes)
	if request.LaunchDir != "" {
		root := s.Sandboxes.Root(request.LaunchDir)
		inside := func(dir string) string {
			relative, _ := filepath.Rel(root, dir)
			return path.Join(sandbox.Workspace, relative)
		}
		if filepath.IsAbs(start.Workdir) && paths.Within(root, start.Workdir) {
			start.Workdir = inside(start.Workdir)
		}
		if start.Patch != nil {
			start.Patch.WorkspaceAlias = rpc.Text(root)
		}
		// So that commits have their author, although the user's git settings are out of sight.
		start.Launch = &pb.Launch{Dir: []byte(inside(request.LaunchDir)), Env: slices.DeleteFunc(slices.Clone(lent), func(pair []byte) bool {
			return !bytes.HasPrefix(pair, []byte("GIT_AUTHOR_")) && !bytes.HasPrefix(pair, []byte("GIT_COMMITTER_"))
		})}
		for _, pair := range s.Sandboxes.Environment(request) {
			start.Launch.Env = append(start.Launch.Env, []byte(pair))
		}
	}
	start.Grants = s.Grants.For(grant.Sandboxes, request.AgentID)
	start.Approvals, err = s.sandboxRules()
	return err
}

// basePolicy returns the config's layers for a kind of host.
func (c call) basePolicy(host config.Host) *pb.Policy {
	if host == config.HostSandbox {
		return c.agent.Sandbox.Policy
	}
	return c.agent.Exec.Policy
}
