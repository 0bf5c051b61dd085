package daemon

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/version"
)

// MoveFlag makes a service move its database in place of serving.
const MoveFlag = "move-database"

// Main is the main function of a service that has a database.
func (s Service) Main(summary string, serve, move func(context.Context, *Instance) error) {
	moving := flag.Bool(MoveFlag, false, "move the state from SQLite to the PostgreSQL database in $"+home.DatabaseVariable+", and exit")
	s.Program(summary+"\n`reins up` starts it.\n", func(ctx context.Context, dir home.Dir) error {
		if flag.NArg() > 0 {
			return fmt.Errorf("unexpected argument %q: see --help", flag.Arg(0))
		} else if *moving {
			return s.Run(ctx, dir, move)
		}
		// Being stopped while it waits for its database is no failure.
		if err := s.Run(ctx, dir, serve); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	})
}

// Program parses the flags and calls run, whose context ends on SIGINT or SIGTERM. It exits on an error.
func (s Service) Program(usage string, run func(context.Context, home.Dir) error) {
	showVersion := flag.Bool("version", false, "print the version")
	flag.StringVar(&logLevel, "log-level", logLevel, "debug, info, warn or error")
	flag.StringVar(&logFormat, "log-format", logFormat, "text or json")
	flag.StringVar(&metricsListen, metricsFlag, "", "serve Prometheus metrics at this host:port (default $"+s.metricsVariable()+")")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "%s %s\nIts state is in $%s (default ~/.reins).\n\n", s, usage, home.Variable)
		flag.PrintDefaults()
	}
	flag.Parse()
	if *showVersion {
		fmt.Println(s, version.String())
		return
	}
	dir, err := home.Find()
	if err = cmp.Or(s.captureLogs(), err); err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, dir)
		stop()
	}
	if err != nil {
		s.Say(hclog.Error, err.Error())
		os.Exit(1)
	}
}

// Run calls serve as the one instance of the service in a home.
func (s Service) Run(ctx context.Context, dir home.Dir, serve func(context.Context, *Instance) error) error {
	level := hclog.LevelFromString(logLevel)
	if level == hclog.NoLevel {
		return fmt.Errorf("unknown log level %q: use debug, info, warn or error", logLevel)
	}
	instance, err := s.Claim(ctx, dir, s.logger(level))
	if err != nil {
		return err
	}
	defer instance.Close()
	instance.SetLinked(false)
	if err := cmp.Or(instance.noteSupervisor(), s.linkProvided(dir)); err != nil {
		return err
	}
	defer instance.stayCertified(ctx)()
	if ctx.Err() != nil {
		return nil
	}
	return serve(ctx, instance)
}
