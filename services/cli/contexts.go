package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
)

// remoteContext returns the current context, or nil if that is this machine's own gateway.
func remoteContext() (*pairing.Membership, error) {
	dir, err := home.Find()
	if err != nil {
		return nil, err
	}
	return client.Contexts{Home: dir}.Remote()
}

// onlyLocal refuses, in a remote context, what would silently act on this machine instead.
func onlyLocal(what string) error {
	remote, err := remoteContext()
	if remote != nil {
		return fmt.Errorf("the current context is the gateway at %s, and %s only on a gateway's own machine: run it there, or `reins context use local`", remote.Gateway, what)
	}
	return err
}

func withContexts(run func(ctx context.Context, contexts client.Contexts, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return inHome(func(ctx context.Context, dir home.Dir) error { return run(ctx, client.Contexts{Home: dir}, args) })(cmd, args)
	}
}

func loginCommand() *cobra.Command {
	var membership pairing.Membership
	var name, approverAddress string
	cmd := &cobra.Command{
		Use: "login CODE", Short: "Use a remote gateway, with a code from `reins pair --operator`, `--approver` or `--agent`", Args: cobra.ExactArgs(1),
		Long:    "Joins a remote gateway and makes it the current context. With - the code comes from stdin.",
		Example: "  reins login reins1_...\n  ssh gateway reins pair --operator --name ana | reins login -",
		RunE: withContexts(func(ctx context.Context, contexts client.Contexts, args []string) error {
			code, err := pairing.Read(args[0], os.Stdin)
			if err != nil {
				return err
			} else if code.Role == string(identity.Node) {
				return errors.New("this code is for a node: use it with `reins-node --join`")
			}
			if name == "" {
				host, _, _ := net.SplitHostPort(cmp.Or(membership.Gateway, code.Address))
				name = pairing.NameOf(host)
			}
			if membership.Dir, err = contexts.Dir(name); err != nil {
				return err
			} else if earlier, err := contexts.Load(name); err == nil && !earlier.JoinedWith(code) {
				return fmt.Errorf("there is a context %q already: choose another with --context, or remove it", name)
			}
			membership.Name = cmp.Or(membership.Name, pairing.DefaultName())
			if earlier, _ := contexts.Load(name); earlier != nil {
				membership.Code = earlier.Code
			}
			if err := cmp.Or(contexts.Home.Create(), membership.Join(ctx, code)); err != nil {
				return err
			}
			role := membership.Role
			if code.Approver != nil {
				if err := joinApprover(ctx, &membership, code, approverAddress); err != nil {
					return err
				}
				role = strings.TrimPrefix(role+" and approver", string(identity.ConsoleApprover)+" and ")
			}
			fmt.Printf("Logged in to %s as the %s %s. The current context is now %s.\n", membership.Gateway, role, cmp.Or(membership.AgentID, membership.Name), name)
			return contexts.Use(name)
		}),
	}
	cmd.Flags().StringVar(&name, "context", "", "what to call this gateway (default: its host)")
	cmd.Flags().StringVar(&membership.Name, "name", "", "what the gateway calls this login, if the code gives no name (default: the host name)")
	cmd.Flags().StringVar(&membership.Gateway, "gateway", "", "host:port, if not the address in the code")
	cmd.Flags().StringVar(&approverAddress, "approver", "", "the approver's host:port, if not the address in the code")
	return cmd
}

type contextRow struct {
	Name    string `json:"name"`
	Current bool   `json:"current"`
	Gateway string `json:"gateway,omitempty"`
	Role    string `json:"role"`
}

func contextCommand() *cobra.Command {
	var asJSON bool
	list := &cobra.Command{
		Use: "list", Short: "List the gateways that this machine can use", Args: cobra.NoArgs,
		RunE: withContexts(func(_ context.Context, contexts client.Contexts, _ []string) error {
			current, err := contexts.Current()
			if err != nil {
				return err
			}
			all := []contextRow{{identity.Local, current == identity.Local, "", string(identity.Operator)}}
			entries, _ := os.ReadDir(contexts.Home.Contexts())
			for _, entry := range entries {
				if m, _ := contexts.Load(entry.Name()); m != nil {
					all = append(all, contextRow{entry.Name(), current == entry.Name(), m.Gateway, m.Role})
				}
			}
			if asJSON {
				return printJSON(all)
			}
			rows := [][]string{{"", "NAME", "GATEWAY", "ROLE"}}
			for _, row := range all {
				rows = append(rows, []string{map[bool]string{true: "*"}[row.Current], row.Name, cmp.Or(row.Gateway, "this machine"), row.Role})
			}
			return printTable(rows)
		}),
	}
	jsonFlag(list, &asJSON)
	use := &cobra.Command{
		Use: "use NAME", Short: "Switch to a gateway; local is this machine's own", Args: cobra.ExactArgs(1),
		RunE: withContexts(func(_ context.Context, contexts client.Contexts, args []string) error { return contexts.Use(args[0]) }),
	}
	remove := &cobra.Command{
		Use: "remove NAME", Short: "Delete a login's key from this machine", Args: cobra.ExactArgs(1),
		RunE: withContexts(func(_ context.Context, contexts client.Contexts, args []string) error {
			m, err := contexts.Load(args[0])
			if m == nil {
				return cmp.Or(err, errors.New("the local context can't be removed"))
			}
			// Commands meant for that gateway must not start running here unnoticed.
			if current, _ := contexts.Remote(); current != nil && current.Dir == m.Dir {
				return errors.New("that is the current context: switch first, with `reins context use local`")
			}
			return os.RemoveAll(m.Dir)
		}),
	}
	return group("context", "Switch between gateways", "  reins context list\n  reins context use local", list, use, remove)
}
