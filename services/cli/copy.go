package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/fleet"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/selector"
	"github.com/reins/reins/services/transfer"
)

// location is one side of a copy. Without a host it is on this machine.
type location struct{ host, path string }

// parseLocation reads HOST:PATH as scp does: a slash before the colon makes it a local path.
func parseLocation(text string) location {
	host, path, found := strings.Cut(text, ":")
	if !found || host == "" || strings.ContainsAny(host, `/\`) || filepath.VolumeName(text) != "" {
		return location{path: text}
	}
	return location{host, path}
}

type copyOptions struct {
	caller
	from, to location
	timeout  string
	asJSON   bool
	request  pb.ExecRequest
}

func copyCommand() *cobra.Command {
	var o copyOptions
	cmd := &cobra.Command{
		Use:   "cp [flags] SOURCE DESTINATION",
		Short: "Copy a file to or from a host",
		Long: "Copies one file, checks its SHA-256, and puts it in place whole or not at all. One side is NODE:PATH or gateway:PATH,\n" +
			"where a relative path starts at the workspace. Policy judges it as `cat -- PATH` or `cat > PATH`.",
		Example: `  reins cp app.tar web-1:/srv/releases/
  reins cp gateway:build/report.html .`,
		Args: o.parse,
		RunE: o.connected(func(ctx context.Context, gateway *client.Client, _ []string) error { return o.run(ctx, gateway) }),
	}
	o.flags(cmd)
	jsonFlag(cmd, &o.asJSON)
	cmd.Flags().StringVar(&o.timeout, "timeout", "0", "seconds, or a duration such as 5m; 0 is no limit")
	return cmd
}

func (o *copyOptions) parse(_ *cobra.Command, args []string) (err error) {
	if len(args) != 2 || args[0] == "" || args[1] == "" {
		return errors.New("give one source and one destination, as in: reins cp notes.txt NODE:notes.txt")
	}
	o.from, o.to = parseLocation(args[0]), parseLocation(args[1])
	switch host := cmp.Or(o.from.host, o.to.host); {
	case host == "":
		return errors.New("both sides are on this machine: write one as NODE:PATH or gateway:PATH")
	case o.from.host != "" && o.to.host != "":
		return errors.New("both sides name a host: copy through this machine in two steps, or put ./ before a local name with a colon")
	case selector.Is(host):
		return fmt.Errorf("%q is a selector, and a copy goes to or from one node: name it", host)
	case strings.EqualFold(host, "gateway"):
		o.request.Host = "gateway"
	default:
		o.request.Host, o.request.Node = "node", host
	}
	o.request.Envelope = o.envelope()
	o.request.TimeoutSeconds, err = parseSeconds(o.timeout)
	return err
}

func (o *copyOptions) run(ctx context.Context, gateway *client.Client) error {
	move := o.download
	if o.to.host != "" {
		move = o.upload
	}
	receipt, err := move(ctx, gateway)
	if err != nil {
		return err
	}
	// The path may be the host's word.
	receipt.Path = runview.OneLine(receipt.Path, 4096)
	if o.asJSON {
		return printJSON(receipt)
	} else if o.to.host != "" {
		receipt.Path = o.to.host + ":" + receipt.Path
	}
	_, err = fmt.Printf("%s: %d bytes, SHA-256 %s\n", receipt.Path, receipt.Size, receipt.SHA256)
	return err
}

// upload reads the file twice, so that an approval is for exactly this content.
func (o *copyOptions) upload(ctx context.Context, gateway *client.Client) (sent transfer.Receipt, err error) {
	file, err := transfer.Open(o.from.path)
	if err != nil {
		return sent, err
	}
	defer file.Close()
	if sent, err = transfer.Send(io.Discard, file); err != nil {
		return sent, err
	}
	o.request.Transfer = &pb.Transfer{Path: []byte(o.to.path), Upload: &pb.Transfer_Upload{
		Name: []byte(filepath.Base(o.from.path)), Size: sent.Size, Mode: uint32(sent.Mode), Sha256: sent.SHA256,
	}}
	interrupt := watchInterrupts(ctx)
	defer interrupt.close()
	written, err := o.exchange(interrupt, gateway, client.Stdio{Stdin: io.NewSectionReader(file, 0, sent.Size)})
	if err == nil && (written.SHA256 != sent.SHA256 || written.Size != sent.Size) {
		err = fmt.Errorf("%s says that it wrote other content than was sent", o.to.host)
	}
	return written, err
}

func (o *copyOptions) download(ctx context.Context, gateway *client.Client) (sent transfer.Receipt, err error) {
	// The name is never the host's to choose.
	name := o.from.path[strings.LastIndexAny(o.from.path, `/\`)+1:]
	if name == "" || name == "." || name == ".." || o.from.path == "~" {
		return sent, fmt.Errorf("%q is a directory, and only single files are copied: pack it with tar first", o.from.host+":"+o.from.path)
	}
	interrupt := watchInterrupts(ctx)
	defer interrupt.close()
	path := transfer.Destination(o.to.path, name)
	draft, err := transfer.Create(path)
	if err != nil {
		return sent, err
	}
	defer draft.Discard()
	o.request.Transfer = &pb.Transfer{Path: []byte(o.from.path)}
	if sent, err = o.exchange(interrupt, gateway, client.Stdio{Stdout: draft}); err != nil {
		return sent, err
	}
	sent.Path = path
	return sent, draft.Commit(sent)
}

// exchange runs the host's end of the copy, and returns its receipt.
func (o *copyOptions) exchange(interrupt *interrupts, gateway *client.Client, stdio client.Stdio) (receipt transfer.Receipt, err error) {
	stderr := fleet.NewCapture()
	stdio.Stderr, stdio.Pending = stderr, func(run *pb.Run) { notify(pendingNotice(run)) }
	run, err := interrupt.stream(gateway, &o.request, stdio)
	for _, warning := range run.GetWarnings() {
		notify("warning: " + warning)
	}
	host, said := cmp.Or(o.from.host, o.to.host), strings.TrimSpace(stderr.Output().Text)
	exited := run.GetExitReason() == pb.ExitReason_EXIT_REASON_EXIT
	switch {
	case exited && run.GetExitCode() == 0:
		if json.Unmarshal([]byte(said), &receipt) != nil {
			err = fmt.Errorf("%s gave no receipt for the copy: its reins-node may be too old", host)
		}
		receipt.Mode = receipt.Mode.Perm()
		return receipt, err
	case interrupt.code() != 0:
		return receipt, interrupt.code()
	case err != nil:
		return receipt, err
	case exited && said != "":
		return receipt, fmt.Errorf("on %s: %s", host, runview.OneLine(said, 2000))
	}
	return receipt, fmt.Errorf("the copy did not finish. %s", runview.Summary(run))
}
