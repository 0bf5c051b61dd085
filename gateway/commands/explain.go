package commands

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/conversations"
	"github.com/reins/reins/gateway/routing"
	"github.com/reins/reins/gateway/sandboxes"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/paths"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
)

// Explain routes a call as exec would, and describes its sandbox. It starts nothing.
func (s *Service) Explain(ctx context.Context, request *pb.ExplainRequest) (*pb.ExplainResponse, error) {
	c, err := s.newCall(ctx)
	if err != nil {
		return nil, err
	} else if problem := s.Settings.Problem(); problem != nil {
		return nil, rpc.Conflict("%v", problem)
	}
	envelope := &pb.Envelope{SenderId: request.SenderId}
	if request.LaunchDir != "" {
		envelope.Launch = &pb.Launch{Sandbox: true, Dir: []byte(request.LaunchDir)}
	}
	sessionKey, err := c.conversation(request.SessionKey)
	if err = cmp.Or(err, checkEnvelope(c, envelope)); err != nil {
		return nil, err
	} else if _, err := os.Stat(request.LaunchDir); envelope.Launch != nil && (err != nil || !filepath.IsAbs(request.LaunchDir)) {
		return nil, rpc.Invalid("launch_dir %.300q is not the full path of a folder", request.LaunchDir)
	}
	key := conversations.Key{AgentID: c.AgentID, SessionKey: sessionKey}
	asked := routing.Request{
		SessionKey: sessionKey, Conversation: s.Conversations.Get(key), Channel: request.Channel, Sender: request.SenderId,
		Confined: request.RequireSandbox || envelope.Launch != nil,
	}
	box := s.Sandboxes.Describe(sandboxRequest(c, key, envelope.Launch))
	response := &pb.ExplainResponse{
		AgentId: c.AgentID, SessionKey: sessionKey, Settings: c.sandboxSettings(box, envelope.Launch != nil), Mounts: c.mounts(box, envelope.Launch != nil),
		MayElevate: !asked.Confined && routing.MayElevate(c.agent, asked.Channel, asked.Sender) == nil,
		Elevated:   asked.Conversation.GetElevated(), Gates: c.gates(asked),
	}
	if box.Running {
		response.SandboxId = box.ID
	}
	route, refusal := routing.Decide(c.agent, asked)
	if response.Sandboxed = route.Host == config.HostSandbox; response.Sandboxed {
		refusal = cmp.Or(refusal, box.Refusal)
	}
	if refusal = cmp.Or(c.mayRun(ExecTool), refusal); refusal != nil {
		response.Reason = rpc.Text(status.Convert(refusal).Message())
	} else {
		response.Host, response.Reason = string(route.Host), c.whyRouted(asked, route)
	}
	return response, nil
}

func (c call) keyOf(spellings ...string) string { return c.settings.KeyOf(c.AgentID, spellings...) }

func (c call) whyRouted(asked routing.Request, route routing.Route) string {
	mode := fmt.Sprintf("%s is %q", c.keyOf("sandbox.mode"), c.agent.SandboxMode)
	switch {
	case asked.Confined:
		return "--sandbox and --require-sandbox keep a caller in one, whatever the settings say"
	case route.Elevated:
		return "the conversation has /elevated on"
	case asked.Conversation.GetHost() != "":
		return "the conversation has /exec host=" + asked.Conversation.GetHost()
	case c.agent.Exec.Host != config.HostAuto:
		return fmt.Sprintf("%s is %q, which counts before sandbox.mode", c.keyOf("tools.exec.host"), c.agent.Exec.Host)
	case c.agent.SandboxMode == config.SandboxNonMain:
		return fmt.Sprintf("%s, and the conversation is %q", mode, asked.SessionKey)
	}
	return mode
}

