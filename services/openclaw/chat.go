package openclaw

import (
	"fmt"

	"github.com/reins/reins/services/config"
)

// chat keeps the filters of approvals.exec. Its targets post through OpenClaw's bots, whose tokens stay there.
func (p *picker) chat(approvals any) {
	const prefix = "approvals.exec."
	exec := p.only(prefix, p.only("approvals.", approvals, "exec")["exec"], "enabled", "mode", "agentFilter", "sessionFilter", "targets")
	targets, _ := exec["targets"].([]any)
	for i, item := range targets {
		target, _ := item.(object)
		channel, _ := target["channel"].(string)
		p.skipped("%s: %s", fmt.Sprintf("%stargets[%d]", prefix, i), config.WhyNoChatTarget(channel))
	}
	delete(exec, "targets")
	for _, key := range []string{"enabled", "mode"} {
		p.drop(prefix, exec, key, "Reins posts to the targets that you list, and never to the chat that a request comes from")
	}
}
