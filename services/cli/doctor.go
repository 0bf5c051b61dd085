package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reins/reins/services/doctor"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/runview"
)

func doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "doctor", Short: "Find what is wrong, and say how to fix it", Args: cobra.NoArgs,
		Long: "Looks for the usual troubles and gives the fix for each. It changes nothing and starts no service.\n" +
			"It exits with 1 if it finds a problem, and with 0 if there are only warnings.",
		Example: "  reins up; reins doctor   # it sees more while the services run\n  reins doctor --json",
		RunE: inHome(func(ctx context.Context, dir home.Dir) (err error) {
			findings := doctor.Examine(ctx, dir)
			if asJSON {
				err = printJSON(findings)
			} else {
				printFindings(findings)
			}
			if err == nil && slices.ContainsFunc(findings, func(found doctor.Finding) bool { return found.Level == doctor.Problem }) {
				return exitCode(1)
			}
			return err
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func printFindings(findings []doctor.Finding) {
	const row = "%-8s %-13s %s\n"
	for _, found := range findings {
		if fmt.Printf(row, found.Level, found.Check, runview.OneLine(found.Message, 2000)); found.Fix != "" {
			fmt.Printf(row, "", "fix:", runview.OneLine(found.Fix, 2000))
		}
	}
}
