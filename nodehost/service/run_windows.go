package service

import (
	"context"
	"fmt"
	"os"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"

	"github.com/reins/reins/services/home"
)

// Run calls serve for the service manager, until that says to stop. A Final error prevents a restart.
func Run(ctx context.Context, dir home.Dir, serve func(context.Context) error) error {
	// Go reports any user's logoff as SIGTERM, which must not stop a service.
	if err := svc.Run(name, handler{context.WithoutCancel(ctx), dir, serve}); err != nil {
		return fmt.Errorf("--%s is only for the service manager: %w", Flag, err)
	}
	return nil
}

type handler struct {
	ctx   context.Context
	dir   home.Dir
	serve func(context.Context) error
}

// Execute implements svc.Handler. The manager restarts a service that stops with any code but 0.
func (h handler) Execute(_ []string, requests <-chan svc.ChangeRequest, status chan<- svc.Status) (ownCode bool, code uint32) {
	if logTo(h.dir) != nil {
		return false, uint32(windows.ERROR_OPEN_FAILED)
	}
	ctx, stop := context.WithCancel(h.ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- h.serve(ctx) }()
	current := svc.Status{State: svc.Running, Accepts: svc.AcceptStop | svc.AcceptShutdown}
	for {
		status <- current
		select {
		case request := <-requests:
			if request.Cmd == svc.Stop || request.Cmd == svc.Shutdown {
				current = svc.Status{State: svc.StopPending, WaitHint: stopSeconds * 1000}
				stop()
			}
		case err := <-ended:
			if err != nil {
				fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
			}
			if err == nil || isFinal(err) || ctx.Err() != nil {
				return false, 0
			}
			return true, 1
		}
	}
}

// logTo gives the process a stderr, which a service lacks.
func logTo(dir home.Dir) error {
	if err := dir.Create(); err != nil {
		return err
	}
	log, err := os.OpenFile(logFile(dir), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	os.Stderr, hclog.DefaultOutput = log, log
	return windows.SetStdHandle(windows.STD_ERROR_HANDLE, windows.Handle(log.Fd()))
}
