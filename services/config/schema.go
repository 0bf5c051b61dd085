package config

import "slices"

// The shape of reins.json. An absent key is a nil pointer, a nil slice or an empty enum. Keys
// that nothing reads yet are here so that their types are checked.

type document struct {
	including
	Gateway  gatewaySection `json:"gateway"`
	Approver struct {
		consoleSection
		GRPCListen    string   `json:"grpcListen"`
		ExpirySeconds *int64   `json:"expirySeconds"`
		People        []Person `json:"people"`
	} `json:"approver"`
	Approvals chatSection    `json:"approvals"`
	Skills    skillsSection  `json:"skills"`
	Limits    limitsSection  `json:"limits"`
	Tools     toolsSection   `json:"tools"`
	Agents    agentsSection  `json:"agents"`
	Channels  map[string]any `json:"channels"`
	Workloads Workloads      `json:"workloads"`
	Node      Node           `json:"node"`
}

// including accepts OpenClaw's directive that merges another file into an object.
type including struct {
	Include any `json:"$include"`
}

type gatewaySection struct {
	including
	GRPCListen    string `json:"grpcListen"`
	HTTPListen    string `json:"httpListen"`
	PublicAddress string `json:"publicAddress"`
	// Nodes is OpenClaw's, and read only for a denial of system.run.
	Nodes                 nodesSection   `json:"nodes"`
	HTTPTLS               tlsSection     `json:"httpTls"`
	HTTPBehindTLSProxy    bool           `json:"httpBehindTlsProxy"`
	HTTPOrigins           []string       `json:"httpOrigins"`
	HostGraceSeconds      *int64         `json:"hostGraceSeconds"`
	ReplicaSilenceSeconds *int64         `json:"replicaSilenceSeconds"`
	Tools                 toolLists      `json:"tools"`
	Roles                 map[string]any `json:"roles"`
}

type skillsSection struct {
	Load skillsLoad `json:"load"`
}

type skillsLoad struct {
	ExtraDirs []string `json:"extraDirs"`
}

type limitsSection struct {
	agentLimitsSection
	PendingPerAgent        *int64 `json:"pendingPerAgent"`
	ShellNesting           *int64 `json:"shellNesting"`
	CommandBytes           *int64 `json:"commandBytes"`
	InputBytes             *int64 `json:"inputBytes"`
	RequestBytes           *int64 `json:"requestBytes"`
	RunningPerHost         *int64 `json:"runningPerHost"`
	RunOutputBytes         *int64 `json:"runOutputBytes"`
	HostOutputBytes        *int64 `json:"hostOutputBytes"`
	OutputRetentionSeconds *int64 `json:"outputRetentionSeconds"`
	RecordRetentionSeconds *int64 `json:"recordRetentionSeconds"`
	AuditRetentionSeconds  *int64 `json:"auditRetentionSeconds"`
}

type agentsSection struct {
	including
	Defaults agentDefaults         `json:"defaults"`
	Entries  map[string]agentEntry `json:"entries"`
	List     []agentEntry          `json:"list"` // OpenClaw's older form of entries
}

// placement is what agents.defaults and an agent's entry have in common.
type placement struct {
	including
	Workspace string         `json:"workspace"`
	Sandbox   sandboxSection `json:"sandbox"`
}

type agentDefaults struct{ placement }

type agentEntry struct {
	placement
	ID     string             `json:"id"`
	Tools  toolsSection       `json:"tools"`
	Limits agentLimitsSection `json:"limits"`
}

type sandboxSection struct {
	including
	Mode            SandboxMode          `json:"mode" strict:"notnull"`
	Scope           SandboxScope         `json:"scope"`
	WorkspaceAccess WorkspaceAccess      `json:"workspaceAccess"`
	Backend         SandboxBackend       `json:"backend"`
	Binds           []string             `json:"binds"`
	AllowHosts      []string             `json:"allowHosts"`
	ExecMode        execMode             `json:"execMode" strict:"notnull"`
	Limits          sandboxLimitsSection `json:"limits"`
	Prune           pruneSection         `json:"prune"`
	Docker          dockerSection        `json:"docker"`
	Kubernetes      Pod                  `json:"kubernetes"`
}

type pruneSection struct {
	IdleHours *float64 `json:"idleHours"`
}

// SandboxScope says who shares a sandbox.
type SandboxScope string

