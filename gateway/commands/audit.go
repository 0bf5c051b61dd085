package commands

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/reins/reins/gateway/audit"
	"github.com/reins/reins/gateway/hosts"
	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/shellquote"
)

const (
	// maxRefusedCommand is small because a refusal costs its caller nothing.
	maxRefusedCommand = 16 << 10
	maxEnvNames       = 100
)

// lentSecrets returns the secrets of the caller's own environment that its shell has put into the call.
func lentSecrets(request *pb.ExecRequest, command []byte) (found [][]byte) {
	for _, pair := range request.Envelope.GetLaunch().GetEnv() {
		name, value, _ := bytes.Cut(pair, []byte("="))
		if !environ.IsSecret(string(name), string(value)) {
			continue
		}
		repeated := bytes.Contains(command, value) || bytes.Contains(request.Input, value)
		for _, given := range request.Env {
			repeated = repeated || strings.Contains(given, string(value))
		}
		if repeated {
			found = append(found, value)
		}
	}
	return found
}

func actorOf(caller identity.Caller, envelope *pb.Envelope) *pb.Actor {
	caller.Channel, caller.Sender = envelope.GetChannel(), envelope.GetSenderId()
	return audit.ActorOf(caller)
}

func envNames(request *pb.ExecRequest) []string {
	names := slices.Sorted(maps.Keys(request.Env))
	names = names[:min(len(names), maxEnvNames)]
	for i, name := range names {
		names[i] = auditentry.Clip(redact.Text(name), maxName)
	}
	return names
}

// attribute says in a draft's record who asks, and takes the secrets out of it.
func attribute(draft *registry.Draft, c call, request *pb.ExecRequest, command []byte) {
	record := draft.Record
	if draft.Start.Patch == nil {
		draft.Start.Secrets = lentSecrets(request, command)
		draft.Secrets = redact.Find(string(command), request.Env, draft.Start.Secrets...)
	}
	record.Actor, record.EnvNames = actorOf(c.Caller, request.Envelope), envNames(request)
	record.Command, record.Title = rpc.Text(draft.Secrets.Mask(record.Command)), rpc.Text(draft.Secrets.Mask(record.Title))
}

// refused notes a call that got no run, and returns why.
func (s *Service) refused(ctx context.Context, request *pb.ExecRequest, why error) error {
	if hosts.IsElsewhere(why) || rpc.IsDisconnect(why) {
		// It is yet to be judged.
		return why
	}
	s.Monitor.Refused(why)
	caller := identity.CallerFrom(ctx)
	command := cmp.Or(request.Command, string(request.CommandBytes), shellquote.Join(request.Argv))
	if request.Transfer != nil {
		command = "copy " + string(request.Transfer.Path)
	}
	secrets := redact.Find(command, request.Env, lentSecrets(request, []byte(command))...)
	s.Audit.Note(&pb.AuditEntry{
		Kind: pb.AuditKind_AUDIT_KIND_RUN_REFUSED, Actor: actorOf(caller, request.Envelope), AgentId: caller.AgentID,
		SessionKey: auditentry.Clip(cmp.Or(request.Envelope.GetSessionKey(), caller.SessionKey, identity.DefaultName), maxName),
		Command:    auditentry.Clip(secrets.Mask(command), maxRefusedCommand), EnvNames: envNames(request),
		Detail: auditentry.Clip(secrets.Mask(status.Convert(why).Message()), auditentry.MaxText),
	})
	return why
}

// stop orders runs to end in the name of the caller.
func (s *Service) stop(ctx context.Context, order *pb.Stop, how string, runs ...*registry.Run) {
	var entries []*pb.AuditEntry
	for _, run := range runs {
		if record := run.Record(); record.Outcome == nil {
			entries = append(entries, &pb.AuditEntry{
				Kind: pb.AuditKind_AUDIT_KIND_RUN_STOPPED, Actor: audit.By(ctx), AgentId: record.AgentId, SessionKey: record.SessionKey, RunId: record.Id,
				Host: registry.HostLabel(record), Command: auditentry.Clip(record.Command, maxShownCommand), Detail: how,
			})
		}
	}
	s.Audit.Note(entries...)
	for _, run := range runs {
		run.Stop(order)
	}
}
