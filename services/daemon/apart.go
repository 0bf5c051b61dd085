package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/rpc"
)

// The variables with which services run apart, each on its own machine or in its own container.
const (
	// GatewayVariable and ApproverVariable have the host:port of a service that runs elsewhere.
	GatewayVariable  = "REINS_GATEWAY_ADDRESS"
	ApproverVariable = "REINS_APPROVER_ADDRESS"
	// IdentityVariable names a folder with a service's part of `reins-gateway identities`. It may be read-only.
	IdentityVariable = "REINS_IDENTITY_DIR"
	// ConfigVariable names a folder with reins.json and exec-approvals.json. It may be read-only.
	ConfigVariable = "REINS_CONFIG_DIR"
)

const (
	renewEvery = time.Hour
	renewRetry = time.Second
)

// Apart reports whether this process belongs to a service that has only its own keys.
func Apart() bool { return os.Getenv(IdentityVariable) != "" }

// Elsewhere returns the address of a service that does not run in this home, or "".
func (s Service) Elsewhere() string { return os.Getenv(s.addressVariable()) }

func (s Service) addressVariable() string {
	return map[Service]string{Gateway: GatewayVariable, Approver: ApproverVariable}[s]
}

// The files of a set of identities. Those of a certified role are named by [KeyFile] and [PublicKeyFile].
const (
	RootsFile          = "ca.pem"
	RootKeyFile        = "ca.key"
	HashKeyFile        = "request-hash.key"
	TicketKeyFile      = "ticket.key"
	TicketPublicFile   = "ticket.pub"
	DeciderRootsFile   = "decider-ca.pem"
	DeciderRootKeyFile = "decider-ca.key"
)

// KeyFile is the key by which a service proves a role to the gateway, which has its PublicKeyFile.
func KeyFile(role identity.Role) string { return string(role) + ".key" }

// PublicKeyFile is the gateway's half of KeyFile.
func PublicKeyFile(role identity.Role) string { return string(role) + ".pub" }

// CertifiedRoles returns the roles for which the gateway certifies a service that runs apart. The
// approver's second lets its CLI open the console, and can neither run a command nor admit anyone.
func (s Service) CertifiedRoles() []identity.Role {
	return map[Service][]identity.Role{Approver: {identity.Approver, identity.ConsoleApprover}, Host: {identity.Node}}[s]
}

// LocalRole is the role in which the CLI calls the gateway.
func LocalRole() identity.Role {
	if Apart() && Gateway.Elsewhere() != "" {
		return identity.ConsoleApprover
	}
	return identity.Operator
}

// IdentityFiles lists what a service needs in its folder of identities.
func (s Service) IdentityFiles() []string {
	files := []string{RootsFile}
	switch s {
	case Gateway:
		files = append(files, RootKeyFile, HashKeyFile, TicketPublicFile)
		for _, role := range Approver.CertifiedRoles() {
			files = append(files, PublicKeyFile(role))
		}
	case Approver:
		files = append(files, TicketKeyFile, DeciderRootsFile, DeciderRootKeyFile)
	case Host:
		files = append(files, TicketPublicFile)
	}
	for _, role := range s.CertifiedRoles() {
		files = append(files, KeyFile(role))
	}
	return files
}

// IdentityPath returns where in a home the services look for a file of a set of identities.
func IdentityPath(dir home.Dir, name string) string {
	switch name {
	case TicketKeyFile, TicketPublicFile:
		return filepath.Join(dir.Approver(), name)
	case DeciderRootsFile:
		return filepath.Join(dir.Approver(), RootsFile)
	case DeciderRootKeyFile:
		return filepath.Join(dir.Approver(), RootKeyFile)
	}
	return filepath.Join(dir.Identity(), name)
}

// linkProvided links the home to the files that are provided from outside. Links keep
// keys off the home's disk, and follow a folder whose files are swapped.
func (s Service) linkProvided(dir home.Dir) error {
	if source := os.Getenv(ConfigVariable); source != "" {
		if _, err := os.ReadDir(source); err != nil {
			return fmt.Errorf("$%s: %w", ConfigVariable, err)
		}
		for _, name := range []string{config.FileName, config.ApprovalsFileName} {
			if err := link(filepath.Join(source, name), filepath.Join(string(dir), name)); errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("$%s: %w: write {} for no settings", ConfigVariable, err)
			} else if err != nil {
				return fmt.Errorf("$%s: %w", ConfigVariable, err)
			}
		}
	}
	if !Apart() {
		return nil
	}
	peer := Gateway
	if s == Gateway {
		peer = Approver
	}
	if rpc.CheckAddress(peer.Elsewhere()) != nil {
		return fmt.Errorf("$%s is set, so $%s must be the host:port of %s, not %q", IdentityVariable, peer.addressVariable(), peer, peer.Elsewhere())
	}
	for _, name := range s.IdentityFiles() {
		if err := link(filepath.Join(os.Getenv(IdentityVariable), name), IdentityPath(dir, name)); err != nil {
			return fmt.Errorf("$%s: %w", IdentityVariable, err)
		}
	}
	return nil
}

// Provided reports whether a file of a home is a link to one that is provided from outside.
func Provided(path string) bool {
	target, err := os.Readlink(path)
	return err == nil && slices.ContainsFunc([]string{os.Getenv(IdentityVariable), os.Getenv(ConfigVariable)}, func(source string) bool {
		folder, err := filepath.Abs(source)
		return source != "" && err == nil && folder == filepath.Dir(target)
	})
}

// link replaces another link, and never a file.
func link(target, path string) error {
	target, err := filepath.Abs(target)
	if err != nil {
		return err
	} else if _, err := os.ReadFile(target); err != nil {
		return err
	}
	current, err := os.Readlink(path)
	switch {
	case current == target:
		return nil
	case err == nil:
		_ = os.Remove(path)
	case !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s is in the way of %s: move it aside", path, target)
	}
	return os.Symlink(target, path)
}

// stayCertified returns once a service that runs apart has good certificates, and renews them until stop is called.
func (i *Instance) stayCertified(ctx context.Context) (stop func()) {
	roles := i.service.CertifiedRoles()
	if !Apart() || len(roles) == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var renewing, first sync.WaitGroup
	for _, role := range roles {
		first.Add(1)
		renewing.Go(func() { i.renew(ctx, role, sync.OnceFunc(first.Done)) })
	}
	first.Wait()
	return func() {
		cancel()
		renewing.Wait()
	}
}

func (i *Instance) renew(ctx context.Context, role identity.Role, usable func()) {
	defer usable()
	files := identity.LocalFiles(i.Home.Identity(), role)
	holder := pairing.Membership{Gateway: Gateway.Elsewhere(), Credential: &files}
	if files.Good() {
		usable()
	} else {
		// It may be from a CA that has been replaced.
		_ = os.Remove(files.Cert)
	}
	for lastReason := ""; ctx.Err() == nil; {
		wait, err := renewEvery, holder.Renew(ctx)
		if err == nil {
			usable()
		} else if wait = renewRetry; err.Error() != lastReason && ctx.Err() == nil {
			i.Log.Warn("waiting for the gateway to renew a certificate", "role", role, "reason", status.Convert(err).Message())
		}
		lastReason = fmt.Sprint(err)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
