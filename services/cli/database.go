package cli

import (
	"github.com/spf13/cobra"

	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
)

func moveDatabaseCommand() *cobra.Command {
	return &cobra.Command{
		Use: "move-database", Short: "Move the services' state from SQLite to PostgreSQL", Args: cobra.NoArgs,
		Example: "  reins down\n  export " + home.DatabaseVariable + "=postgres://reins@db.example.com/reins\n  reins move-database && reins up",
		RunE:    inHome(daemon.MoveDatabases),
	}
}