// WorkspaceAccess says what a sandbox sees of the agent's workspace.
type WorkspaceAccess string

// SandboxBackend says what makes a sandbox.
type SandboxBackend string

type toolProfile string

// Values lists the scopes.
func (SandboxScope) Values() []string { return []string{"agent", "session", "shared"} }

// Values lists the kinds of access.
func (WorkspaceAccess) Values() []string { return []string{"none", "ro", "rw"} }
func (toolProfile) Values() []string     { return []string{"minimal", "coding", "messaging", "full"} }

// Values ends with OpenClaw's own backends, so that its files load.
func (SandboxBackend) Values() []string {
	return []string{"bwrap", "docker", "podman", "kubernetes", "ssh", "openshell"}
}

type toolLists struct {
	Allow     []string `json:"allow"`
	AlsoAllow []string `json:"alsoAllow"`
	Deny      []string `json:"deny"`
}

type toolPolicy struct {
	Profile toolProfile `json:"profile"`
	toolLists
}

type nestedToolLists struct {
	Tools toolLists `json:"tools"`
}

type toolsSection struct {
	including
	toolPolicy
	Exec     execSection `json:"exec"`
	Elevated struct {
		Enabled   *bool            `json:"enabled"`
		AllowFrom map[string][]any `json:"allowFrom"` // sender ids are strings or numbers
	} `json:"elevated"`
	FS struct {
		WorkspaceOnly *bool `json:"workspaceOnly"`
	} `json:"fs"`
	ByProvider    map[string]toolPolicy `json:"byProvider"`
	ToolsBySender map[string]toolLists  `json:"toolsBySender"`
	Sandbox       nestedToolLists       `json:"sandbox"`
	Subagents     nestedToolLists       `json:"subagents"`
}

type execSection struct {
	including
	Host           Host     `json:"host"`
	Node           *string  `json:"node"`
	Worker         *string  `json:"worker"`
	Nodes          []string `json:"nodes"`
	Mode           execMode `json:"mode" strict:"notnull"`
	Security       Security `json:"security" strict:"notnull"`
	Ask            Ask      `json:"ask" strict:"notnull"`
	BackgroundMs   *int64   `json:"backgroundMs"`
	TimeoutSeconds *int64   `json:"timeoutSeconds"`
	TimeoutSec     *int64   `json:"timeoutSec"` // OpenClaw's older spelling
	CleanupMs      *int64   `json:"cleanupMs"`
	NotifyOnExit   *bool    `json:"notifyOnExit"`
	PassEnv        []string `json:"passEnv"`
	PathPrepend    []string `json:"pathPrepend"`
	ApplyPatch     struct {
		Enabled       *bool    `json:"enabled"`
		WorkspaceOnly *bool    `json:"workspaceOnly"`
		AllowModels   []string `json:"allowModels"`
	} `json:"applyPatch"`
	RunAs                    *string                   `json:"runAs"`
	StrictInlineEval         *bool                     `json:"strictInlineEval"`
	SafeBins                 []string                  `json:"safeBins"`
	SafeBinTrustedDirs       []string                  `json:"safeBinTrustedDirs"`
	SafeBinProfiles          map[string]safeBinProfile `json:"safeBinProfiles"`
	Reviewer                 reviewerSection           `json:"reviewer"`
	ApproverGroup            *string                   `json:"approverGroup"`
	GrantExpiryDays          uint                      `json:"grantExpiryDays"`
	CommandHighlighting      bool                      `json:"commandHighlighting"`
	ApprovalRunningNoticeMs  uint                      `json:"approvalRunningNoticeMs"`
	NotifyOnExitEmptySuccess bool                      `json:"notifyOnExitEmptySuccess"`
}

type safeBinProfile struct {
	MinPositional     *int64   `json:"minPositional"`
	MaxPositional     *int64   `json:"maxPositional"`
	AllowedFlags      []string `json:"allowedFlags"`
	AllowedValueFlags []string `json:"allowedValueFlags"`
	DeniedFlags       []string `json:"deniedFlags"`
}

type nodesSection map[string]any

func (s nodesSection) deniesRuns() bool {
	commands, _ := s["commands"].(map[string]any)
	older, _ := s["denyCommands"].([]any)
	denied, _ := commands["deny"].([]any)
	return slices.ContainsFunc(slices.Concat(older, denied), func(name any) bool { return name == "system.run" })
}