// sandboxSettings has one for each item of a list.
func (c call) sandboxSettings(box sandboxes.Description, launched bool) (settings []*pb.ExplainResponse_Setting) {
	add := func(name, value string, spellings ...string) {
		settings = append(settings, &pb.ExplainResponse_Setting{Name: name, Value: rpc.Text(cmp.Or(value, "none")), Key: c.keyOf(spellings...)})
	}
	add("mode", string(c.agent.SandboxMode), "sandbox.mode")
	if add("backend", box.Backend, "sandbox.backend"); c.agent.Sandbox.Backend == config.BackendKubernetes {
		add("image", box.Image, "sandbox.kubernetes.image")
	} else if box.Image != "" {
		add("image", box.Image, "sandbox.docker.image")
	}
	add("shared by", box.Owner, "sandbox.scope")
	add("workspace access", string(box.WorkspaceAccess), "sandbox.workspaceAccess")
	if launched {
		settings[len(settings)-2].Key, settings[len(settings)-1].Key = "--sandbox", "--sandbox"
	}
	for _, entry := range box.AllowHosts {
		add("network", entry, "sandbox.allowHosts")
	}
	if network := c.agent.Sandbox.Container.Network; network != "" && network != config.NoNetwork {
		add("network", "all that the engine's network "+network+" reaches", "sandbox.docker.network")
	} else if len(box.AllowHosts) == 0 {
		add("network", "", "sandbox.allowHosts")
	}
	add("memory limit", limitText(float64(box.Limits.MemoryBytes)/(1<<20), " MiB"), "sandbox.limits.memory", "sandbox.docker.memory")
	add("process limit", limitText(float64(box.Limits.Processes), ""), "sandbox.limits.processes", "sandbox.docker.pidsLimit")
	add("CPU limit", limitText(box.Limits.CPUs, ""), "sandbox.limits.cpus", "sandbox.docker.cpus")
	seen := filepath.SplitList(environ.Lookup(box.Env, "PATH"))
	for _, entry := range filepath.SplitList(os.Getenv("PATH")) {
		// A container has its image's programs, and none of these.
		if resolved, err := filepath.EvalSymlinks(entry); err == nil && box.Image == "" && !slices.Contains(seen, entry) && !paths.Within("/usr", resolved) {
			add("PATH out of sight", entry, "sandbox.binds")
			seen = append(seen, entry)
		}
	}
	return settings
}

func limitText(limit float64, unit string) string {
	if limit == 0 {
		return ""
	}
	return fmt.Sprintf("%.10g%s", limit, unit)
}

func (c call) mounts(box sandboxes.Description, launched bool) (mounts []*pb.ExplainResponse_Mount) {
	for _, mount := range box.Mounts {
		// The parts of a repository come with the mount that holds it.
		var key string
		switch {
		case slices.Contains(c.agent.Sandbox.Binds, mount):
			key = c.keyOf("sandbox.binds", "sandbox.docker.binds")
		case launched:
			key = "--sandbox"
		case mount.Target == sandbox.UserHome:
			key = c.keyOf("sandbox.scope")
		case mount.Source == c.agent.Workspace:
			key = c.keyOf("workspace")
		case mount.Target == sandbox.Workspace:
			key = c.keyOf("sandbox.workspaceAccess")
		}
		mounts = append(mounts, &pb.ExplainResponse_Mount{Source: rpc.Text(mount.Source), Target: rpc.Text(mount.Target), Writable: mount.Writable, Key: key})
	}
	return mounts
}

// gates has the global key and the agent's own, since both must agree.
func (c call) gates(asked routing.Request) []*pb.ExplainResponse_Gate {
	both := func(setting string) string {
		return strings.Join(slices.Compact([]string{setting, c.keyOf(setting)}), " and ")
	}
	gates := []*pb.ExplainResponse_Gate{
		{Name: "no sandbox is required", Open: !asked.Confined, Key: "--sandbox, --require-sandbox"},
		{Name: "it is enabled", Open: c.agent.Elevated.Enabled, Key: both("tools.elevated.enabled")},
	}
	if asked.Channel+asked.Sender != "" {
		gates = append(gates, &pb.ExplainResponse_Gate{Name: "the sender is listed", Open: c.agent.Elevated.Admits(asked.Channel, asked.Sender), Key: both("tools.elevated.allowFrom")})
	}
	return gates
}
