package runview

import (
	"maps"
	"slices"
	"strings"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
)

// Node is a node, or another member, in JSON.
type Node struct {
	ID           string            `json:"id"`
	Name         string            `json:"name"`
	Role         string            `json:"role"`
	AgentID      string            `json:"agentId,omitempty"`
	Connected    bool              `json:"connected"`
	Draining     bool              `json:"draining"`
	Running      int32             `json:"running"`
	Labels       map[string]string `json:"labels"`
	OS           string            `json:"os"`
	Arch         string            `json:"arch"`
	Hostname     string            `json:"hostname"`
	Shell        string            `json:"shell"`
	Workspace    string            `json:"workspace"`
	Version      string            `json:"version"`
	RemotePolicy bool              `json:"remotePolicy"`
	Address      string            `json:"address"`
	JoinedAt     string            `json:"joinedAt"`
	ConnectedAt  string            `json:"connectedAt,omitempty"`
}

// NodesOf returns the rows of a list.
func NodesOf(nodes []*pb.Node) []Node {
	rows := make([]Node, len(nodes))
	for i, node := range nodes {
		m, facts := node.Member, node.Member.Facts
		rows[i] = Node{
			ID: m.Id, Name: m.Name, Role: m.Role, AgentID: m.AgentId, Connected: node.Connected, Draining: m.Draining, Running: node.Running,
			Labels: map[string]string{}, OS: facts.GetOs(), Arch: facts.GetArch(), Hostname: facts.GetHostname(), Shell: facts.GetShell(),
			Workspace: facts.GetWorkspace(), Version: facts.GetVersion(), RemotePolicy: facts.GetRemotePolicy(),
			Address: m.Address, JoinedAt: m.JoinedAt.AsTime().Format(time.RFC3339),
		}
		if maps.Copy(rows[i].Labels, m.Labels); m.ConnectedAt != nil {
			rows[i].ConnectedAt = m.ConnectedAt.AsTime().Format(time.RFC3339)
		}
	}
	return rows
}

// State is one word for a list.
func (n Node) State() string {
	switch {
	case n.Role != "node":
		return strings.TrimSpace(n.Role + " " + n.AgentID)
	case !n.Connected:
		return "offline"
	case n.Draining:
		return "draining"
	}
	return "connected"
}

// LabelText is the labels as a selector.
func (n Node) LabelText() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		pairs = append(pairs, key+"="+n.Labels[key])
	}
	return strings.Join(pairs, ",")
}
