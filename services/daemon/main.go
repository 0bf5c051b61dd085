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

// Main is a service's main function. It parses the flags, claims the lock and
// calls serve, whose context ends on SIGINT or SIGTERM.
func (s Service) Main(summary string, serve func(context.Context, *Instance) error) {
	showVersion := flag.Bool("version", false, "print the version")
	level := flag.String("log-level", cmp.Or(os.Getenv("REINS_LOG_LEVEL"), "info"), "debug, info, warn or error")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "%s %s\n`reins up` starts it. Its state is in $%s (default ~/.reins).\n\n", s, summary, home.Variable)
		flag.PrintDefaults()
	}
	flag.Parse()
	if *showVersion {
		fmt.Println(s, version.String())
		return
	}
	if err := s.run(*level, serve); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", s, err)
		os.Exit(1)
	}
}

func (s Service) run(levelName string, serve func(context.Context, *Instance) error) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: see --help", flag.Arg(0))
	}
	level := hclog.LevelFromString(levelName)
	if level == hclog.NoLevel {
		return fmt.Errorf("unknown log level %q: use debug, info, warn or error", levelName)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := home.Find()
	if err != nil {
		return err
	}
	instance, err := s.Claim(ctx, dir, hclog.New(&hclog.LoggerOptions{Name: string(s), Level: level}))
	if err != nil {
		return err
	}
	defer instance.Close()
	return serve(ctx, instance)
}
