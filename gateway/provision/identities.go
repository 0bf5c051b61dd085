package provision

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/kube"
	"github.com/reins/reins/services/ticket"
)

// set is the files of all services' identities, by name.
type set map[string][]byte

func newSet() (set, error) {
	scratch, err := os.MkdirTemp("", "reins-identities-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	dir := home.Dir(scratch)
	if err := dir.Create(); err != nil {
		return nil, err
	}
	_, rootErr := identity.OpenAuthority(dir.Identity())
	_, deciderErr := identity.OpenAuthority(dir.Approver())
	_, ticketErr := ticket.OpenKey(dir.Approver())
	if err := errors.Join(rootErr, deciderErr, ticketErr); err != nil {
		return nil, err
	}
	made := set{daemon.HashKeyFile: []byte(rand.Text())}
	for _, name := range []string{daemon.RootsFile, daemon.RootKeyFile, daemon.DeciderRootsFile, daemon.DeciderRootKeyFile, daemon.TicketKeyFile, daemon.TicketPublicFile} {
		if made[name], err = os.ReadFile(daemon.IdentityPath(dir, name)); err != nil {
			return nil, err
		}
	}
	for _, role := range certifiedRoles() {
		key, keyPEM, err := identity.NewKey()
		if err != nil {
			return nil, err
		}
		public, err := x509.MarshalPKIXPublicKey(key.Public())
		if err != nil {
			return nil, err
		}
		made[daemon.KeyFile(role)], made[daemon.PublicKeyFile(role)] = keyPEM, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})
	}
	return made, nil
}

// intoFolders gives each service a folder with all that it needs. Since the folders belong together, it makes all or none.
func (s set) intoFolders(dir string, report io.Writer) error {
	var absent []string
	var present string
	for folder, names := range map[string][]string{
		"gateway": daemon.Gateway.IdentityFiles(), "approver": daemon.Approver.IdentityFiles(),
		// The gateway takes a host only once this public key is copied to its folder.
		"host": append(daemon.Host.IdentityFiles(), daemon.PublicKeyFile(identity.Node)),
	} {
		for _, name := range names {
			path := filepath.Join(dir, folder, name)
			if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
				absent = append(absent, path)
			} else if present = path; err != nil {
				return err
			}
		}
	}
	switch {
	case len(absent) == 0:
		fmt.Fprintf(report, "Kept the identities in %s.\n", dir)
		return nil
	case present != "":
		return fmt.Errorf("%s exists and %s does not, so nothing was made: restore what is missing, or empty the folders, after which every node must join again", present, absent[0])
	}
	for _, path := range absent {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), home.WriteFile(path, s[filepath.Base(path)])); err != nil {
			return err
		}
	}
	fmt.Fprintf(report, "Made the identities in %s. Give each service only its own folder.\n", dir)
	return nil
}

// intoSecrets puts each key in one Secret, with its public half. None depends on another, so this needs no right to read any.
func (s set) intoSecrets(ctx context.Context, prefix string, ownCA bool, report io.Writer) error {
	cluster, err := kube.InCluster()
	if err != nil {
		return err
	}
	gateway := s.take(daemon.HashKeyFile, daemon.KeyFile(identity.Node), daemon.PublicKeyFile(identity.Node))
	ca := s.take(daemon.RootsFile, daemon.RootKeyFile)
	secrets := []kube.Secret{{Meta: kube.Meta{Name: "gateway"}, Data: gateway}, {Meta: kube.Meta{Name: "approver"}, Data: s}}
	if !ownCA {
		secrets = append(secrets, kube.Secret{Meta: kube.Meta{Name: "ca"}, Type: "kubernetes.io/tls", Data: set{"tls.crt": ca[daemon.RootsFile], "tls.key": ca[daemon.RootKeyFile]}})
	}
	for _, secret := range secrets {
		secret.Meta = kube.Meta{Name: prefix + "-" + secret.Meta.Name, Labels: map[string]string{"reins/identities": prefix}}
		switch _, err := cluster.Core[kube.Secret](cluster.Namespace, "secrets").Create(ctx, &secret); {
		case err == nil:
			fmt.Fprintf(report, "Made the Secret %s.\n", secret.Meta.Name)
		case kube.Code(err) == http.StatusConflict:
			fmt.Fprintf(report, "Kept the Secret %s.\n", secret.Meta.Name)
		default:
			return fmt.Errorf("making the Secret %s: %w", secret.Meta.Name, err)
		}
	}
	return nil
}

// take moves files to a set of their own.
func (s set) take(names ...string) set {
	taken := set{}
	for _, name := range names {
		taken[name] = s[name]
		delete(s, name)
	}
	return taken
}
