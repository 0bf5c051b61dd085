package commands

import (
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
)

// requester returns the named person whom a call comes from, or nil.
func (s *Service) requester(c call, envelope *pb.Envelope) *pb.Requester {
	var login string
	if c.ID.Role == identity.Operator && c.Member != "" {
		login = s.Hosts.Members.Get(c.Member).GetName()
	} else if c.ID.Role == identity.Operator && !c.isLocalOperator() {
		login = c.ID.Name
	}
	if login == "" && envelope.GetSenderId() == "" {
		return nil
	}
	return &pb.Requester{Login: login, Channel: envelope.GetChannel(), Sender: envelope.GetSenderId()}
}
