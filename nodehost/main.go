package nodehost

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/nodehost/link"
	"github.com/reins/reins/nodehost/service"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
)

const usage = `runs commands for a Reins gateway.

  reins-node --join CODE    joins with a code from ` + "`reins pair`" + `, and keeps running
  reins-node                runs again; the other flags are remembered
  reins-node --pool NAME    joins as a pod, with --gateway, --token-file and --trust
  reins-node install        runs as a service from now on; takes the same flags, and --print
  reins-node uninstall      stops the service and removes it
  reins-node ready          exits with 0 if this home's host has a link to its gateway
`

type flags struct {
	join, name, gateway, mode string
	remotePolicy, local       bool
	print, managed, onDevice  bool
	pool                      poolFlags
}

var errNotJoined = errors.New("this machine has not joined a gateway: run `reins pair` there, and then `reins-node --join CODE` or `reins-node install --join CODE` here")

// Main is the reins-node program.
func Main() {
	if helpers := map[string]func() error{sandbox.RelayFlag: relay, sandbox.SeedFlag: seedPod}; len(os.Args) == 2 && helpers[os.Args[1]] != nil {
		if err := helpers[os.Args[1]](); err != nil {
			fmt.Fprintln(os.Stderr, "reins-node:", err)
			os.Exit(1)
		}
		return
	}
	if len(os.Args) == 2 && os.Args[1] == sandbox.Flag {
		os.Args = os.Args[:1]
		daemon.Host.Program("", func(ctx context.Context, _ home.Dir) error {
			return daemon.Host.Run(ctx, sandbox.HostHome, ServeSandboxed)
		})
		return
	}
	var f flags
	flag.StringVar(&f.join, "join", "", "the join code; - reads it from stdin, where other users can't see it")
	flag.StringVar(&f.name, "name", "", "the node's name, if the code gives none (default: the host name)")
	flag.StringVar(&f.gateway, "gateway", "", "host:port, if not the address in the code")
	flag.StringVar(&f.mode, "mode", "", "the loosest policy that this node accepts: deny, allowlist, ask, auto or full")
	flag.BoolVar(&f.remotePolicy, "allow-remote-policy", false, "let the gateway's operators change this node's rules")
	flag.BoolVar(&f.onDevice, "approve-on-device", false, "let only whoever runs reins companion here allow this node's requests")
	flag.BoolVar(&f.local, "local", false, "be the host of the gateway in this home, as 'reins up' starts it")
	flag.BoolVar(&f.print, "print", false, "with install: show the service's definition, and neither join nor install")
	flag.BoolVar(&f.managed, service.Flag, false, "run under the service manager, as install sets it up")
	flag.StringVar(&f.pool.name, "pool", "", "join this pool with a Kubernetes service account token")
	flag.StringVar(&f.pool.tokenFile, "token-file", "", "with --pool: the projected token")
	flag.StringVar(&f.pool.trust, "trust", "", "with --pool: a folder with the gateway's ca.pem and the approver's ticket.pub")
	flag.DurationVar(&f.pool.drain, "drain", 20*time.Second, "with --pool: how long running commands may go on after SIGTERM")
	daemon.Host.Program(usage, func(ctx context.Context, dir home.Dir) error {
		verb := flag.Arg(0)
		if verb == "install" || verb == "uninstall" {
			_ = flag.CommandLine.Parse(flag.Args()[1:]) // It exits on an error.
		}
		switch {
		case verb == "ready" && flag.NArg() == 1:
			if daemon.Node.Linked(dir) || daemon.Host.Linked(dir) {
				return nil
			}
			return fmt.Errorf("no host in %s has a link to its gateway", dir)
		case flag.NArg() > 0:
			return fmt.Errorf("unexpected argument %q: see --help", flag.Arg(0))
		case verb == "" && f.pool.name != "":
			return f.servePool(ctx, dir)
		case f.pool.name+f.pool.tokenFile+f.pool.trust != "":
			return errors.New("--token-file and --trust go with --pool, which can't be installed as a service")
		case verb != "" && (f.local || f.managed):
			return fmt.Errorf("%s takes neither --local nor --%s", verb, service.Flag)
		case verb == "install":
			return f.install(ctx, dir)
		case f.print:
			return errors.New("--print goes with `reins-node install`")
		case verb == "uninstall":
			return uninstall(ctx, dir)
		case f.local:
			return daemon.Host.Run(ctx, dir, ServeLocal)
		case f.managed:
			return service.Run(ctx, dir, func(ctx context.Context) error { return markFinal(f.serve(ctx, dir)) })
		}
		return f.serve(ctx, dir)
	})
}

func (f flags) serve(ctx context.Context, dir home.Dir) error {
	return daemon.Node.Run(ctx, dir, func(ctx context.Context, instance *daemon.Instance) error {
		membership, err := f.membership(ctx, dir)
		if err != nil {
			return err
		}
		return ServePaired(ctx, instance, membership)
	})
}

// markFinal marks the failures that only a new code mends.
func markFinal(err error) error {
	if _, revoked := errors.AsType[link.Revoked](err); revoked || errors.Is(err, errNotJoined) {
		return service.Finally(err)
	}
	return err
}

// membership joins if the flags say so, and stores the settings that they give.
func (f flags) membership(ctx context.Context, dir home.Dir) (*pairing.Membership, error) {
	if _, err := Floor(f.mode); err != nil {
		return nil, fmt.Errorf("--mode: %w", err)
	}
	m, err := pairing.Load(dir.Paired())
	if err != nil {
		return nil, err
	} else if m == nil && f.join == "" {
		return nil, errNotJoined
	}
	m = cmp.Or(m, &pairing.Membership{Dir: dir.Paired()})
	before := *m
	m.Gateway, m.Mode = cmp.Or(f.gateway, m.Gateway), cmp.Or(strings.ToLower(f.mode), m.Mode)
	trustGiven := false
	flag.Visit(func(given *flag.Flag) {
		switch given.Name {
		case "allow-remote-policy":
			m.RemotePolicy, trustGiven = f.remotePolicy, true
		case "approve-on-device":
			m.ApproveOnDevice = f.onDevice
		}
	})
	if f.gateway != "" {
		if err := rpc.CheckAddress(f.gateway); err != nil {
			return nil, fmt.Errorf("--gateway: %w", err)
		}
	}
	if m.RemotePolicy && dir.HasGateway() {
		return nil, fmt.Errorf("a gateway shares %s and its rules, which remote changes would reach: give the node its own %s, or --allow-remote-policy=false", dir, home.Variable)
	}
	if f.join != "" {
		code, err := pairing.Read(f.join, os.Stdin)
		if err != nil {
			return nil, err
		} else if code.Role != string(identity.Node) {
			return nil, fmt.Errorf("this code is for an %s: use it with `reins login`", code.Role)
		}
		// A service that is always started with its code must come up while the gateway is away.
		if !m.JoinedWith(code) {
			m.Name, m.Gateway = cmp.Or(f.name, pairing.DefaultName()), f.gateway
			m.RemotePolicy = m.RemotePolicy && trustGiven
			err := m.Join(ctx, code)
			if err == nil && before.ID != "" {
				daemon.Host.Say(hclog.Warn, fmt.Sprintf("This replaces the membership as %q at %s. If that is still listed there, revoke it.", before.Name, before.Gateway))
			}
			return m, err
		}
	} else if f.name != "" && !strings.EqualFold(f.name, m.Name) {
		return nil, fmt.Errorf("this node has joined as %q: to rename it, revoke it and join with a new code", m.Name)
	}
	if *m != before {
		err = m.Save()
	}
	return m, err
}
