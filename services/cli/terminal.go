package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/keys"
	"github.com/reins/reins/services/runview"
)

// resetModes undoes what a program that is cut off may have left set: the
// alternate screen, a scroll region, colours, a hidden cursor and input modes.
const resetModes = "\x1b[?1047l\x1b7\x1b[r\x1b8\x1b[0m\x1b(B\x1b[?25h\x1b[?7h\x1b[4l\x1b[?1l\x1b>\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l"

func stdinIsTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// rawMode passes every key on, Ctrl-C too, until restore is called.
func rawMode() (restore func(), err error) {
	fd := int(os.Stdin.Fd())
	before, err := term.MakeRaw(fd)
	return func() { _ = term.Restore(fd, before) }, err
}

// windowSize returns nothing where the size is unknown.
func windowSize() (cols, rows *int32) {
	width, height, err := term.GetSize(int(os.Stdin.Fd()))
	if err != nil || width == 0 || height == 0 {
		return nil, nil
	}
	return new(int32(width)), new(int32(height))
}

// fitWindow gives a run's terminal the size of this one, and returns the size that it had.
func fitWindow(ctx context.Context, gateway *client.Client, id string) *pb.TerminalSize {
	cols, rows := windowSize()
	// A failure leaves the size as it was, which is all that can be done.
	response, _ := gateway.Process.Resize(ctx, &pb.ResizeRequest{SessionId: id, Cols: cols, Rows: rows})
	return response.GetPrevious()
}

// followWindow calls fitWindow after each change of size, until ctx ends.
func followWindow(ctx context.Context, gateway *client.Client, id string) {
	changed := make(chan os.Signal, 1)
	notifyOnResize(changed)
	go func() {
		defer signal.Stop(changed)
		for {
			select {
			case <-changed:
				fitWindow(ctx, gateway, id)
			case <-ctx.Done():
				return
			}
		}
	}()
}

// interactively returns a Stream that connects this terminal to the command's.
func interactively(gateway *client.Client) func(context.Context, *pb.ExecRequest, client.Stdio) (*pb.Run, error) {
	return func(ctx context.Context, request *pb.ExecRequest, stdio client.Stdio) (*pb.Run, error) {
		restore, err := rawMode()
		if err != nil {
			return nil, err
		}
		defer restore()
		request.Cols, request.Rows = windowSize()
		started := stdio.Started
		stdio.Stdin, stdio.Started = os.Stdin, func(run *pb.Run) {
			followWindow(ctx, gateway, run.RunId)
			started(run)
		}
		shown := term.IsTerminal(int(os.Stdout.Fd()))
		if shown {
			stdio.Term = cmp.Or(os.Getenv("TERM"), "xterm")
		}
		run, err := gateway.Stream(ctx, request, stdio)
		if shown && run != nil && run.ExitReason != pb.ExitReason_EXIT_REASON_EXIT {
			_, _ = os.Stdout.WriteString(resetModes)
		}
		return run, err
	}
}

var errDetached = errors.New("detached; the session goes on")

func (o *processOptions) attach() *cobra.Command {
	var detachKey string
	var readOnly bool
	cmd := &cobra.Command{
		Use: "attach SESSION", Short: "Join a session's terminal", Args: cobra.ExactArgs(1), ValidArgsFunction: o.completeSession,
		Long: "Shows a session's screen and passes your keys to it, until you press Ctrl-] or it ends.\n" +
			"What you type while the program has echo off, such as a password, reaches no output and no log.",
		RunE: o.connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			detach, err := keys.Encode("", nil, []string{detachKey})
			if err != nil || len(detach.Normal) != 1 {
				return fmt.Errorf("--detach-key %q is not one key such as C-]", detachKey)
			} else if !stdinIsTerminal() {
				return errors.New("attach needs a terminal: use `reins process log -f` or `screen`")
			}
			seen, err := gateway.Process.GetScreen(ctx, &pb.GetScreenRequest{SessionId: args[0]})
			if err != nil {
				return err
			}
			run := seen.Run
			if runview.Ended(run) {
				fmt.Println(seen.Screen.Text)
			} else if run, err = (attachment{gateway, run.RunId, detach.Normal[0], readOnly}).run(ctx); errors.Is(err, errDetached) {
				notify(err.Error())
				return nil
			} else if err != nil {
				return err
			}
			notify(runview.Summary(run))
			return nil
		}),
	}
	cmd.Flags().StringVar(&detachKey, "detach-key", "C-]", "the key that detaches")
	cmd.Flags().BoolVar(&readOnly, "read-only", false, "only watch: pass on no keys, and leave the size alone")
	return cmd
}

type attachment struct {
	gateway  *client.Client
	id       string
	detach   byte
	readOnly bool
}

// run returns the run once it has ended.
func (a attachment) run(outer context.Context) (*pb.Run, error) {
	restore, err := rawMode()
	if err != nil {
		return nil, err
	}
	defer restore()
	defer os.Stdout.WriteString(resetModes + "\x1b[999;1H\r\n")
	ctx, stop := signal.NotifyContext(outer, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if !a.readOnly {
		if before := fitWindow(ctx, a.gateway, a.id); before != nil {
			defer func() {
				ctx, cancel := context.WithTimeout(outer, time.Second)
				defer cancel()
				_, _ = a.gateway.Process.Resize(ctx, &pb.ResizeRequest{SessionId: a.id, Cols: &before.Cols, Rows: &before.Rows})
			}()
		}
		followWindow(ctx, a.gateway, a.id)
	}
	go func() { end(a.forwardKeys(ctx)) }()
	run, err := client.Persist(ctx, a.gateway, func() (*pb.Run, error) { return a.show(ctx) })
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return run, err
}

func (a attachment) show(ctx context.Context) (*pb.Run, error) {
	stream, err := a.gateway.Process.Attach(ctx, &pb.AttachRequest{SessionId: a.id})
	for err == nil {
		var message *pb.AttachResponse
		if message, err = stream.Recv(); message.GetFinished() != nil {
			return message.GetFinished(), nil
		} else if err == nil {
			_, err = os.Stdout.Write(message.GetOutput())
		}
	}
	return nil, err
}

// forwardKeys returns at the detach key, which works also while the host does not answer.
func (a attachment) forwardKeys(ctx context.Context) error {
	queue, sent := make(chan []byte, 1024), make(chan struct{})
	go func() {
		defer close(sent)
		for typed := range queue {
			// A key that the session can't take any more is dropped, as by a terminal whose program has gone.
			_ = a.gateway.Write(ctx, &pb.WriteRequest{SessionId: a.id, Data: typed})
		}
	}()
	defer func() {
		close(queue)
		select {
		case <-sent:
		case <-time.After(time.Second):
		}
	}()
	for buffer := make([]byte, 32<<10); ; {
		size, err := os.Stdin.Read(buffer)
		typed, _, detached := bytes.Cut(buffer[:size], []byte{a.detach})
		if len(typed) > 0 && !a.readOnly {
			queue <- bytes.Clone(typed)
		}
		if detached || errors.Is(err, io.EOF) {
			return errDetached
		} else if err != nil {
			return err
		}
	}
}
