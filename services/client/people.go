package client

import pb "github.com/reins/reins/proto/reins/v1"

// People is the gateway's half of signing in to the console.
func (c *Client) People() pb.PeopleServiceClient { return pb.NewPeopleServiceClient(c.conn) }

// Console is the approver's half of signing in to the console.
func (a *Approver) Console() pb.ConsoleServiceClient { return pb.NewConsoleServiceClient(a.conn) }
