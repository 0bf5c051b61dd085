package config

import (
	"testing"
)

func TestAnAgentOnlyNarrowsElevated(t *testing.T) {
	const agents = `agents: {entries: {
		off: {tools: {elevated: {enabled: false}}},
		own: {tools: {elevated: {enabled: true, allowFrom: {chat: ["b", "c"]}}}}}}`
	c, err := Parse("/home", []byte(`{tools: {elevated: {enabled: true, allowFrom: {Chat: ["a", "b"], open: ["*"]}}}, `+agents+`}`))
	if err != nil {
		t.Fatal(err)
	}
	main, own := c.Agent("main").Elevated, c.Agent("own").Elevated
	equal(t, "enabled", []bool{main.Enabled, own.Enabled, c.Agent("off").Elevated.Enabled}, []bool{true, true, false})
	equal(t, "main", []bool{main.Admits("CHAT", "a"), main.Admits("open", "z"), main.Admits("chat", ""), main.Admits("other", "a")}, []bool{true, true, false, false})
	equal(t, "own", []bool{own.Admits("chat", "a"), own.Admits("chat", "b"), own.Admits("chat", "c")}, []bool{false, true, false})
	if c, err = Parse("/home", []byte(`{`+agents+`}`)); err != nil || c.Agent("own").Elevated.Enabled {
		t.Errorf("an agent turned it on by itself, or: %v", err)
	}
}

func TestBinds(t *testing.T) {
	c, err := Parse("/home", []byte(`{agents: {defaults: {sandbox: {binds: ["/a", "/a:ro", "/a:rw", "/a:/b", "/a:/b:rw"]}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "binds", c.Agent("main").Sandbox.Binds, []Bind{{"/a", "/a", false}, {"/a", "/a", false}, {"/a", "/a", true}, {"/a", "/b", false}, {"/a", "/b", true}})
	for _, bad := range []string{"", "/a:b", "/a:/b:RO", "/a:rw:ro"} {
		if _, err := Parse("/home", []byte(`{agents: {defaults: {sandbox: {binds: ["`+bad+`"]}}}}`)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
