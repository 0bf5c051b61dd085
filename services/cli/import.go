package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/openclaw"
	"github.com/reins/reins/services/runview"
)

func importCommand() *cobra.Command {
	var options openclaw.Options
	cmd := &cobra.Command{
		Use: "openclaw", Short: "Copy OpenClaw's exec settings and approvals", Args: cobra.NoArgs,
		Long:    "Copies what concerns exec from OpenClaw's config and approvals, and says what it could not take. It changes nothing of OpenClaw's.",
		Example: "  reins import openclaw --dry-run\n  reins import openclaw --from /srv/openclaw",
		RunE: inHome(func(ctx context.Context, dir home.Dir) (err error) {
			if options.From == "" {
				options.From, err = openclaw.DefaultDir()
			} else {
				options.From, err = filepath.Abs(options.From)
			}
			if err = cmp.Or(err, onlyLocal("settings are imported"), dir.Create()); err != nil {
				return err
			}
			options.Home = string(dir)
			options.ReadDatabase = func(path string) ([]byte, error) {
				gateway, err := client.Local(ctx, client.Options{})
				if err != nil {
					return nil, err
				}
				defer gateway.Close()
				response, err := gateway.Admin.ReadOpenClawApprovals(ctx, &pb.ReadOpenClawApprovalsRequest{Path: path})
				if err != nil {
					return nil, errors.New(status.Convert(err).Message())
				}
				return response.Document, nil
			}
			report, err := openclaw.Import(options)
			if err != nil {
				return err
			}
			written := "Wrote"
			if options.DryRun {
				written = "Would write"
			} else {
				reload(ctx, dir)
			}
			printSection("Took", report.Took)
			printSection("Did not take", report.Skipped)
			printSection("Kept from Reins's own approvals", report.Kept)
			printSection("Left in the backup of Reins's own approvals", report.Dropped)
			printSection(written, report.Written)
			return nil
		}),
	}
	cmd.Flags().StringVar(&options.From, "from", "", "OpenClaw's state folder (default ~/.openclaw)")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "say what would be done, and write nothing")
	cmd.Flags().BoolVar(&options.Force, "force", false, "replace Reins's own files but for their deny and ask rules, and keep a backup of them")
	return group("import", "Copy settings from another program", "  reins import openclaw --dry-run", cmd)
}

func printSection(heading string, lines []string) {
	if len(lines) > 0 {
		fmt.Println(heading + ":")
	}
	for _, line := range lines {
		fmt.Println("  " + runview.OneLine(line, 2000))
	}
}
