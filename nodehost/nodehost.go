// Package nodehost puts a host together: a runner for commands and a link to the gateway.
package nodehost

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins/nodehost/link"
	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/runner"
	"github.com/reins/reins/nodehost/shell"
	"github.com/reins/reins/nodehost/snapshot"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/ticket"
	"github.com/reins/reins/services/umask"
)

// commitWait is how long a host that shuts down waits for its last results to be stored.
const commitWait = 3 * time.Second

// Serve runs the gateway machine's host until ctx ends, and then ends its commands.
func Serve(ctx context.Context, instance *daemon.Instance) error {
	dir := instance.Home
	// Whoever happened to start the host must not make all commands' files writable by others.
	mask := umask.Get() | 0o022
	umask.Set(mask)
	approvals := config.OpenApprovals(string(dir))
	if _, err := approvals.Load(); err != nil {
		return err
	}
	chosen, err := shell.Choose(os.Getenv("SHELL"))
	if err != nil {
		return err
	}
	launcher, err := proctree.NewLauncher(proctree.Options{
		Name:     fmt.Sprintf("%.6x", sha256.Sum256([]byte(dir))),
		NoCgroup: isOff("REINS_CGROUP"),
	})
	if err != nil {
		return err
	}
	defer launcher.Close()
	data := filepath.Join(dir.Data(), "host")
	var snapshots *snapshot.Source
	if !isOff("OPENCLAW_EXEC_SHELL_SNAPSHOT") {
		snapshots = snapshot.New(snapshot.Config{Shell: chosen, Env: os.Environ(), Dir: filepath.Join(data, "snapshot"), Launcher: launcher})
		defer snapshots.Close()
	}
	commands, err := runner.New(runner.Config{
		Name: "the gateway host", ID: identity.ID{Role: identity.Node, Name: identity.Local}.String(), Home: string(dir), Dir: data,
		ApproverKey: func() (ed25519.PublicKey, error) { return ticket.PublicKey(dir.Approver()) }, Log: instance.Log, Snapshots: snapshots,
		Env: os.Environ(), Umask: mask, Shell: chosen, Launcher: launcher, Approvals: approvals,
	})
	if err != nil {
		return err
	}
	conn, err := rpc.Dial(daemon.Gateway.Address(dir), identity.LocalFiles(dir.Identity(), identity.Node).ClientTLS(identity.Gateway), rpc.WithPings())
	if err != nil {
		return err
	}
	defer conn.Close()
	instance.Log.Info("starting", "shell", chosen.Path, "containment", launcher.Containment())
	if err := instance.Announce(daemon.Info{Cgroup: launcher.Cgroup()}); err != nil {
		return err
	}

	// The link outlasts ctx, to carry the last results.
	linkCtx, unlink := context.WithCancel(context.WithoutCancel(ctx))
	var linked sync.WaitGroup
	defer linked.Wait()
	defer unlink()
	linked.Go(func() { link.New(conn, commands, instance.Log).Run(linkCtx) })
	<-ctx.Done()
	commands.Close()
	for limit := time.Now().Add(commitWait); len(commands.RunIDs()) > 0 && time.Now().Before(limit); {
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}

func isOff(variable string) bool {
	return slices.Contains([]string{"0", "false", "no", "off"}, strings.ToLower(os.Getenv(variable)))
}
