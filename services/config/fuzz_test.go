package config

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// savedAgain requires a text to load the same after an editor on Windows has saved it.
func savedAgain[T any](t *testing.T, text string, parse func([]byte) (T, error)) (loaded T, ok bool) {
	loaded, err := parse([]byte(text))
	if err != nil && !utf8.ValidString(err.Error()) {
		t.Fatalf("the message is not UTF-8: %q", err)
	}
	if utf8.ValidString(text) && !strings.ContainsAny(text, "\r\ufeff\x00") {
		if _, again := parse([]byte("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))); (err == nil) != (again == nil) {
			t.Fatalf("as it is: %v; with a BOM and CRLF: %v", err, again)
		}
	}
	return loaded, err == nil
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"// c\n{tools: {deny: ['process'], exec: {mode: 'Ask', timeoutSeconds: 5, backgroundMs: 1, safeBins: ['jq'], pathPrepend: ['~/bin']}},\nlimits: {requestBytes: 9, shellNesting: 2}}",
		`{agents: {defaults: {sandbox: {mode: "all", backend: "docker", allowHosts: ["a.test"], limits: {memory: "1g", cpus: 1.5}}}, entries: {A: {tools: {exec: {host: "node"}}}}}}`,
		`{gateway: {grpcListen: "127.0.0.1:1", hostGraceSeconds: 3, httpOrigins: ["https://a.test"]}, approver: {publicUrl: "https://a.test/b", expirySeconds: 9}}`,
		`{approvals: {exec: {sessionFilter: ["^a"], targets: [{channel: "slack", to: "C1", approvers: ["U1"]}]}}, channels: {x: 1}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, ok := savedAgain(t, text, func(data []byte) (*Config, error) { return Parse("/state", data) })
		if !ok {
			return
		}
		if l := c.Limits; min(l.CommandBytes, l.InputBytes, l.RequestBytes, l.RunningPerHost, l.PendingPerAgent, l.ShellNesting) <= 0 ||
			min(l.OutputRetention, l.RecordRetention, l.AuditRetention, c.Gateway.HostGrace, c.Approver.Expiry) <= 0 {
			t.Fatalf("a limit is not above zero: %+v", c)
		}
		for _, agent := range append(slices.Collect(maps.Values(c.agents)), c.unlisted) {
			if exec := agent.Exec; min(exec.Timeout, exec.Yield, exec.Cleanup) < 0 || agent.Workspace == "" {
				t.Fatalf("got %+v", agent)
			}
		}
	})
}

// No rule that loads is one that can't be applied.
func FuzzParseApprovals(f *testing.F) {
	f.Add("{version: 1, defaults: {security: 'Allowlist', askFallback: 'deny'},\nagents: {'*': {presets: ['coding'], denylist: [{pattern: 'git', argPattern: '\\\\bpush'}]}}}")
	f.Add(`{"agents": {"Main": {"allowlist": ["~/bin/*", "=command:0", {"pattern": "/a", "args": [], "cwd": "/b", "expiresAt": 1}], "asklist": [{"pattern": "a", "approvers": 2}]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		approvals, ok := savedAgain(t, text, ParseApprovals)
		if !ok {
			return
		}
		for id, agent := range approvals.Agents {
			if _, keys := approvals.For(strings.ToUpper(id)); !slices.Contains(keys, id) {
				t.Fatalf("the lists of %q apply to nobody", id)
			}
			for _, rule := range slices.Concat(agent.Allowlist, agent.Asklist, agent.Denylist) {
				if _, problem := rule.Check(); problem != "" {
					t.Fatalf("%+v: %s", rule, problem)
				}
			}
		}
	})
}
