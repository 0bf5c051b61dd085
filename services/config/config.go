// Package config reads reins.json and exec-approvals.json into checked values with the defaults
// filled in, and keeps them current. It says what the files ask for; enforcing that is up to the
// gateway and the hosts. What it returns is shared between goroutines and must not be changed.
package config

import (
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/services/strictjson"
)

// The files' names, in a home.
const (
	FileName          = "reins.json"
	ApprovalsFileName = "exec-approvals.json"
)

// Config is one version of reins.json.
type Config struct {
	Gateway  Gateway
	Approver Approver
	Chat     Chat
	Node     Node
	Limits   Limits
	// Workloads is for a gateway in Kubernetes.
	Workloads Workloads

	agents   map[string]*Agent // by lower-case id
	unlisted *Agent
	// global and entries are the layers as written, for KeyOf.
	global  layer
	entries map[string]layer
}

// Approver is the approver's section.
type Approver struct {
	GRPCListen string        // host:port, or "" to choose
	Expiry     time.Duration // how long a request waits for a person
	Console    Console
	People     []Person
}

// Limits bounds what agents can use up.
type Limits struct {
	CommandBytes, InputBytes, RequestBytes int
	RunningPerHost                         int
	PendingPerAgent, ShellNesting          int
	RunOutputBytes, HostOutputBytes        int64
	OutputRetention, RecordRetention       time.Duration
	AuditRetention                         time.Duration
}

// Open returns the reins.json in home. It is read by each Load.
func Open(home string) *File[*Config] {
	if abs, err := filepath.Abs(home); err == nil {
		home = abs
	}
	defaults := (&resolver{home: home}).config(&document{})
	return NewFile(filepath.Join(home, FileName), defaults, func(data []byte) (*Config, error) {
		return Parse(home, data)
	})
}

// Agent returns the settings of an agent, whether or not it has an entry.
func (c *Config) Agent(id string) *Agent {
	if agent, ok := c.agents[strings.ToLower(id)]; ok {
		return agent
	}
	return c.unlisted
}

// Parse reads and checks the text of the reins.json in home.
func Parse(home string, data []byte) (*Config, error) {
	var doc document
	if err := strictjson.DecodeFile(data, &doc); err != nil {
		return nil, err
	}
	r := resolver{home: home}
	c := r.config(&doc)
	if r.err != nil {
		return nil, r.err
	}
	return c, nil
}

func (r *resolver) config(doc *document) *Config {
	c := &Config{
		Gateway: r.gateway(&doc.Gateway),
		Approver: Approver{
			Console:    r.console(&doc.Approver.consoleSection),
			People:     r.people(doc.Approver.People),
			GRPCListen: r.address("approver.grpcListen", doc.Approver.GRPCListen),
			Expiry:     r.duration("approver.expirySeconds", doc.Approver.ExpirySeconds, 30*time.Minute, 1, time.Second),
		},
		Chat:   r.chat(&doc.Approvals),
		Node:   doc.Node,
		Limits: r.limits(&doc.Limits),
		agents: map[string]*Agent{},
	}
	c.Workloads = r.workloads(doc.Workloads)
	global := layer{
		placementKey: "agents.defaults", placement: &doc.Agents.Defaults.placement,
		toolsKey: "tools", tools: &doc.Tools,
		limitsKey: "limits", limits: doc.Limits.agentLimitsSection,
	}
	shared, host := r.sharedConditions(doc), r.hostPolicy(doc, c.Limits)
	c.unlisted = r.agent(shared, host, global)
	c.global, c.entries = global, r.entries(&doc.Agents)
	for id, own := range c.entries {
		c.agents[id] = r.agent(shared, host, global, own)
	}
	if doc.Gateway.Nodes.deniesRuns() {
		for _, agent := range append(slices.Collect(maps.Values(c.agents)), c.unlisted) {
			agent.Exec.Nodes = []string{}
		}
	}
	return c
}

func (r *resolver) limits(s *limitsSection) Limits {
	const (
		day       = 24 * time.Hour
		minOutput = 64 << 10
		maxOutput = 1 << 50
	)
	return Limits{
		CommandBytes:    int(r.number("limits.commandBytes", s.CommandBytes, 1<<20, 1, math.MaxInt32)),
		InputBytes:      int(r.number("limits.inputBytes", s.InputBytes, 8<<20, 1, math.MaxInt32)),
		RequestBytes:    int(r.number("limits.requestBytes", s.RequestBytes, 16<<20, 1, 64<<20)),
		RunningPerHost:  int(r.number("limits.runningPerHost", s.RunningPerHost, 4096, 1, math.MaxInt32)),
		PendingPerAgent: int(r.number("limits.pendingPerAgent", s.PendingPerAgent, 256, 1, math.MaxInt32)),
		ShellNesting:    int(r.number("limits.shellNesting", s.ShellNesting, 64, 1, 1024)),
		RunOutputBytes:  r.number("limits.runOutputBytes", s.RunOutputBytes, 256<<20, minOutput, maxOutput),
		HostOutputBytes: r.number("limits.hostOutputBytes", s.HostOutputBytes, 4<<30, minOutput, maxOutput),
		OutputRetention: r.duration("limits.outputRetentionSeconds", s.OutputRetentionSeconds, day, 1, time.Second),
		RecordRetention: r.duration("limits.recordRetentionSeconds", s.RecordRetentionSeconds, 30*day, 1, time.Second),
		AuditRetention:  r.duration("limits.auditRetentionSeconds", s.AuditRetentionSeconds, 365*day, 1, time.Second),
	}
}
