package doctor

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/sandbox"
)

// jail is what decides whether a backend can work.
type jail struct {
	backend config.SandboxBackend
	image   string
}

func (e *exam) sandboxes(ctx context.Context) {
	if e.settings == nil || !e.servesLocally() {
		return
	}
	tried := map[jail]bool{}
	for _, id := range e.agents() {
		agent := e.settings.Agent(id)
		if agent.SandboxMode == config.SandboxOff && agent.Exec.Host != config.HostSandbox {
			continue
		}
		needed := jail{agent.Sandbox.Backend, agent.Sandbox.Container.Image}
		if why := agent.Sandbox.Unsupported; why != "" {
			e.note(Problem, why, "Change that in reins.json.")
			continue
		} else if !tried[needed] {
			tried[needed] = true
			if trouble, fix := needed.try(ctx); trouble != "" {
				e.note(Problem, trouble, fix)
			}
		}
		e.explainSandbox(ctx, id)
	}
	if len(tried) > 0 {
		e.passed("their backend works")
	} else if len(e.findings) == 0 {
		e.passed("no agent is set to use one")
	}
}

// explainSandbox asks the gateway, which also knows mounts, pods and replicas.
func (e *exam) explainSandbox(ctx context.Context, agent string) {
	if e.gateway == nil || e.status.Gateway.Elsewhere {
		return
	}
	gateway, err := client.Local(ctx, client.Options{Home: e.dir, Agent: agent, NoStart: true})
	if err != nil {
		return
	}
	defer gateway.Close()
	// Any conversation but main is in the sandbox under either mode.
	if answer, err := gateway.Sandboxes.Explain(ctx, &pb.ExplainRequest{SessionKey: "doctor"}); err == nil && answer.Sandboxed && answer.Host == "" {
		e.note(Problem, fmt.Sprintf("agent %s: %s", agent, answer.Reason), fmt.Sprintf("Change that in reins.json. `reins sandbox explain --agent %s` shows the keys.", agent))
	}
}

func (j jail) try(ctx context.Context) (trouble, fix string) {
	switch j.backend {
	case config.BackendKubernetes:
		return "", ""
	case config.BackendBwrap:
		return tryBwrap(ctx)
	}
	name := string(j.backend)
	engine, err := sandbox.FindEngine(name)
	if err != nil {
		return name + " is in no system folder on PATH", "Install it, or choose another sandbox.backend."
	} else if _, err := engine.Ask(ctx, "version"); err != nil {
		return fmt.Sprintf("the %s engine does not answer: %v", name, err), fmt.Sprintf("Start it, and check that `%s info` works for this user.", name)
	} else if _, err := engine.Ask(ctx, "image", "inspect", "--format", "{{.Id}}", j.image); err != nil {
		return fmt.Sprintf("%s has no image %s", name, j.image), fmt.Sprintf("Run `%s pull %s`, or set sandbox.docker.image.", name, j.image)
	}
	return "", ""
}

// tryBwrap makes the namespaces that a sandbox needs, for an instant.
func tryBwrap(ctx context.Context) (trouble, fix string) {
	program := sandbox.SystemProgram("bwrap")
	if program == "" {
		return "bwrap is in no system folder on PATH", "Install the package bubblewrap, or choose another sandbox.backend."
	}
	said, err := exec.CommandContext(ctx, program, "--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc", program, "--version").CombinedOutput()
	if err != nil {
		return fmt.Sprintf("bubblewrap can't make a sandbox here (%v): %s", err, bytes.TrimSpace(said)),
			"Allow user namespaces: see the sysctls user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns, or the container's security profile."
	}
	return "", ""
}
