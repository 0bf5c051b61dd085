package config

import (
	"os"
	"path/filepath"
	"testing"
)

func loadText(t *testing.T, text string) (*Config, error) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, FileName), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Open(home).Load()
}

func TestAnAgentOnlyNarrowsElevated(t *testing.T) {
	const agents = `agents: {entries: {
		off: {tools: {elevated: {enabled: false}}},
		own: {tools: {elevated: {enabled: true, allowFrom: {chat: ["b", "c"]}}}}}}`
	c, err := loadText(t, `{tools: {elevated: {enabled: true, allowFrom: {Chat: ["a", "b"], open: ["*"]}}}, `+agents+`}`)
	if err != nil {
		t.Fatal(err)
	}
	main, own := c.Agent("main").Elevated, c.Agent("own").Elevated
	equal(t, "enabled", []bool{main.Enabled, own.Enabled, c.Agent("off").Elevated.Enabled}, []bool{true, true, false})
	equal(t, "main", []bool{main.Admits("CHAT", "a"), main.Admits("open", "z"), main.Admits("chat", ""), main.Admits("other", "a")}, []bool{true, true, false, false})
	equal(t, "own", []bool{own.Admits("chat", "a"), own.Admits("chat", "b"), own.Admits("chat", "c")}, []bool{false, true, false})
	if c, err = loadText(t, `{`+agents+`}`); err != nil || c.Agent("own").Elevated.Enabled {
		t.Errorf("an agent turned it on by itself, or: %v", err)
	}
}

func TestBinds(t *testing.T) {
	c, err := loadText(t, `{agents: {defaults: {sandbox: {binds: ["/a", "/a:ro", "/a:rw", "/a:/b", "/a:/b:rw"]}}}}`)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "binds", c.Agent("main").Sandbox.Binds, []Bind{{"/a", "/a", false}, {"/a", "/a", false}, {"/a", "/a", true}, {"/a", "/b", false}, {"/a", "/b", true}})
	for _, bad := range []string{"", "/a:b", "/a:/b:RO", "/a:rw:ro"} {
		if _, err := loadText(t, `{agents: {defaults: {sandbox: {binds: ["`+bad+`"]}}}}`); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
