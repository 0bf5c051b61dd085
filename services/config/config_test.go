package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse(filepath.FromSlash("/home"), []byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return c
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func userHome(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	return dir
}

func TestDefaults(t *testing.T) {
	home := t.TempDir()
	c, err := Open(home).Load()
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "gateway", c.Gateway, Gateway{HostGrace: 120 * time.Second, ReplicaSilence: 3 * time.Second})
	equal(t, "limits", c.Limits, Limits{1 << 20, 8 << 20, 16 << 20, 4096, 256, 64, 256 << 20, 4 << 30, 24 * time.Hour, 720 * time.Hour, 365 * 24 * time.Hour})
	equal(t, "approver", c.Approver, Approver{Expiry: 30 * time.Minute, Console: Console{Session: 12 * time.Hour}})
	equal(t, "agent", *c.Agent("main"), Agent{
		Workspace: filepath.Join(home, "workspace"), SandboxMode: SandboxOff,
		Sandbox:  Sandbox{Backend: c.Agent("main").Sandbox.Backend, Container: c.Agent("main").Sandbox.Container, IdleLifetime: time.Hour, Scope: ScopeAgent, WorkspaceAccess: AccessNone, Policy: c.Agent("main").Sandbox.Policy},
		Elevated: Elevated{AllowFrom: []map[string][]string{{}}},
		Exec: Exec{
			Host: HostAuto, Yield: 10 * time.Second, Timeout: 1800 * time.Second, Cleanup: 30 * time.Minute,
			NotifyOnExit: true, Security: SecurityFull, Ask: AskOff, Policy: c.Agent("main").Exec.Policy,
		},
		Limits:     AgentLimits{Running: 1024, RunningKey: "limits.runningPerAgent"},
		ApplyPatch: ApplyPatch{true, true}, deniedBy: map[string]string{},
	})
}

func TestEntryOverridesKeyByKey(t *testing.T) {
	user := userHome(t)
	c := mustParse(t, `{
		tools: {exec: {host: "Node", node: "a", backgroundMs: 50, timeoutSeconds: 9, passEnv: ["A"], pathPrepend: ["~/bin"]}},
		agents: {
			defaults: {workspace: "ws", sandbox: {mode: "all"}},
			entries: {Ops: {workspace: "~", sandbox: {scope: "shared"},
				tools: {exec: {node: "", timeoutSeconds: 0, passEnv: [], notifyOnExit: false, applyPatch: {workspaceOnly: false}}}}},
		}}`)
	main, ops := c.Agent("main"), c.Agent("ops")
	want := Exec{
		Host: HostNode, Node: "a", Yield: 50 * time.Millisecond, Timeout: 9 * time.Second, Cleanup: 30 * time.Minute, NotifyOnExit: true,
		PassEnv: []string{"A"}, PathPrepend: []string{filepath.Join(user, "bin")}, Security: SecurityFull, Ask: AskOff,
	}
	want.Policy = main.Exec.Policy
	equal(t, "main", main.Exec, want)
	want.Node, want.Timeout, want.PassEnv, want.NotifyOnExit = "", 0, []string{}, false
	equal(t, "ops", ops.Exec, want)
	equal(t, "workspaces", []string{main.Workspace, ops.Workspace}, []string{filepath.FromSlash("/home/ws"), user})
	equal(t, "sandbox", ops.SandboxMode, SandboxAll)
	equal(t, "patch", ops.ApplyPatch, ApplyPatch{Enabled: true})
}

func TestStricterOfModeAndLevels(t *testing.T) {
	for exec, want := range map[string]string{
		`mode: "auto"`:                         "allowlist on-miss",
		`mode: "deny", security: "full"`:       "deny off",
		`mode: "ask", ask: "always"`:           "allowlist always",
		`mode: "full", security: "allowlist"`:  "allowlist off",
		`mode: "ask", ask: "off"`:              "allowlist on-miss",
		`security: "allowlist", ask: "always"`: "allowlist always",
	} {
		e := mustParse(t, "{tools: {exec: {"+exec+"}}}").Agent("main").Exec
		equal(t, exec, string(e.Security)+" "+string(e.Ask), want)
	}
}

