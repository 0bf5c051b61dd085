package daemon

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/version"
)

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
