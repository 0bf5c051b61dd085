package queue

import (
	"slices"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

// The surfaces that are not chat services, which go by their own names.
const (
	CLI      = "cli"
	Console  = "console"
	Reviewer = approvalview.Reviewer
	Device   = approvalview.Device
)

// Person is someone who answers a request. The surface has authenticated them, and checked that they may decide at all.
type Person struct {
	// Name is what the audit log and other people see. One name is one person, on every surface and in any letter case.
	Name string
	// Surface is where they answered: CLI, Console, Reviewer, or a chat service such as "slack".
	Surface string
	// Account is the chat service's id for whoever answered there.
	Account string
	Groups  []string
	// Aliases are all else that they are known by: an e-mail address, a login's name, a chat account as "slack:U123".
	Aliases []string
	// Local marks the holder of the approver's own machine, who is in every group.
	Local bool
}

// KnownTo returns the person with the other names and the groups that the settings give them.
func (p Person) KnownTo(settings *config.Config) Person {
	known := settings.PersonCalled(p.identities()...)
	p.Aliases, p.Groups = known.Names, slices.Concat(p.Groups, known.Groups)
	return p
}

func (p Person) actor() *pb.Actor {
	return &pb.Actor{Id: rpc.Text(p.Name), Channel: p.Surface, SenderId: rpc.Text(p.Account)}
}

func (p Person) identities() []string {
	names := append([]string{p.Name}, p.Aliases...)
	if p.Account != "" {
		names = append(names, p.Surface+":"+p.Account)
	}
	if p.Local {
		names = append(names, identity.Local)
	}
	return normalized(names...)
}

func normalized(names ...string) (all []string) {
	for _, name := range names {
		if name = strings.ToLower(strings.TrimSpace(rpc.Text(name))); name != "" && !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return all
}

// isAmong errs towards yes: the login "ana" is taken for ana@example.com. So it must only ever refuse.
func (p Person) isAmong(identities []string) bool {
	return slices.ContainsFunc(p.identities(), func(name string) bool {
		return slices.ContainsFunc(identities, func(other string) bool {
			return name == other || strings.HasPrefix(name, other+"@") || strings.HasPrefix(other, name+"@")
		})
	})
}

// requested errs towards yes: a sender counts with or without a channel, since a caller may leave that out.
func (p Person) requested(requester *pb.Requester) bool {
	sender := requester.GetSender()
	if sender == "" {
		return p.isAmong(normalized(requester.GetLogin()))
	}
	return p.isAmong(normalized(requester.Login, sender, requester.Channel+":"+sender)) ||
		requester.Channel == "" && slices.ContainsFunc(p.identities(), func(name string) bool { return strings.HasSuffix(name, ":"+strings.ToLower(sender)) })
}

// MayAllow says why a person can't allow a request, or returns nil. Anyone who may decide can deny.
func (p Person) MayAllow(approval *pb.Approval) error {
	switch group := approval.ApproverGroup; {
	case p.Surface == Device && approval.Subject.DeviceOnly:
		return nil
	case approval.Subject.DeviceOnly:
		return rpc.Denied("request %s can be allowed only on %s, with `reins companion`", approval.Id, approval.Subject.Host)
	case len(p.identities()) == 0:
		return rpc.Denied("only someone with a name can allow a request")
	case p.requested(approval.Requester):
		return rpc.Denied("request %s is your own, so someone else must allow it", approval.Id)
	case group != "" && !p.Local && !slices.Contains(p.Groups, group):
		return rpc.Denied("only members of %s can allow the requests of agent %s", group, approval.Subject.AgentId)
	case slices.ContainsFunc(approval.Votes, func(vote *pb.Vote) bool { return p.isAmong(vote.Identities) }):
		return rpc.Conflict("you have already allowed request %s, and it needs someone else (approvals %s)", approval.Id, approvalview.Tally(approval))
	}
	return nil
}
