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

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/keys"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/textview"
)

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
		// Until the command starts, Ctrl-C is for this program.
		restore := func() {}
		defer func() { restore() }()
		request.Cols, request.Rows = windowSize()
		started := stdio.Started
		stdio.Stdin, stdio.Started = os.Stdin, func(run *pb.Run) {
			if undo, err := rawMode(); err == nil {
				restore = undo
			}
			followWindow(ctx, gateway, run.RunId)
			started(run)
		}
		shown := term.IsTerminal(int(os.Stdout.Fd()))
		if shown {
			stdio.Term = cmp.Or(os.Getenv("TERM"), "xterm")
		}
		run, err := gateway.Stream(ctx, request, stdio)
		if shown && run != nil && run.ExitReason != pb.ExitReason_EXIT_REASON_EXIT {
			_, _ = os.Stdout.WriteString(textview.ResetModes)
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
	defer os.Stdout.WriteString(textview.ResetModes + "\x1b[999;1H\r\n")
	ctx, stop := signal.NotifyContext(outer, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if !a.readOnly {
		if before := fitWindow(ctx, a.gateway, a.id); before != nil {
			defer func() {
				ctx, cancel := context.WithTimeout(outer, time.Second)
				defer cancel()
				// A size that the agent has chosen meanwhile stays.
				cols, rows := windowSize()
				if now, err := a.gateway.Process.GetScreen(ctx, &pb.GetScreenRequest{SessionId: a.id}); err != nil || cols == nil ||
					!proto.Equal(now.Screen.Size, &pb.TerminalSize{Cols: *cols, Rows: *rows}) {
					return
				}
				_, _ = a.gateway.Process.Resize(ctx, &pb.ResizeRequest{SessionId: a.id, Cols: &before.Cols, Rows: &before.Rows})
			}()
		}
		followWindow(ctx, a.gateway, a.id)
	}
	go func() { end(a.forwardKeys(ctx)) }()
	run, err := a.gateway.Persist(ctx, func() (*pb.Run, error) { return a.show(ctx) })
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
			select {
			case queue <- bytes.Clone(typed):
			case <-time.After(time.Second):
				return errors.New("the session takes no more input")
			}
		}
		if detached || errors.Is(err, io.EOF) {
			return errDetached
		} else if err != nil {
			return err
		}
	}
}
