package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAReviewersKeyStaysWithItsEndpoint(t *testing.T) {
	c, err := Parse("/home", []byte(`{tools: {exec: {reviewer: {endpoint: "https://api.anthropic.com/", model: "a", apiKey: {env: "REINS_A_KEY"}}}}, agents: {entries: {
		same: {tools: {exec: {reviewer: {model: "b", timeoutMs: 5}}}},
		other: {tools: {exec: {reviewer: {endpoint: "http://localhost:11434/v1"}}}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "same", c.Agent("same").Exec.Reviewer, Reviewer{Endpoint: "https://api.anthropic.com", API: Anthropic, Model: "b", Key: Secret{Env: "REINS_A_KEY"}, Timeout: 5 * time.Millisecond})
	equal(t, "other", c.Agent("other").Exec.Reviewer, Reviewer{Endpoint: "http://localhost:11434/v1", Model: "a", Timeout: 30 * time.Second})
}

func TestBadDeciders(t *testing.T) {
	for want, keys := range map[string]string{
		"use https":      `endpoint: "http://example.com", model: "a"`,
		"no password":    `endpoint: "https://u:hunter2@example.com", model: "a"`,
		"name the model": `endpoint: "https://example.com"`,
		"can inherit":    `apiKey: {env: "sk-key-hunter2"}`,
		"not belong":     `apiKey: "sk-key-hunter2"`,
		"must be {file":  `apiKey: {env: "REINS_A_KEY", file: "key"}`,
	} {
		if _, err := Parse("/home", []byte(`{tools: {exec: {reviewer: {`+keys+`}}}}`)); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", keys, err)
		}
	}
	if _, err := ParseApprovals([]byte(`{agents: {main: {allowlist: [{pattern: "git", approvers: 2}]}}}`)); !strings.Contains(fmt.Sprint(err), "only in the asklist") {
		t.Errorf("approvers in the allowlist: %v", err)
	}
}
