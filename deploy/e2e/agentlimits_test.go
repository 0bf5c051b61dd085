//go:build unix

package e2e

import (
	"strconv"
	"strings"
	"testing"
)

func TestEachAgentHasItsOwnLimits(t *testing.T) {
	w := newWorld(t)
	w.Config(`{agents: {entries: {slow: {limits: {commandsPerMinute: 1, commandBurst: 2}}, single: {limits: {runningPerAgent: 1}}}}}`)
	slow, single := w.Token("slow"), w.Token("single")
	call := func(key string) args {
		return args{"tool": "exec", "args": args{"command": "true"}, "idempotencyKey": key}
	}
	first := w.Send(slow, call("a")).OK()
	w.Send(slow, call("a")).OK()
	w.Send(slow, call("a")).OK()
	w.Send(slow, call("b")).OK()
	// On a slow machine, a minute may have passed.
	refused := w.Send(slow, call(""))
	if refused.Code != 429 {
		refused = w.Send(slow, call(""))
	}
	wait := refused.Header.Get("Retry-After")
	refused.Refused(429, "agents.entries.slow.limits.commandsPerMinute", "try again in "+wait+" s")
	if seconds, _ := strconv.Atoi(wait); seconds < 1 || seconds > 60 {
		t.Errorf("Retry-After is %q", wait)
	}
	again := w.Send(slow, call("a"))
	again.Check(again.RunID == first.RunID, "the first run")

	w.Send(single, args{"tool": "exec", "args": args{"command": "sleep 600", "background": true}}).Running()
	w.Send(single, call("")).Refused(429, "agents.entries.single.limits.runningPerAgent")
	w.Exec("true").Exited(0, "")

	w.Config(`{limits: {commandsPerMinute: 1}, agents: {entries: {slow: {limits: {commandsPerMinute: 0}}}}}`)
	for range 3 {
		w.Send(slow, call("")).Exited(0, "")
	}
	w.Await("the global limit", func() bool { return strings.Contains(w.Exec("true").Message, "(limits.commandsPerMinute)") })

	for settings, key := range map[string]string{
		`{limits: {commandBurst: 5}}`:                                 "limits.commandBurst",
		`{agents: {entries: {a: {limits: {commandsPerMinute: -1}}}}}`: "agents.entries.a.limits.commandsPerMinute",
		`{agents: {entries: {a: {limits: {runningPerHost: 1}}}}}`:     "runningPerHost",
	} {
		w.Config(settings)
		w.Send(slow, call("")).Warned(key)
	}
}