func TestGateway(t *testing.T) {
	for _, keys := range []string{
		`httpListen: "localhost:0"`, `httpListen: "[::1]:80"`, `grpcListen: ":1"`,
		`httpListen: ":80", httpBehindTlsProxy: true`, `httpListen: ":80", httpTls: {certFile: "c", keyFile: "k"}`,
	} {
		mustParse(t, "{gateway: {"+keys+"}}")
	}
	g := mustParse(t, `{gateway: {httpOrigins: ["HTTPS://App.example:443/", "http://localhost:8080"]}}`).Gateway
	equal(t, "origins", g.HTTPOrigins, []string{"https://app.example", "http://localhost:8080"})
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`{exec: {mode: "deny"}}`:                                                        `unknown key "exec": valid keys are gateway,`,
		`{tools: {exce: {}}}`:                                                           `unknown key "tools.exce": did you mean "exec"?`,
		`{tools: {bash: {}}}`:                                                           `unknown key "tools.bash"`,
		`{agents: {defaults: {tools: {}}}}`:                                             `unknown key "agents.defaults.tools"`,
		`{agents: {entries: {a: {exec: {}}}}}`:                                          `unknown key "agents.entries.a.exec"`,
		`{agents: {entries: {a: {}, A: {}}}}`:                                           `is the same agent as "agents.entries.A"`,
		`{agents: {entries: {a: {}}, list: [{id: "a"}]}}`:                               `is the same agent`,
		`{agents: {entries: {"*": {}}}}`:                                                `needs an agent id`,
		`{agents: {entries: {a: {id: "b"}}}}`:                                           `another agent`,
		`{agents: {list: [{}]}}`:                                                        `"agents.list[0].id" needs an agent id`,
		`{agents: {defaults: {workspace: "${HOME}/w"}}}`:                                `variables are not expanded`,
		`{agents: {defaults: {workspace: "C:\temp"}}}`:                                  `control character`,
		`{agents: {defaults: {workspace: "~bob/w"}}}`:                                   `must start with "~/"`,
		`{tools: {deny: ["proces"]}}`:                                                   `did you mean "process"?`,
		`{tools: {deny: ["group:runtim"]}}`:                                             `did you mean "group:runtime"?`,
		`{tools: {deny: ["exec, process"]}}`:                                            `one tool an item`,
		`{tools: {exec: {safeBins: "jq"}}}`:                                             `"tools.exec.safeBins" must be a list`,
		`{tools: {exec: {pathPrepend: [""]}}}`:                                          `one directory an item`,
		`{tools: {exec: {timeoutSeconds: -1}}}`:                                         `"tools.exec.timeoutSeconds" must be from 0 to`,
		`{tools: {exec: {timeoutSeconds: 1e12}}}`:                                       `must be from 0 to`,
		`{tools: {exec: {timeoutSec: 1, timeoutSeconds: 2}}}`:                           `older spelling`,
		`{limits: {requestBytes: 67108865}}`:                                            `must be from 1 to 67108864`,
		`{limits: {runOutputBytes: 65535}}`:                                             `must be from 65536`,
		`{gateway: {httpListen: ":8080"}}`:                                              `off loopback`,
		`{gateway: {httpListen: "localhost.example:8080"}}`:                             `off loopback`,
		`{gateway: {httpTls: {certFile: "c"}}}`:                                         `both certFile and keyFile`,
		`{gateway: {httpOrigins: ["https://app.example/page"]}}`:                        `must hold origins`,
		`{approver: {expirySeconds: 0}}`:                                                `"approver.expirySeconds" must be from 1`,
		`{limits: {shellNesting: 0}}`:                                                   `"limits.shellNesting" must be from 1`,
		`{tools: {exec: {safeBins: ["/bin/jq"]}}}`:                                      `"tools.exec.safeBins" must name one program`,
		`{skills: {load: {extraDir: []}}}`:                                              `did you mean "extraDirs"?`,
		`{tools: {exec: {safeBinProfiles: {f: {minPositional: 2, maxPositional: 1}}}}}`: `f.maxPositional" must be from 2`,
		`{approver: {grpcListen: "8080"}}`:                                              `must be a host and port`,
	} {
		if _, err := Parse("/home", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
}

// layered builds a config from the global tools section and agent a's.
func layered(t *testing.T, global, own string) *Agent {
	t.Helper()
	return mustParse(t, "{tools: {"+global+"}, agents: {entries: {a: {tools: {"+own+"}}}}}").Agent("a")
}

func TestAllows(t *testing.T) {
	for _, c := range []struct{ global, own, allowed, key string }{
		{`deny: ["write", "group:ui", "notes*"], allow: []`, ``, "exec process apply_patch nodes", ""},
		{`deny: ["Process"]`, `deny: []`, "exec apply_patch nodes", "tools.deny"},
		{`deny: ["browser"]`, `deny: ["BASH"]`, "process nodes", "agents.entries.a.tools.deny"},
		{`deny: ["group:runtime"]`, `allow: ["exec", "nodes"]`, "nodes", "tools.deny"},
		{`deny: ["group:fs", "group:openclaw"]`, ``, "exec process", "tools.deny"},
		{`deny: ["p*c*s", "no*odes"]`, ``, "exec apply_patch nodes", "tools.deny"},
		{`deny: ["*"]`, ``, "", "tools.deny"},
		{`allow: ["exec", "write"]`, ``, "exec apply_patch", "tools.allow"},
		{`allow: ["exec", "nodes"]`, `allow: ["exec", "process"]`, "exec", "tools.allow"},
		{`alsoAllow: ["nodes"]`, ``, "exec process apply_patch nodes", ""},
		{`profile: "minimal", alsoAllow: ["exec"]`, ``, "exec", "tools.profile"},
		{`profile: "minimal", alsoAllow: ["exec"]`, `alsoAllow: ["nodes"]`, "nodes", "tools.profile"},
		{`profile: "messaging"`, `profile: "coding"`, "exec process apply_patch", "agents.entries.a.tools.profile"},
		{`profile: "minimal"`, `profile: "full"`, "exec process apply_patch nodes", ""},
		{`exec: {applyPatch: {enabled: false}}`, ``, "exec process nodes", "tools.exec.applyPatch.enabled"},
		{`exec: {applyPatch: {allowModels: ["m"]}}`, ``, "exec process nodes", "tools.exec.applyPatch.allowModels"},
		{`byProvider: {p: {deny: ["process"]}}`, ``, "exec apply_patch nodes", "tools.byProvider.p.deny"},
	} {
		agent := layered(t, c.global, c.own)
		var allowed []string
		var firstKey string
		for _, tool := range ToolNames() {
			if ok, key := agent.Allows(tool); ok {
				allowed = append(allowed, tool)
			} else if firstKey == "" {
				firstKey = key
			}
		}
		equal(t, c.global+" / "+c.own, []string{strings.Join(allowed, " "), firstKey, agent.Restriction}, []string{c.allowed, c.key, ""})
	}
}

func TestRestriction(t *testing.T) {
	for _, c := range []struct{ global, own, want string }{
		{`exec: {mode: "ask", security: "deny", ask: "always", runAs: "nobody", strictInlineEval: true}`, ``, ""},
		{`exec: {$include: "x.json"}`, ``, `tools.exec.$include is "x.json"`},
		{`byProvider: {p: {profile: "minimal"}}`, ``, `tools.byProvider.p.profile is "minimal"`},
		{``, `toolsBySender: {"*": {deny: ["bash"]}}`, `agents.entries.a.tools.toolsBySender.*.deny is ["bash"]`},
		{`subagents: {tools: {allow: ["read"]}}`, ``, `tools.subagents.tools.allow is ["read"]`},
	} {
		equal(t, c.global+" / "+c.own, layered(t, c.global, c.own).Restriction, c.want)
	}
	for text, want := range map[string]string{
		`{$include: "x.json"}`:                                                 `$include is "x.json"`,
		`{gateway: {tools: {deny: ["exec"]}}}`:                                 `gateway.tools.deny is ["exec"]`,
		`{gateway: {roles: {definitions: {guest: {sandbox: "required"}}}}}`:    `gateway.roles.definitions.guest.sandbox is "required"`,
		`{channels: {irc: {groups: {g: {tools: {deny: ["group:runtime"]}}}}}}`: `channels.irc.groups.g.tools.deny is ["group:runtime"]`,
		`{channels: {irc: {toolsBySender: {bob: {allow: ["read"]}}}}}`:         `channels.irc.toolsBySender.bob.allow is ["read"]`,
		`{agents: {entries: {other: {tools: {exec: {mode: "deny"}}}}}}`:        "",

		`{agents: {defaults: {sandbox: {mode: "all"}}}, tools: {sandbox: {tools: {deny: ["exec"]}}}}`: `tools.sandbox.tools.deny is ["exec"]`,
	} {
		equal(t, text, mustParse(t, text).Agent("main").Restriction, want)
	}
}

func TestOpenClawFileLoads(t *testing.T) {
	user := userHome(t)
	data, err := os.ReadFile("testdata/openclaw.json")
	if err != nil {
		t.Fatal(err)
	}
	c := mustParse(t, string(data))
	main := c.Agent("main")
	equal(t, "restriction", main.Restriction, "")
	equal(t, "denied", main.deniedBy, map[string]string{"nodes": "tools.profile"})
	equal(t, "timeout", main.Exec.Timeout, 10*time.Minute)
	equal(t, "workspace", main.Workspace, filepath.Join(user, "projects", "café"))
	_, key := c.Agent("family").Allows("exec")
	equal(t, "family's exec", key, "agents.list[1].tools.profile")
}

func TestParseHost(t *testing.T) {
	if host, err := ParseHost("Gateway"); host != HostGateway || err != nil {
		t.Errorf("got %q, %v", host, err)
	}
	const want = `host must be one of auto, sandbox, gateway, node, found "build-1"`
	if _, err := ParseHost("build-1"); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
