package client

import (
	"context"
	"fmt"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/rpc"
)

// ConnectApprover reaches the approver of the current context: that of `reins login`, or else as [LocalApprover] does.
func ConnectApprover(ctx context.Context, options Options) (*Approver, error) {
	dir, err := options.dir()
	if err != nil {
		return nil, err
	}
	login, err := Contexts{dir}.Remote()
	if err != nil {
		return nil, err
	} else if login == nil {
		return LocalApprover(ctx, options)
	}
	decider, err := pairing.Load(login.Decider())
	if err != nil {
		return nil, err
	} else if decider == nil {
		return nil, fmt.Errorf("the current context is the gateway at %s, where this login can't decide requests or open the console: "+
			"get a code there with `reins pair --approver`, or `reins context use local`", login.Gateway)
	} else if err := decider.Renew(ctx); err != nil {
		return nil, err
	}
	conn, err := rpc.DialRemote(decider.Gateway, decider.TLS(), rpc.WithPings())
	if err != nil {
		return nil, err
	}
	return &Approver{pb.NewApprovalServiceClient(conn), &connection{conn: conn, renew: func(ctx context.Context) { _ = decider.Renew(ctx) }}}, nil
}

// People is the gateway's half of signing in to the console.
func (c *Client) People() pb.PeopleServiceClient { return pb.NewPeopleServiceClient(c.conn) }

// Console is the approver's half of signing in to the console.
func (a *Approver) Console() pb.ConsoleServiceClient { return pb.NewConsoleServiceClient(a.conn) }

// Roster is the approver's list of people.
func (a *Approver) Roster() pb.RosterServiceClient { return pb.NewRosterServiceClient(a.conn) }
