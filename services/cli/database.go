package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/reins/reins/services/backup"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/runview"
)

func moveDatabaseCommand() *cobra.Command {
	return &cobra.Command{
		Use: "move-database", Short: "Move the services' state from SQLite to PostgreSQL", Args: cobra.NoArgs,
		Example: "  reins down\n  export " + home.DatabaseVariable + "='postgres://reins@db.example.com/reins?sslmode=verify-full'\n  reins move-database && reins up",
		RunE:    inHome(daemon.MoveDatabases),
	}
}

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup FOLDER", Short: "Copy the keys, settings and databases into a new folder", Args: cobra.ExactArgs(1),
		Long: "Copies this machine's keys, settings and databases, from SQLite or PostgreSQL, into a new folder.\n" +
			"The services may be running. The folder holds private keys: keep it as you would them.",
		Example: "  reins backup ~/reins-$(date +%F)",
		RunE: withFolder(func(ctx context.Context, dir, to home.Dir) error {
			leftOut, err := backup.Save(ctx, dir, to)
			if err != nil {
				return err
			}
			fmt.Printf("Backed up %s to %s.\n", dir, to)
			if len(leftOut) > 0 {
				fmt.Printf("These folders of it are not in the backup: %s.\n", runview.OneLine(strings.Join(leftOut, ", "), 1000))
			}
			return nil
		}),
	}
}

func restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "restore FOLDER", Short: "Fill a new home from a backup", Args: cobra.ExactArgs(1),
		Long:    "Fills a home that has no state from a backup. With $" + home.DatabaseVariable + " set, the databases go to PostgreSQL.",
		Example: "  reins down && mv ~/.reins ~/.reins.old\n  reins restore ~/reins-2027-01-31 && reins up",
		RunE: withFolder(func(ctx context.Context, dir, from home.Dir) error {
			if err := backup.Restore(ctx, dir, from); err != nil {
				return err
			}
			fmt.Printf("Restored %s. Tokens, nodes and people that were revoked after the backup work again: revoke them anew.\n", dir)
			return nil
		}),
	}
}

func withFolder(run func(ctx context.Context, dir, folder home.Dir) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		folder, err := filepath.Abs(args[0])
		if err != nil {
			return err
		}
		return inHome(func(ctx context.Context, dir home.Dir) error {
			// So that an interrupted backup removes its part.
			ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
			defer stop()
			return run(ctx, dir, home.Dir(folder))
		})(cmd, args)
	}
}
