package nodehost

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/reins/reins/nodehost/link"
	"github.com/reins/reins/nodehost/runner"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/grant"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
)

// ServeSandboxed runs the host inside a sandbox. Its credential comes on stdin, but for a pod's, and stays in memory.
func ServeSandboxed(ctx context.Context, instance *daemon.Instance) (err error) {
	var credential sandbox.Credential
	dial := func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path.Join(sandbox.LinkDir, sandbox.Socket))
	}
	if os.Getenv(sandbox.PodVariable) != "" {
		if dial, err = settleInPod(ctx, &credential); err != nil {
			return err
		}
	} else if err := json.NewDecoder(os.Stdin).Decode(&credential); err != nil {
		return fmt.Errorf("reading the credential: %w", err)
	}
	secured, err := identity.HeldTLS(credential.Roots, credential.Certificate, credential.Key)
	if err != nil {
		return err
	}
	if credential.ProcessLimit {
		reserveThreads()
	}
	for _, pair := range credential.Env {
		name, value, _ := strings.Cut(pair, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	if credential.Container != nil {
		if dial, err = settleInContainer(credential.Container); err != nil {
			return err
		}
	}
	conn, err := rpc.DialBy(dial, secured, rpc.WithPings())
	if err != nil {
		return err
	}
	defer conn.Close()
	return serveWithNetwork(ctx, instance, credential.HasAllowHosts, kind{setup: credential.Setup, link: link.Config{Control: conn}, runner: runner.Config{
		Name: "the sandbox", Pool: grant.Sandboxes, ID: credential.ID, Dir: instance.Home.Data(), SentApprovals: new(sentRules).parse, Localize: fitStart(credential), GuardedDirs: credential.GuardedDirs,
		ApproverKey: func() (ed25519.PublicKey, error) { return credential.ApproverKey, nil },
	}})
}

// sentRules keeps the last file that the gateway sent, since compiled rules are kept with it.
type sentRules struct {
	mu       sync.Mutex
	document []byte
	parsed   *config.Approvals
}

// parse drops security and ask, which govern only the gateway's host and nodes.
func (s *sentRules) parse(document []byte) (*config.Approvals, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parsed != nil && bytes.Equal(document, s.document) {
		return s.parsed, nil
	}
	parsed, err := config.ParseApprovals(document)
	if err != nil {
		return nil, err
	}
	parsed.Defaults.Security, parsed.Defaults.Ask = "", ""
	for id, agent := range parsed.Agents {
		agent.Security, agent.Ask = "", ""
		parsed.Agents[id] = agent
	}
	s.document, s.parsed = document, parsed
	return parsed, nil
}
