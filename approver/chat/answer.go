package chat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/reins/reins/approver/queue"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rpc"
)

// minPrefix is there since a service may hold an answer for hours, and a shorter one could fit a request made meanwhile.
const minPrefix = 5

// Answer implements Inbox.
func (b *bot) Answer(ctx context.Context, sender, words string) (string, bool) {
	reply, err := b.answer(ctx, &pb.Actor{Channel: b.channel, SenderId: sender}, words)
	if err != nil {
		return refusal(err), false
	}
	return reply, true
}

func refusal(err error) string { return excerpt(status.Convert(err).Message(), maxExcerpt) }

// answer decides in the name of a listed sender. Its errors are gRPC statuses.
func (b *bot) answer(ctx context.Context, from *pb.Actor, words string) (string, error) {
	hub := b.hub
	directive, unreadable := approvalview.ParseDirective(words)
	refuse := func(err error) (string, error) {
		hub.Refused(from, strings.TrimSpace("/approve "+excerpt(directive.ID, 8)), refusal(err))
		return "", err
	}
	filters := hub.Settings().Chat
	person, listed := b.person(filters, from.SenderId)
	switch from.Id = person.Name; {
	case !listed:
		return refuse(rpc.Denied("%s is not among the approvers in approvals.exec.targets", person.Name))
	case unreadable != nil:
		return "", rpc.Invalid("%v", unreadable)
	case len(directive.ID) < minPrefix:
		return "", rpc.Invalid("give at least %d characters of the request's id", minPrefix)
	}
	approval, err := hub.Queue.Get(ctx, directive.ID)
	switch {
	case err != nil:
		return "", err
	case !filters.Covers(approval.Subject.AgentId, approval.SessionKey):
		return refuse(rpc.Denied("request %s is not one that approvals.exec sends to chat", approval.Id))
	case approval.Resolution != nil:
		return "", rpc.Conflict("request %s is no longer pending: it %s", approval.Id, outcome(approval.Resolution))
	case directive.Decision != pb.Decision_DECISION_DENY:
		if _, withheld := asking(approval, hub.Link(approval.Id), b.service.Fits); withheld != "" {
			return refuse(rpc.Denied("%s", notWhole(approval, withheld)))
		}
	}
	decided, err := hub.Queue.DecideAs(ctx, person, approval.Id, &pb.Resolution{Decision: directive.Decision, Reason: directive.Reason})
	switch {
	case err != nil:
		return "", err // the queue audits its own refusals
	case decided.Resolution == nil:
		return excerpt(fmt.Sprintf("Request %s needs someone else too: approvals %s.", decided.Id, approvalview.Tally(decided)), maxExcerpt), nil
	}
	return fmt.Sprintf("Request %s %s.", decided.Id, outcome(decided.Resolution)), nil
}

// person returns who has an account, by the settings as they are now, and whether one of this bot's targets lists them.
func (b *bot) person(settings config.Chat, sender string) (person queue.Person, listed bool) {
	b.hub.mu.Lock()
	defer b.hub.mu.Unlock()
	person = queue.Person{Surface: b.channel, Account: sender}
	for _, given := range settings.Targets {
		i := slices.IndexFunc(given.Approvers, func(approver config.ChatApprover) bool { return approver.ID == sender })
		if i >= 0 && slices.ContainsFunc(b.hub.targets, func(t target) bool { return t.bot == b && t.Bot == given.Bot }) {
			listed, person.Name = true, cmp.Or(person.Name, given.Approvers[i].Name)
			person.Groups = append(person.Groups, given.Approvers[i].Groups...)
		}
	}
	person.Name = cmp.Or(person.Name, b.channel+":"+sender)
	return person, listed
}
