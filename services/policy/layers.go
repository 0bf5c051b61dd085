package policy

import (
	"slices"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

const (
	fileLayer    = config.ApprovalsFileName
	configLayer  = "reins.json"
	channelLayer = "the call"
)

// setting is a value in force, with the layer that it came from.
type setting[T enum] struct {
	value T
	layer string
}

type enum interface {
	~string
	Values() []string // loosest first
}

// tighten keeps the stricter value. One that this version doesn't know counts as the strictest.
func (s *setting[T]) tighten(value T, layer string) {
	if value == "" {
		return
	}
	values := value.Values()
	rank := slices.Index(values, string(value))
	if rank < 0 {
		rank = len(values) - 1
	}
	if s.layer == "" && values[rank] == string(s.value) || rank > slices.Index(values, string(s.value)) {
		s.value, s.layer = T(values[rank]), layer
	}
}

// Layers is everything that binds one agent on one host at one moment.
type Layers struct {
	security setting[config.Security]
	ask      setting[config.Ask]
	// deniesMisses holds even if a conversation or a call has turned asking on since.
	deniesMisses bool
	// auto is whether some layer is in mode auto, and asksPerson the first that asks without being so.
	auto       bool
	asksPerson string
	fallback   config.Security
	skills     bool
	policy     *pb.Policy
	agents     []*agentRules // the file's entries that apply
	now        time.Time
}

// Merge applies the strictest of the gateway's layers and the host's file. Either may be nil.
// The file must not be changed afterwards, since its compiled rules are kept.
func Merge(policy *pb.Policy, file *config.Approvals, agentID string, now time.Time) *Layers {
	l := &Layers{policy: policy, now: now}
	l.security.value, l.ask.value = config.SecurityFull, config.AskOff
	// What is denied at the end of a stage stays denied.
	add := func(stage func(*pb.Policy_Level) bool) {
		for _, level := range policy.GetLevels() {
			if stage(level) {
				l.security.tighten(config.Security(level.Security), level.Layer)
				l.addAsk(config.Ask(level.Ask), level.Layer, level.Reviewer)
				l.deniesMisses = l.deniesMisses || level.DeniesMisses || level.OnlyTightens && l.strict()
			}
		}
	}
	if add(func(level *pb.Policy_Level) bool { return !level.OnlyTightens && !level.FromGateway }); file != nil {
		l.addFile(file, agentID)
	}
	l.deniesMisses = l.deniesMisses || l.strict()
	add(func(level *pb.Policy_Level) bool { return !level.OnlyTightens && level.FromGateway })
	l.deniesMisses = l.deniesMisses || l.strict()
	add((*pb.Policy_Level).GetOnlyTightens)
	if l.ask.value != config.AskOff {
		l.addAsk(config.Ask(policy.GetChannelAsk()), channelLayer, false)
	}
	return l
}

func (l *Layers) addAsk(ask config.Ask, layer string, reviewer bool) {
	l.ask.tighten(ask, layer)
	l.auto = l.auto || reviewer
	if l.asksPerson == "" && ask != "" && ask != config.AskOff && (!reviewer || ask != config.AskOnMiss) {
		l.asksPerson = "ask is " + string(ask) + " in " + layer
	}
}

// DeniesMisses reports whether what no rule admits is denied, whichever layer would ask.
func (l *Layers) DeniesMisses() bool { return l.deniesMisses }

func (l *Layers) strict() bool {
	return l.security.value == config.SecurityAllowlist && l.ask.value == config.AskOff
}

func (l *Layers) addFile(file *config.Approvals, agentID string) {
	levels, keys := file.For(agentID)
	for _, key := range keys {
		l.agents = append(l.agents, compiled(file)[key])
	}
	l.security.tighten(levels.Security, fileLayer)
	l.addAsk(levels.Ask, fileLayer, false)
	l.fallback = levels.AskFallback
	l.skills = levels.AutoAllowSkills != nil && *levels.AutoAllowSkills
}

// Open reports whether every command runs, so that none needs a plan.
func (l *Layers) Open() bool {
	return l.security.value == config.SecurityFull && l.ask.value != config.AskAlways &&
		l.first(denylist) == nil && l.first(asklist) == nil
}

// mostApprovers returns the most that any ask rule in force needs.
func (l *Layers) mostApprovers() (most int) {
	for _, agent := range l.agents {
		for _, r := range agent.lists[asklist].all {
			if !r.Expired(l.now) {
				most = max(most, r.Approvers)
			}
		}
	}
	return most
}

// first returns a rule of that list that is in force, or nil.
func (l *Layers) first(list listName) *rule {
	for _, agent := range l.agents {
		for _, r := range agent.lists[list].all {
			if !r.Expired(l.now) {
				return r
			}
		}
	}
	return nil
}
