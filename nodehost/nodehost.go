// Package nodehost puts a host together: a runner for commands and a link to the
// gateway. The gateway machine's host and a paired node differ only in where they dial and whose settings count.
package nodehost

import (
	"context"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reins/reins/nodehost/link"
	"github.com/reins/reins/nodehost/proctree"
	"github.com/reins/reins/nodehost/runner"
	"github.com/reins/reins/nodehost/shell"
	"github.com/reins/reins/nodehost/snapshot"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/metrics"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/ticket"
	"github.com/reins/reins/services/umask"
)

// commitWait is how long a host that shuts down waits for its last results to be stored.
const commitWait = 3 * time.Second

// kind is what sets a host apart. Serve fills in the rest of runner.
type kind struct {
	runner    runner.Config
	link      link.Config
	snapshots bool
	// approverDir has the key that signs tickets.
	approverDir string
	// ready, when set, is called before the first command.
	ready func(*runner.Runner)
	// setup is a sandbox's script, which runs after that.
	setup string
	// drain, when set, runs before a shutdown ends the commands, and left after their results are stored.
	drain func(context.Context, *runner.Runner)
	left  func()
}

// ServeLocal runs the gateway machine's host until ctx ends, and then ends its commands.
func ServeLocal(ctx context.Context, instance *daemon.Instance) error {
	dir := instance.Home
	conn, err := rpc.DialBy(daemon.Gateway.Dialer(dir), identity.LocalFiles(dir.Identity(), identity.Node).ClientTLS(identity.Gateway), rpc.WithPings())
	if err != nil {
		return err
	}
	defer conn.Close()
	return serve(ctx, instance, kind{
		runner: runner.Config{Name: "the gateway host", ID: identity.ID{Role: identity.Node, Name: identity.Local}.String(), Dir: filepath.Join(dir.Data(), "host")},
		link:   link.Config{Control: conn}, snapshots: !isOff("OPENCLAW_EXEC_SHELL_SNAPSHOT"), approverDir: dir.Approver(),
	})
}

func serve(ctx context.Context, instance *daemon.Instance, kind kind) (err error) {
	set, err := metrics.Serve(ctx, instance)
	if err != nil {
		return err
	}
	defer set.Close()
	settings := kind.runner
	settings.Home, settings.Env, settings.Log = string(instance.Home), os.Environ(), instance.Log
	if kind.approverDir != "" {
		settings.ApproverKey = func() (ed25519.PublicKey, error) { return ticket.PublicKey(kind.approverDir) }
	}
	// Whoever happened to start the host must not make all commands' files writable by others.
	settings.Umask = umask.Get() | 0o022
	umask.Set(settings.Umask)
	settings.Approvals = config.OpenApprovals(settings.Home)
	if _, err := settings.Approvals.Load(); err != nil {
		return err
	}
	if settings.SentApprovals == nil {
		defer settings.Approvals.Follow()()
	}
	if settings.Shell, err = shell.Choose(os.Getenv("SHELL")); err != nil {
		return err
	}
	settings.Launcher, err = proctree.NewLauncher(proctree.Options{Name: settings.Dir, NoCgroup: isOff("REINS_CGROUP")})
	if err != nil {
		return err
	}
	defer settings.Launcher.Close()
	if kind.snapshots {
		settings.Snapshots = snapshot.New(snapshot.Config{Shell: settings.Shell, Env: settings.Env, Dir: filepath.Join(settings.Dir, "snapshot"), Launcher: settings.Launcher})
		defer settings.Snapshots.Close()
	}
	commands, err := runner.New(settings)
	if err != nil {
		return err
	} else if kind.ready != nil {
		kind.ready(commands)
	}
	if err := runSetup(ctx, kind.setup); err != nil {
		commands.Close()
		return err
	}
	var linkUp atomic.Bool
	expose(set, commands, &linkUp)
	instance.Log.Info("starting", "as", settings.Name, "shell", settings.Shell.Path, "containment", settings.Launcher.Containment())
	if err := instance.Announce(daemon.Info{Cgroup: settings.Launcher.Cgroup(), Shell: settings.Shell.Path}); err != nil {
		return err
	}

	kind.link.Linked = func(up bool) {
		linkUp.Store(up)
		instance.SetLinked(up)
	}
	// The link outlasts ctx, to carry the last results.
	linkCtx, unlink := context.WithCancel(context.WithoutCancel(ctx))
	ctx, stop := context.WithCancel(ctx)
	var linked sync.WaitGroup
	var dismissal error
	linked.Go(func() {
		defer stop()
		defer unlink()
		dismissal = link.New(kind.link, commands, instance.Log).Run(linkCtx)
	})
	<-ctx.Done()
	if kind.drain != nil && linkCtx.Err() == nil {
		kind.drain(linkCtx, commands)
	}
	commands.Close()
	for limit := time.Now().Add(commitWait); len(commands.RunIDs()) > 0 && time.Now().Before(limit) && linkCtx.Err() == nil; {
		time.Sleep(2 * time.Millisecond)
	}
	unlink()
	if linked.Wait(); kind.left != nil && dismissal == nil {
		kind.left()
	}
	return dismissal
}

func isOff(variable string) bool {
	return slices.Contains([]string{"0", "false", "no", "off"}, strings.ToLower(os.Getenv(variable)))
}
