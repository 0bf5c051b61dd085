package config

import (
	"strings"
	"testing"
)

func TestAnAgentsPodKeysReplaceTheDefaults(t *testing.T) {
	c, err := Parse("/home", []byte(`{agents: {
		defaults: {sandbox: {backend: "kubernetes", kubernetes: {image: "a", imagePullPolicy: "Never", warmPods: 2, secrets: [{name: "all"}], tolerations: [{key: "k", operator: "Exists"}]}}},
		entries: {own: {sandbox: {kubernetes: {image: "b", warmPods: 0, secrets: [{name: "git", mountPath: "/etc/git"}]}}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	own := c.Agent("own").Sandbox
	equal(t, "refusal", own.Unsupported, "")
	equal(t, "pod", own.Pod, Pod{Image: "b", PullPolicy: "Never", WarmPods: new(0), Secrets: []PodSecret{{"git", "/etc/git"}}, Tolerations: []Toleration{{Key: "k", Operator: "Exists"}}})
}

func TestPodKeysAreRefusedByName(t *testing.T) {
	for keys, name := range map[string]string{
		`kubernetes: {image: "a b"}`: "kubernetes.image", `kubernetes: {warmPods: -1}`: "kubernetes.warmPods", `kubernetes: {secrets: [{name: "A"}]}`: "kubernetes.secrets",
		`kubernetes: {secrets: [{name: "a", mountPath: "/run/reins/x"}]}`: "kubernetes.secrets", `kubernetes: {privileged: true}`: "kubernetes.privileged",
		`binds: ["/a"]`: "sandbox.binds", `workspaceAccess: "rw"`: "workspaceClaim", `limits: {processes: 99}`: "limits.processes", `docker: {image: "a"}`: "docker.image",
	} {
		var said string
		if c, err := Parse("/home", []byte(`{agents: {defaults: {sandbox: {backend: "kubernetes", `+keys+`}}}}`)); err != nil {
			said = err.Error()
		} else {
			said = c.Agent("main").Sandbox.Unsupported
		}
		if !strings.Contains(said, name) {
			t.Errorf("%s: %q", keys, said)
		}
	}
}
