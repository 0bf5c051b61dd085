package config

import "math"

// AgentLimits bounds the commands of one agent.
type AgentLimits struct {
	Running int
	// PerMinute is 0 for no limit. Burst is how many may start at once.
	PerMinute, Burst int
	// These are the keys that a refusal names.
	RunningKey, PerMinuteKey string
}

// agentLimitsSection is the part of `limits` that an agent's entry can override.
type agentLimitsSection struct {
	RunningPerAgent   *int64 `json:"runningPerAgent"`
	CommandsPerMinute *int64 `json:"commandsPerMinute"`
	CommandBurst      *int64 `json:"commandBurst"`
}

// agentLimits resolves layers. A rate brings its own burst: a minute's worth, unless that layer says otherwise.
func (r *resolver) agentLimits(layers []layer) AgentLimits {
	limits := AgentLimits{Running: 1024, RunningKey: "limits.runningPerAgent"}
	for _, l := range layers {
		if given := l.limits.RunningPerAgent; given != nil {
			limits.RunningKey = l.limitsKey + ".runningPerAgent"
			limits.Running = int(r.number(limits.RunningKey, given, 0, 1, math.MaxInt32))
		}
		if given := l.limits.CommandsPerMinute; given != nil {
			limits.PerMinuteKey = l.limitsKey + ".commandsPerMinute"
			limits.PerMinute = int(r.number(limits.PerMinuteKey, given, 0, 0, math.MaxInt32))
			limits.Burst = limits.PerMinute
		}
		limits.Burst = int(r.number(l.limitsKey+".commandBurst", l.limits.CommandBurst, int64(limits.Burst), 1, math.MaxInt32))
		if l.limits.CommandBurst != nil && limits.PerMinuteKey == "" {
			r.fail(l.limitsKey+".commandBurst", "limits nothing without commandsPerMinute: set that too")
		}
	}
	return limits
}
