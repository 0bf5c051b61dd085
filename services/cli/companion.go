package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/companion"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/pairing"
)

func companionCommand() *cobra.Command {
	var inDialog bool
	cmd := &cobra.Command{
		Use: "companion", Short: "Answer this node's requests, here on the device", Args: cobra.NoArgs,
		Long:    "Asks you about each request of a node that runs with --approve-on-device: at the terminal, or without one in a desktop dialog.",
		Example: "  reins-node --join CODE --approve-on-device &\n  reins companion",
		RunE: inHome(func(ctx context.Context, dir home.Dir) error {
			if membership, err := pairing.Load(dir.Paired()); err != nil {
				return err
			} else if membership == nil {
				return errors.New("this machine is not a node: run `reins-node --join CODE --approve-on-device`, or on a gateway use `reins approvals watch`")
			} else if !daemon.Node.Running(dir) {
				notify("reins-node is not running, so this waits for it")
			}
			node := &companion.Client{Home: dir}
			if !inDialog && stdinIsTerminal() {
				return watchApprovals(ctx, &watcher{approver: node, onDevice: true}, false)
			}
			dialog, err := companion.FindDialog()
			if err != nil {
				return err
			}
			return askInDialogs(ctx, node, dialog)
		}),
	}
	cmd.Flags().BoolVar(&inDialog, "dialog", false, "ask in a desktop dialog, even from a terminal")
	return cmd
}

// askInDialogs shows one request at a time, and closes the dialog of one that has ended.
func askInDialogs(ctx context.Context, requests inbox, dialog companion.Dialog) error {
	ctx, end := context.WithCancelCause(ctx)
	events, closed := follow(ctx, requests, end), make(chan struct{})
	var waiting []*pb.Approval
	var shown string
	var dismiss context.CancelFunc
	for {
		select {
		case approval := <-events:
			if approval.Resolution == nil {
				waiting = append(waiting, approval)
			} else if printOutcome(approval); approval.Id == shown {
				dismiss()
			} else {
				waiting = slices.DeleteFunc(waiting, func(other *pb.Approval) bool { return other.Id == approval.Id })
			}
		case <-closed:
			shown = ""
		case <-ctx.Done():
			if shown != "" {
				<-closed
			}
			return context.Cause(ctx)
		}
		if shown == "" && len(waiting) > 0 {
			open, stop := context.WithCancel(ctx)
			next := waiting[0]
			shown, dismiss, waiting = next.Id, stop, waiting[1:]
			go func() {
				defer stop()
				if err := askInDialog(open, requests, dialog, next); err != nil && open.Err() == nil {
					end(err)
				}
				closed <- struct{}{}
			}()
		}
	}
}

// askInDialog fails only if the dialog does.
func askInDialog(ctx context.Context, requests inbox, dialog companion.Dialog, approval *pb.Approval) error {
	// A dialog allows only once, so what "always" would store is left out.
	shown := proto.CloneOf(approval)
	shown.Subject.Offers, shown.Subject.WhyNoOffer = nil, ""
	for {
		opened := time.Now()
		decision, err := dialog.Ask(ctx, approvalview.Describe(shown))
		if err != nil || decision == pb.Decision_DECISION_UNSPECIFIED {
			return err
		} else if decision == pb.Decision_DECISION_ALLOW_ONCE && time.Since(opened) < readingTime {
			continue
		}
		if _, err := requests.Answer(ctx, approval.Id, &pb.Resolution{Decision: decision}); err != nil && ctx.Err() == nil {
			notify(status.Convert(err).Message())
		}
		return nil
	}
}
