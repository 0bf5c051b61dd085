package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins/services/environ"
)

func parseChat(exec string) (Chat, error) {
	c, err := Parse("/home", []byte(`{approvals: {plugin: {enabled: true}, exec: {`+exec+`}}}`))
	if err != nil {
		return Chat{}, err
	}
	return c.Chat, nil
}

func TestChatInOpenClawsFormLoadsAndIsNamed(t *testing.T) {
	const targets = `targets: [{channel: "slack", to: "U12345678", accountId: "work"}, {channel: "whatsapp", to: "+1555", threadId: 7},
		{channel: "Telegram", to: "-100", threadId: 7, token: {file: "t"}, approvers: ["1", {id: "2", name: "ann"}]}]`
	chat, err := parseChat(`enabled: true, mode: "both", agentFilter: ["Main"], sessionFilter: ["discord", "^ops-\\d+$", "(?<=a)b"], ` + targets)
	if err != nil || len(chat.Targets) != 1 || chat.Targets[0].Place() != "telegram  -100 7" || chat.Targets[0].Approvers[0].ID != "1" {
		t.Fatalf("%+v, %v", chat, err)
	}
	for _, want := range []string{`mode "both"`, "RE2", "targets[0] is not used: it needs a token", `not to "whatsapp"`} {
		if !strings.Contains(strings.Join(chat.Unused, "\n"), want) {
			t.Errorf("no %q in %q", want, chat.Unused)
		}
	}
	if !chat.Covers("main", "agent:discord:1") || !chat.Covers("main", "ops-12") || chat.Covers("main", "ops-x") || chat.Covers("other", "discord") {
		t.Error("the filters don't hold")
	}
	for setting, notes := range map[string]int{`enabled: false, `: 0, `mode: "session", `: 1} {
		if chat, err := parseChat(setting + targets); err != nil || len(chat.Targets) != 0 || len(chat.Unused) != notes {
			t.Errorf("%s%+v, %v", setting, chat, err)
		}
	}
}

func TestBadChatTargetsAreRefused(t *testing.T) {
	const token, people = `token: {file: "t"}, `, `approvers: ["1"], `
	const telegram = `channel: "telegram", to: "1", `
	for target, want := range map[string]string{
		telegram + people + `token: "1:SECRET"`:        "does not belong",
		telegram + people + `token: {env: "1:SECRET"}`: "REINS_",
		telegram + people:                                                                  "needs a token",
		telegram + token:                                                                   "at least one",
		telegram + token + `approvers: ["@ann"]`:                                           "not names",
		telegram + token + `approvers: ["1", "1"]`:                                         "twice",
		telegram + token + `aprovers: ["1"]`:                                               "approvers",
		telegram + token + people + `apiUrl: "http://example.com"`:                         "https",
		telegram + token + people + `}, {` + telegram + token + people:                     "same place",
		token + people + `channel: "irc", to: "1"`:                                         "must be slack",
		token + people + `channel: "discord", to: "#ops"`:                                  "not its name",
		token + people + `channel: "discord", to: "1", threadId: "ops"`:                    "thread",
		token + people + `channel: "slack", to: "C1"`:                                      "appToken",
		token + people + `channel: "webhook", to: "http://example.com/hook?secret=SECRET"`: "https",
	} {
		if _, err := parseChat(`targets: [{` + target + `}]`); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "1:SECRET") || strings.Contains(err.Error(), "=SECRET") {
			t.Errorf("%s: want %q, got %v", target, want, err)
		}
	}
}

func TestSecretsAreReadAsPeopleSaveThem(t *testing.T) {
	secret := Secret{File: filepath.Join(t.TempDir(), "token")}
	for content, want := range map[string]string{"\ufeffabc\r\n": "abc", "\n": "", "abc\ndef": "", "\xff\xfea\x00": ""} {
		if err := os.WriteFile(secret.File, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := secret.Read(); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: %q, %v", content, got, err)
		}
	}
	if kept := environ.Inherited([]string{"REINS_TOKEN=abc", "REINS_A1_SECRET=abc", "REINS_B_KEY=abc"}, []string{"*"}); len(kept) > 0 {
		t.Errorf("a command inherits %q", kept)
	}
}
