package stack

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// Node is a reins-node with folders of its own, as on another machine.
type Node struct {
	*Stack
	Process *os.Process
	// Exited is closed when the process has ended.
	Exited chan struct{}
}

// NewNode makes a node's folders.
func (s *Stack) NewNode() (*Node, error) {
	folders, err := New(s.Bin)
	return &Node{Stack: folders}, err
}

// Start runs reins-node. Prepare, when set, changes the command first.
func (n *Node) Start(args ...string) error {
	log, err := os.OpenFile(n.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(n.Bin, "reins-node"), args...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = n.Env, n.UserHome, log, log
	if n.Prepare != nil {
		n.Prepare(cmd)
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	n.Process, n.Exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // The log says why.
		close(exited)
	}()
	return nil
}

func (n *Node) logPath() string { return filepath.Join(n.Dir, "node.log") }

// Log returns what the node has printed.
func (n *Node) Log() string {
	text, _ := os.ReadFile(n.logPath())
	return string(text)
}

// Stop interrupts the node, if it runs, and waits for it.
func (n *Node) Stop() {
	if n.Process != nil {
		_ = n.Process.Signal(os.Interrupt) // It may have ended.
		<-n.Exited
	}
}

// Close stops the node and removes its folders.
func (n *Node) Close() error {
	n.Stop()
	return os.RemoveAll(n.Dir)
}

// Member is a row of `reins nodes list --json`.
type Member struct {
	ID, Name, OS, Workspace string
	Connected, Draining     bool
	Running                 int
	Labels                  map[string]string
}

// Nodes asks the CLI for the nodes that a selector matches.
func (s *Stack) Nodes(selector ...string) (nodes []Member, err error) {
	text, err := s.Reins(append([]string{"nodes", "list", "--json"}, selector...)...)
	if err == nil {
		err = json.Unmarshal([]byte(text), &nodes)
	}
	return nodes, err
}

// AwaitNode waits until the gateway lists the node as connected under a name.
func (s *Stack) AwaitNode(n *Node, name string) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		nodes, err := s.Nodes()
		if err != nil {
			return err
		}
		for _, member := range nodes {
			if member.Name == name && member.Connected {
				return nil
			}
		}
		select {
		case <-n.Exited:
			return fmt.Errorf("node %s exited: %s", name, n.Log())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return errors.New("node " + name + " did not connect: " + n.Log())
}
