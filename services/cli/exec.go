package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/signals"
	"github.com/reins/reins/services/umask"
)

// Exit codes of `reins exec` that are not the command's own.
const (
	exitTimeout = 124
	exitFailure = 125
	exitDenied  = 126
	exitSignal  = 128
)

func failureCode(err error) int {
	if status.Code(err) == codes.PermissionDenied {
		return exitDenied
	}
	return exitFailure
}

type execOptions struct {
	caller
	request        pb.ExecRequest
	env            []string
	timeout        string
	idempotencyKey string
	noStdin        bool
	sandbox        bool
	fleet          fleetOptions
}

func execCommand() *cobra.Command {
	options := execOptions{lends: true}
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND",
		Short: "Run a command as a pipe would",
		Long: "Runs a command in this directory and streams its output. One argument is a shell command; several are an argv.\n" +
			"Exits with the command's code, or 128+N for a signal, 124 for a timeout, 125 for a failure of Reins and 126 when denied.\n" +
			"With --nodes it runs on every matching node, groups equal results, and exits with 1 unless all succeeded.",
		Example: `  reins exec -- 'make test 2>&1 | tail'
  reins exec --timeout 5m -e CGO_ENABLED=0 -- go build ./...
  tar c src | reins exec -- sha256sum
  reins exec --nodes 'role=web,zone!=a' -- uptime`,
		Args: func(cmd *cobra.Command, args []string) error {
			return cmp.Or(options.fleet.check(cmd, &options.request), options.parse(cmd, args))
		},
		RunE: options.connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			if options.fleet.selector != "" {
				return options.runOnFleet(ctx, gateway)
			}
			return options.run(ctx, gateway)
		}),
	}
	options.placeFlags(cmd)
	options.fleet.flags(cmd)
	flags, request := cmd.Flags(), &options.request
	flags.StringVar(&options.timeout, "timeout", "", "seconds, or a duration such as 5m; 0 is no limit (default tools.exec.timeoutSeconds)")
	flags.StringVar(&request.Title, "title", "", "a label for the run")
	flags.StringVar(&options.idempotencyKey, "idempotency-key", "", "a repeat with this key rejoins the first run")
	flags.BoolVarP(&request.Pty, "pty", "t", false, "run in a terminal, as ssh -t does")
	flags.BoolVarP(&options.noStdin, "no-stdin", "n", false, "don't read stdin")
	return cmd
}

// placeFlags are those that say who runs a command, where and with which variables.
func (o *execOptions) placeFlags(cmd *cobra.Command) {
	o.flags(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	sandboxFlag(cmd, &o.sandbox)
	flags.StringVarP(&o.request.Workdir, "workdir", "C", "", "run in this directory")
	flags.StringArrayVarP(&o.env, "env", "e", nil, "set NAME=value, or pass on NAME")
	flags.StringVar(&o.request.Host, "host", "", "auto, sandbox, gateway or node")
	flags.StringVar(&o.request.Node, "node", "", "a node's name, id or address, or a selector such as role=web")
}

// parse fills in the request from the arguments and flags.
func (o *execOptions) parse(cmd *cobra.Command, args []string) (err error) {
	if len(args) == 0 {
		return fmt.Errorf("give a command, as in: %s -- 'echo hello'", cmd.CommandPath())
	}
	request := &o.request
	if len(args) == 1 {
		request.CommandBytes = []byte(args[0])
	} else {
		request.Argv = toBytes(args)
	}
	request.Env = map[string]string{}
	for _, pair := range o.env {
		name, value, given := strings.Cut(pair, "=")
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return fmt.Errorf("--env %q is not set here: give NAME=value", name)
			}
		}
		if request.Env[name] = value; !utf8.ValidString(name + value) {
			return fmt.Errorf("--env %q is not UTF-8: export it instead", name)
		}
	}
	if !utf8.ValidString(request.Workdir) {
		return errors.New("--workdir is not UTF-8: change to that directory instead")
	}
	if o.timeout != "" {
		if request.TimeoutSeconds, err = parseSeconds(o.timeout); err != nil {
			return err
		}
	}
	request.Envelope = o.envelope()
	request.Envelope.IdempotencyKey = o.idempotencyKey
	if request.Envelope.Launch, err = launch(); err == nil && o.sandbox {
		err = sandboxed(request.Envelope.Launch)
	}
	return err
}

func parseSeconds(text string) (*float64, error) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		return &seconds, nil
	}
	duration, err := time.ParseDuration(text)
	if err != nil {
		return nil, fmt.Errorf("--timeout %q is neither seconds nor a duration such as 5m", text)
	}
	return new(duration.Seconds()), nil
}

// launch lends this program's directory and environment, unless the host is on another machine.
func launch() (*pb.Launch, error) {
	if remote, err := remoteContext(); remote != nil || err != nil || daemon.Apart() {
		return nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("the current directory can't be used: %w", err)
	}
	return &pb.Launch{Dir: []byte(dir), Env: toBytes(os.Environ()), Umask: new(umask.Get())}, nil
}

func toBytes(texts []string) [][]byte {
	converted := make([][]byte, len(texts))
	for i, text := range texts {
		converted[i] = []byte(text)
	}
	return converted
}

func (o *execOptions) run(ctx context.Context, gateway *client.Client) error {
	interrupt := watchInterrupts(ctx)
	interrupt.mayBlock = true
	stream := gateway.Stream
	if o.request.Pty && !o.noStdin && stdinIsTerminal() {
		stream = interactively(gateway)
	}
	run, err := interrupt.streamBy(stream, gateway, &o.request, client.Stdio{
		Stdin: o.stdin(), Stdout: os.Stdout, Stderr: os.Stderr, Pending: func(run *pb.Run) { notify(pendingNotice(run)) },
	})
	if code := interrupt.code(); code != 0 {
		return code
	} else if err != nil {
		return err
	}
	return conclude(run)
}

func pendingNotice(run *pb.Run) string {
	if strings.HasSuffix(run.ApprovalReason, approvalview.OwnerOnly) {
		return runview.Summary(run)
	}
	return runview.Summary(run) + " Decide with `reins approve " + run.ApprovalId + " allow-once` or `reins approvals watch`."
}

// stdin returns what to forward: a pipe or a file, but not a terminal.
func (o *execOptions) stdin() io.Reader {
	ours, _ := os.Stdin.Stat()
	null, _ := os.Stat(os.DevNull)
	if o.noStdin || stdinIsTerminal() || os.SameFile(ours, null) {
		return nil
	}
	return os.Stdin
}

// conclude says what the command's own output can't, and returns the exit code.
func conclude(run *pb.Run) error {
	for _, warning := range run.Warnings {
		notify("warning: " + warning)
	}
	if run.ExitReason == pb.ExitReason_EXIT_REASON_EXIT {
		return exitCode(run.GetExitCode())
	}
	number := signals.Number(run.ExitSignal)
	// As in a shell, the exit code alone tells of a signal.
	if run.ExitReason != pb.ExitReason_EXIT_REASON_SIGNAL || number == 0 {
		notify(runview.Summary(run))
	}
	switch {
	case run.ExitReason == pb.ExitReason_EXIT_REASON_OVERALL_TIMEOUT:
		return exitCode(exitTimeout)
	case run.ExitReason == pb.ExitReason_EXIT_REASON_DENIED:
		return exitCode(exitDenied)
	case run.ExitReason == pb.ExitReason_EXIT_REASON_LOST || number == 0:
		return exitCode(exitFailure)
	}
	return exitCode(exitSignal + number)
}
