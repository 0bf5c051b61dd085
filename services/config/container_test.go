package config

import (
	"strings"
	"testing"
)

func TestDockerKeysAreLaidOverEachOther(t *testing.T) {
	c, err := Parse("/home", []byte(`{agents: {
		defaults: {sandbox: {backend: "docker", limits: {memory: "1g", cpus: 0.5}, docker: {network: "host", env: {A: "1", B: "1"}, binds: ["/a:/a:rw"], ulimits: {nproc: 9}}}},
		entries: {own: {sandbox: {docker: {network: "none", memory: "512M", memorySwap: "1g", pidsLimit: 99, env: {B: "2"}, binds: ["/b:/b"], ulimits: {core: "0:1", nofile: {hard: 5}}}}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	own := c.Agent("own").Sandbox
	equal(t, "refusal", own.Unsupported, "")
	equal(t, "limits", own.Limits, SandboxLimits{MemoryBytes: 512 << 20, SwapBytes: 512 << 20, Processes: 99, CPUs: 0.5})
	equal(t, "env", own.Env, []string{"A=1", "B=2"})
	equal(t, "binds", own.Binds, []Bind{{"/a", "/a", true}, {"/b", "/b", false}})
	equal(t, "ulimits", own.Container.Ulimits, []string{"core=0:1", "nofile=5:5", "nproc=9"})
}

func TestDockerKeysAreRefusedByName(t *testing.T) {
	parse := func(box string) (*Config, error) {
		return Parse("/home", []byte(`{agents: {defaults: {sandbox: {`+box+`}}}}`))
	}
	name := func(pair string) string { return "docker." + strings.Split(pair, ":")[0] }
	for _, pair := range []string{
		`image: "--privileged"`, `user: "a b"`, `memory: "lots"`, `memory: 1000`, `memory: -1`, `memory: true`, `memorySwap: "1g"`, `pidsLimit: -1`, `cpus: 0.001`, `dns: ["name"]`,
		`tmpfs: ["tmp"]`, `ulimits: {nofile: "x"}`, `ulimits: {nofile: {sotf: 1}}`, `setupCommand: 1`, `env: {"A=B": "c"}`, `extraHosts: ["name"]`, `privileged: true`,
	} {
		if _, err := parse("docker: {" + pair + "}"); err == nil || !strings.Contains(err.Error(), name(pair)) {
			t.Errorf("%s: %v", pair, err)
		}
	}
	// These load, since a file may have them with sandboxes off.
	for box, pairs := range map[string][]string{
		`backend: "docker"`: {
			`network: "HOST"`, `network: "container:a"`, `network: "ns:/a"`, `seccompProfile: "unconfined"`, `apparmorProfile: "unconfined"`, `gpus: "all"`, `workdir: "/app"`,
			`env: {A: "${B}"}`, `dangerouslyAllowContainerNamespaceJoin: true`,
		},
		`backend: "docker", allowHosts: ["a.example"]`: {`network: "bridge"`},
		`backend: "bwrap"`: {`image: "a"`, `network: "bridge"`, `readOnlyRoot: false`, `ulimits: {core: 0}`, `user: "a"`},
	} {
		for _, pair := range pairs {
			if c, err := parse(box + ", docker: {" + pair + "}"); err != nil || !strings.Contains(c.Agent("main").Sandbox.Unsupported, name(pair)) {
				t.Errorf("%s, %s: not refused by name, or: %v", box, pair, err)
			}
		}
	}
}
