// Package commands is exec and process as typed calls, behind every door. It
// checks and routes a request, hands it to the registry, and waits as the
// caller asked. It never starts a process, and knows nothing about JSON.
package commands

import (
	"cmp"
	"context"
	"sync"

	"github.com/reins/reins/gateway/audit"
	"github.com/reins/reins/gateway/conversations"
	"github.com/reins/reins/gateway/grants"
	"github.com/reins/reins/gateway/hosts"
	"github.com/reins/reins/gateway/monitor"
	"github.com/reins/reins/gateway/registry"
	"github.com/reins/reins/gateway/replicas"
	"github.com/reins/reins/gateway/sandboxes"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

// The tools, as tools.deny names them.
const (
	ExecTool    = "exec"
	ProcessTool = "process"
	PatchTool   = "apply_patch"
)

// maxName bounds keys, ids and labels, which are stored with each run.
const maxName = 512

// Service implements ExecService and ProcessService. Each call's context names its caller.
type Service struct {
	Settings  *config.File[*config.Config]
	Registry  *registry.Registry
	Hosts     *hosts.Server
	Sandboxes *sandboxes.Manager
	Grants    *grants.Grants
	// Approvals is the text of the file of the gateway's host.
	Approvals     *config.File[[]byte]
	Conversations *conversations.Settings
	Audit         *audit.Log
	Monitor       *monitor.Monitor
	// Replicas is nil for a gateway that has none.
	Replicas *replicas.Router
	// HashKey keys the hashes of requests, from which env values and input can't be guessed without it.
	HashKey []byte

	// receipts has a channel to close for each receipt that a stream waits for.
	receipts sync.Map
}

// call is who asks, and under which settings.
type call struct {
	identity.Caller
	settings *config.Config
	agent    *config.Agent
}

func (s *Service) newCall(ctx context.Context) (call, error) {
	return s.callOf(identity.CallerFrom(ctx))
}

func (s *Service) callOf(caller identity.Caller) (call, error) {
	settings, err := s.Settings.Load()
	if err != nil {
		return call{}, rpc.Denied("nothing runs until this is fixed: %v", err)
	}
	return call{caller, settings, settings.Agent(caller.AgentID)}, nil
}

func (c call) mayUse(tool string) error {
	if ok, by := c.agent.Allows(tool); !ok {
		return rpc.Denied("the %s tool is denied to agent %q by %s", tool, c.AgentID, by)
	}
	return nil
}

// conversation returns the session key of a call that named the given one.
func (c call) conversation(named string) (string, error) {
	if c.SessionKey != "" && named != "" && named != c.SessionKey {
		return "", rpc.Denied("this token is bound to the conversation %q", c.SessionKey)
	}
	key := cmp.Or(named, c.SessionKey, identity.DefaultName)
	return key, checkName("sessionKey", key)
}

func (c call) owns(record *pb.RunRecord) bool {
	return record.AgentId == c.AgentID && (c.SessionKey == "" || record.SessionKey == c.SessionKey) && c.mayReach(record)
}
