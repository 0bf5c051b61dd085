package openclaw

import (
	"testing"

	"github.com/reins/reins/services/config"
)

func TestChatTargetsAreNamed(t *testing.T) {
	written, said := imported(t, files{configName: `{approvals: {plugin: {enabled: true}, exec: {
		enabled: true, mode: "both", agentFilter: ["main"], sessionFilter: ["discord"],
		targets: [{channel: "slack", to: "U12345678"}, {channel: "whatsapp", to: "SECRET"}]}}}`})
	says(t, written[config.FileName], "agentFilter", "sessionFilter")
	says(t, said, "targets[0]: it needs a token", `not to "whatsapp"`, "skipped approvals.exec.mode", "approvals.plugin")
}
