package commands

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/conversations"
	"github.com/reins/reins/gateway/hosts"
	"github.com/reins/reins/gateway/routing"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/selector"
)

// NodesTool is the tool's name in tools.deny.
const NodesTool = "nodes"

// maxPins bounds the selectors that one conversation keeps a node for.
const maxPins = 64

// place returns the link of the host that a route leads to, and its member if it is a node. It may add a warning to the route.
func (s *Service) place(ctx context.Context, c call, key conversations.Key, route *routing.Route, launch *pb.Launch) (*hosts.Link, *pb.Member, error) {
	host := s.Hosts.Local
	var member *pb.Member
	switch route.Host {
	case config.HostGateway:
		if s.Replicas != nil {
			return nil, nil, errNoGatewayHost
		}
	case config.HostSandbox:
		link, err := s.Sandboxes.Link(ctx, sandboxRequest(c, key, launch))
		return link, nil, err
	case config.HostNode:
		var err error
		if member, err = s.selectNode(c, key, route.Node); err != nil {
			return nil, nil, err
		}
		host = s.Hosts.Node(member.Id)
	}
	link := host.Link()
	if link == nil {
		ctx, cancel := context.WithTimeout(ctx, patienceFor(host))
		defer cancel()
		var err error
		if link, err = host.AwaitLink(ctx); err != nil {
			return nil, nil, err
		}
	}
	if member == nil {
		return link, nil, nil
	}
	return link, member, s.tellMove(key, route, member)
}

// patienceFor is longer for a host whose process is known to be there, as its machine may only be busy.
func patienceFor(host *hosts.Host) time.Duration {
	if host.Alive != nil && host.Alive() {
		return 5 * hostPatience
	}
	return hostPatience
}

// tellMove warns, once, that a conversation is on another node than before.
func (s *Service) tellMove(key conversations.Key, route *routing.Route, to *pb.Member) error {
	from := s.Conversations.Get(key).GetMovedFrom()[route.Node]
	if from == "" {
		return nil
	}
	route.Warnings = append(route.Warnings, fmt.Sprintf("this conversation has moved from node %s to node %s, and its files have not", from, to.Name))
	return s.Conversations.Change(key, func(set *pb.Conversation) error {
		delete(set.MovedFrom, route.Node)
		return nil
	})
}

// selectNode keeps a selector's choice for the conversation, whose files are then on that node.
// With no query it only notes the node, so that a move can be told.
func (s *Service) selectNode(c call, key conversations.Key, query string) (*pb.Member, error) {
	before := s.Conversations.Get(key)
	pinned, recent := before.GetPins()[query], time.Since(before.GetPinsUsedAt().AsTime()) < 24*time.Hour
	node, err := routing.Select(c.agent, s.Hosts.Nodes(query), query, pinned)
	if err != nil || query != "" && !selector.Is(query) || node.Member.Id == pinned && recent || !node.Connected {
		return node.GetMember(), err
	}
	err = s.Conversations.Change(key, func(set *pb.Conversation) (err error) {
		// Another call may have chosen meanwhile.
		if node, err = routing.Select(c.agent, s.Hosts.Nodes(query), query, set.Pins[query]); err != nil {
			return err
		} else if len(set.Pins) >= maxPins && set.Pins[query] == "" {
			return rpc.Invalid("this conversation has used %d selectors: name a node", maxPins)
		} else if set.Pins == nil {
			set.Pins = map[string]string{}
		}
		if left := set.Pins[query]; left != "" && left != node.Member.Id {
			if set.MovedFrom == nil {
				set.MovedFrom = map[string]string{}
			}
			set.MovedFrom[query] = cmp.Or(s.Hosts.Members.Get(left).GetName(), left)
		}
		set.Pins[query], set.PinsUsedAt = node.Member.Id, timestamppb.Now()
		return nil
	})
	return node.GetMember(), err
}

// mayStartOn refuses a node that has been closed to an agent since its run was placed there.
func (s *Service) mayStartOn(c call, nodeID string) error {
	if nodeID == "" {
		return nil
	}
	_, err := routing.Select(c.agent, s.Hosts.Nodes(nodeID), nodeID, "")
	return err
}

// ListNodes returns the nodes that the caller's agent may use.
func (s *Service) ListNodes(ctx context.Context, request *pb.ListNodesRequest) (*pb.ListNodesResponse, error) {
	c, err := s.newCall(ctx)
	if err != nil {
		return nil, err
	} else if c.ID.Role != identity.Operator {
		err = c.mayUse(NodesTool)
	}
	if selector.Is(request.Selector) && err == nil {
		if _, err = selector.Parse(request.Selector); err != nil {
			err = rpc.Invalid("%v", err)
		}
	}
	if err != nil {
		return nil, err
	}
	response := &pb.ListNodesResponse{}
	for _, node := range s.Hosts.Nodes(request.Selector) {
		if c.agent.MayUse(node.Member) && (request.Selector == "" || selector.Names(request.Selector, node.Member)) {
			response.Nodes = append(response.Nodes, node)
		}
	}
	return response, nil
}
