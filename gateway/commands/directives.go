package commands

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/reins/reins/gateway/audit"
	"github.com/reins/reins/gateway/conversations"
	"github.com/reins/reins/gateway/routing"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

// SetExec applies the arguments of /exec to a conversation, and describes the result.
func (s *Service) SetExec(ctx context.Context, sessionKey, requestID string, words []string) (string, error) {
	c, err := s.newCall(ctx)
	if err = cmp.Or(err, checkName("the conversation", sessionKey), checkName("requestId", requestID)); err != nil {
		return "", err
	}
	key := conversations.Key{AgentID: c.AgentID, SessionKey: sessionKey}
	if len(words) > 0 {
		err := s.Conversations.Change(key, func(set *pb.Conversation) error {
			for _, word := range words {
				if err := applyWord(set, word, requestID); err != nil {
					return err
				}
			}
			route, err := routing.Decide(c.agent, routing.Request{SessionKey: sessionKey, Conversation: set})
			if err == nil && route.Worker && set.Worker != "" {
				_, err = routing.Select(c.agent, s.Hosts.Nodes(route.Node), route.Node, "")
			}
			return err
		}, s.directiveEntry(c, key, "/exec "+strings.Join(words, " ")))
		if err != nil {
			return "", err
		}
	}
	set := s.Conversations.Get(key)
	inForce := levels{c.agent.Exec.Security, c.agent.Exec.Ask}
	warnings := inForce.tighten(levelsOf(set, requestID))
	text := fmt.Sprintf("host=%s security=%s ask=%s", cmp.Or(set.GetHost(), string(c.agent.Exec.Host)), inForce.security, inForce.ask)
	if node := cmp.Or(set.GetNode(), c.agent.Exec.Node); node != "" {
		text += " node=" + node
	}
	if worker := cmp.Or(set.GetWorker(), c.agent.Exec.Worker); worker != "" && !strings.EqualFold(worker, routing.NoWorker) {
		text += " worker=" + worker
	}
	if set.GetTurnSecurity()+set.GetTurnAsk() != "" && (requestID == "" || requestID == set.RequestId) {
		text += fmt.Sprintf(" (with what was set for the turn %q)", set.RequestId)
	}
	return strings.Join(append([]string{text, "The host's exec-approvals.json may be stricter."}, warnings...), "\n"), nil
}

func applyWord(set *pb.Conversation, word, requestID string) error {
	name, value, given := strings.Cut(word, "=")
	name = strings.ToLower(name)
	security, ask := &set.Security, &set.Ask
	if (name == "security" || name == "ask") && set.RequestId != requestID {
		// What was set for another turn has had its time.
		set.RequestId, set.TurnSecurity, set.TurnAsk = requestID, "", ""
	}
	if requestID != "" {
		security, ask = &set.TurnSecurity, &set.TurnAsk
	}
	switch {
	case given && name == "host":
		host, err := parseOptional(value, config.ParseHost)
		if set.Host = string(host); host == config.HostAuto {
			set.Host = ""
		}
		return err
	case given && name == "node":
		set.Node, set.Pins, set.MovedFrom = value, nil, nil
		return checkName("node", value)
	case given && name == "worker":
		set.Worker, set.Pins, set.MovedFrom = value, nil, nil
		return checkName("worker", value)
	case given && name == "security":
		parsed, err := parseLevels(value, "")
		*security = string(parsed.security)
		return err
	case given && name == "ask":
		parsed, err := parseLevels("", value)
		*ask = string(parsed.ask)
		return err
	}
	return rpc.Invalid("/exec takes host=, node=, worker=, security= and ask=, not %.60q", word)
}

// SetElevated applies the argument of /elevated to a conversation, and describes the result.
func (s *Service) SetElevated(ctx context.Context, sessionKey, word string) (string, error) {
	c, err := s.newCall(ctx)
	if err != nil {
		return "", err
	} else if err := checkName("the conversation", sessionKey); err != nil {
		return "", err
	}
	key, word := conversations.Key{AgentID: c.AgentID, SessionKey: sessionKey}, strings.ToLower(word)
	switch word {
	case "":
	case "on", "ask", "full":
		err = routing.MayElevate(c.agent, "", "")
	case "off":
	default:
		err = rpc.Invalid("/elevated takes on, ask, full or off, not %.60q", word)
	}
	if err == nil && word != "" {
		err = s.Conversations.Change(key, func(set *pb.Conversation) error { set.Elevated = word != "off"; return nil }, s.directiveEntry(c, key, "/elevated "+word))
	}
	if s.Conversations.Get(key).GetElevated() {
		return "Elevated is on: commands leave the sandbox, and the gateway host's policy and approvals apply.", err
	}
	return "Elevated is off.", err
}

// directiveEntry goes with the change that a directive makes to a conversation.
func (s *Service) directiveEntry(c call, key conversations.Key, text string) store.Statement {
	return s.Audit.Entry(&pb.AuditEntry{
		Kind: pb.AuditKind_AUDIT_KIND_POLICY_DIRECTIVE, Actor: audit.ActorOf(c.Caller), AgentId: key.AgentID, SessionKey: key.SessionKey,
		Detail: auditentry.Clip(text, auditentry.MaxText),
	})
}
