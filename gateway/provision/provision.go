// Package provision prepares services that run apart: it makes their identities, checks their
// settings before they start, and certifies the keys that it made for them.
package provision

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reins/reins/services/config"
)

// Usage describes the commands.
const Usage = `
  reins-gateway identities --dir DIR         makes the services' keys, in a folder for each
  reins-gateway identities --secrets NAME    makes them as the Secrets NAME-ca, NAME-gateway and NAME-approver
  reins-gateway check DIR                    checks the reins.json and exec-approvals.json in a folder`

// Run runs a command. It reports false if the arguments name none.
func Run(ctx context.Context, args []string) (bool, error) {
	switch {
	case len(args) > 0 && args[0] == "identities":
		return true, identities(ctx, args[1:])
	case len(args) == 2 && args[0] == "check":
		return true, errors.Join(
			check(args[1], config.FileName, func(data []byte) (*config.Config, error) { return config.Parse(args[1], data) }),
			check(args[1], config.ApprovalsFileName, config.ParseApprovals))
	}
	return false, nil
}

func check[T any](dir, name string, parse func([]byte) (T, error)) error {
	data, err := config.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return err
	} else if _, err := parse(data); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func identities(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("reins-gateway identities", flag.ExitOnError)
	dir := flags.String("dir", "", "the folder in which to make gateway/, approver/ and host/")
	secrets := flags.String("secrets", "", "how the names of the Secrets begin, in this pod's namespace")
	ownCA := flags.Bool("own-ca", false, "with --secrets: make no CA, since another Secret has one")
	_ = flags.Parse(args) // It exits on an error.
	if flags.NArg() > 0 || (*dir == "") == (*secrets == "") || *ownCA && *dir != "" {
		return errors.New("give either --dir DIR or --secrets NAME: see `reins-gateway identities --help`")
	}
	made, err := newSet()
	if err != nil {
		return err
	} else if *dir != "" {
		return made.intoFolders(*dir, os.Stdout)
	}
	return made.intoSecrets(ctx, *secrets, *ownCA, os.Stdout)
}
