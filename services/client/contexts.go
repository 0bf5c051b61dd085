package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/rpc"
)

// ContextVariable chooses a context for one program, in place of the current one.
const ContextVariable = "REINS_CONTEXT"

// Contexts is the gateways that a home has logged in to. The name "local" stands for its own.
type Contexts struct{ Home home.Dir }

func (c Contexts) currentFile() string { return filepath.Join(c.Home.Contexts(), ".current") }

// Dir returns where a context is kept.
func (c Contexts) Dir(name string) (string, error) {
	name, err := identity.ParseName(name)
	if err != nil {
		return "", fmt.Errorf("context: %w", err)
	}
	return filepath.Join(c.Home.Contexts(), name), nil
}

// Current returns the name of the context in use.
func (c Contexts) Current() (string, error) {
	text, err := os.ReadFile(c.currentFile())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return strings.ToLower(cmp.Or(os.Getenv(ContextVariable), strings.TrimSpace(string(text)), identity.Local)), err
}

// Load returns a context's membership, which is nil for the local one.
func (c Contexts) Load(name string) (*pairing.Membership, error) {
	dir, err := c.Dir(name)
	if err != nil || strings.EqualFold(name, identity.Local) {
		return nil, err
	}
	membership, err := pairing.Load(dir)
	if membership == nil && err == nil {
		err = fmt.Errorf("there is no context %q: see `reins context list`", name)
	}
	return membership, err
}

// Remote returns the current context's membership, or nil if that is the local one.
func (c Contexts) Remote() (*pairing.Membership, error) {
	if account, err := podAccount(); err != nil {
		return nil, err
	} else if account != nil {
		// Nothing is kept in its folder.
		return &pairing.Membership{Gateway: account.Gateway, Role: string(identity.Agent), Dir: filepath.Join(c.Home.Contexts(), ".pod")}, nil
	}
	name, err := c.Current()
	if err != nil {
		return nil, err
	}
	return c.Load(name)
}

// Use makes a context the current one.
func (c Contexts) Use(name string) error {
	if _, err := c.Load(name); err != nil {
		return err
	} else if err := os.MkdirAll(c.Home.Contexts(), 0o700); err != nil {
		return err
	}
	return home.WriteFile(c.currentFile(), []byte(strings.ToLower(name)+"\n"))
}

// Connect reaches the gateway of the current context: that of `reins login`, or else as [Local] does.
// With [TokenFileVariable] set, it calls [SignIn].
func Connect(ctx context.Context, options Options) (*Client, error) {
	if account, err := podAccount(); err != nil {
		return nil, err
	} else if account != nil {
		return SignIn(ctx, *account, options)
	}
	dir, err := options.dir()
	if err != nil {
		return nil, err
	}
	membership, err := Contexts{dir}.Remote()
	if err != nil {
		return nil, err
	} else if membership == nil {
		return Local(ctx, options)
	}
	if err := membership.Renew(ctx); err != nil {
		return nil, err
	}
	extra, err := options.actAs()
	if err != nil {
		return nil, err
	}
	conn, err := rpc.DialRemote(membership.Gateway, membership.TLS(), extra...)
	if err != nil {
		return nil, err
	}
	// A long-lived program may need a new certificate to get back in.
	return newClient(&connection{conn: conn, renew: func(ctx context.Context) { _ = membership.Renew(ctx) }}, true), nil
}
