//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestRestrictionsStopCommands(t *testing.T) {
	w := newWorld(t)
	w.Up()
	for config, word := range map[string]string{
		`{tools: {deny: ["exec"]}}`:                                        "tools.deny",
		`{tools: {exec: {mode: "deny"}}}`:                                  "deny",
		`{tools: {exec: {host: "node"}}}`:                                  "node",
		`{tools: {exec: {worker: "laptop"}}}`:                              "node",
		`{agents: {defaults: {sandbox: {mode: "all", backend: "ssh"}}}}`:   "sandbox",
		`{agents: {entries: {Main: {tools: {exec: {security: "deny"}}}}}}`: "deny",
	} {
		w.Config(config)
		reply := w.Exec("touch marker")
		reply.Check(reply.Code >= 403 && strings.Contains(reply.Message, word), "a refusal for "+config)
	}
	w.Config(`{}`)
	w.Rules(`{"version":1,"defaults":{"security":"deny"}}`)
	w.Exec("touch marker").Refused(403, "exec-approvals.json")
	if exit := w.Try(nil, "exec", "--", "touch marker"); exit.Code != 126 {
		t.Errorf("a denied reins exec: %+v", exit)
	}
	w.Absent("marker")
}

func TestBrokenConfig(t *testing.T) {
	w := newWorld(t)
	const typo = `{tools: {exec: {timeoutSecnds: 5}}}`
	w.Config(typo)
	if exit := w.Try(nil, "exec", "--", "touch marker"); exit.Code != 125 || !strings.Contains(exit.Stderr, "reins.json") || !strings.Contains(exit.Stderr, `"timeoutSeconds"`) {
		t.Errorf("at start: %+v", exit)
	}
	w.Config("\uFEFF{ // saved on Windows\r\n tools: {deny: ['exec',],},\r\n}")
	w.Exec("touch marker").Refused(403, "tools.deny")
	w.Config(typo)
	w.Exec("touch marker").Refused(403, "tools.deny")
	w.Rules(`{"version":1,"defaults":{"securty":"deny"}}`)
	if problems := strings.Join(w.State().Problems, "\n"); !strings.Contains(problems, "timeoutSecnds") || !strings.Contains(problems, "securty") {
		t.Errorf("status says %q", problems)
	}
	w.Config(`{}`)
	w.Exec("touch marker").Refused(403, "securty")
	w.Absent("marker")
}

func TestWithoutTheProcessTool(t *testing.T) {
	w := newWorld(t)
	w.Config(`{tools: {deny: ["process"], exec: {backgroundMs: 10}}}`)
	reply := w.Exec("cat; sleep .3; echo done", args{"background": true}).Exited(0, "done\n").Warned("background")
	reply.Check(reply.SessionID == "", "no session")
	w.Call("process", args{"action": "list"}).Refused(403, "tools.deny")
}
