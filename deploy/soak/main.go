//go:build linux

// Soak runs a seeded mix of commands on the built programs while it injects faults, and
// judges them by the marks that the commands leave and by the process table. See docs/reliability.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
)

type options struct {
	bin              string
	seed             uint64
	commands, faults int
	postgres         bool
}

func main() {
	var o options
	flag.StringVar(&o.bin, "bin", "bin", "the folder with the built programs")
	flag.Uint64Var(&o.seed, "seed", rand.Uint64N(1e6), "chooses the commands and the faults")
	flag.IntVar(&o.commands, "commands", 100_000, "the least number of commands")
	flag.IntVar(&o.faults, "faults", 500, "the number of faults")
	flag.BoolVar(&o.postgres, "postgres", false, "use a private PostgreSQL server in place of SQLite")
	flag.Parse()
	if err := o.run(); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func (o options) run() error {
	if flag.NArg() > 0 || o.commands < 1 || o.faults < 0 {
		return errors.New("give only flags, at least one command and no negative number of faults: see -help")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if !enterIsolation() {
		return isolate(ctx, os.Stdout, nil, os.Args[1:]...)
	}
	return soak(ctx, o)
}

// soak returns an error unless all held.
func soak(ctx context.Context, o options) (err error) {
	fmt.Printf("seed %d, %d commands, %d faults, PostgreSQL %t\n", o.seed, o.commands, o.faults, o.postgres)
	r, err := newRig(ctx, o)
	defer func() { err = errors.Join(err, r.close()) }()
	if err != nil {
		return err
	}
	defer r.verdict.print()
	baseline, err := r.warmUp(ctx)
	if err != nil {
		return err
	}
	r.loadUnderFaults(ctx)
	for _, check := range []func(context.Context) error{r.awaitQuiet, r.checkRecords, r.checkMarks, baseline.checkReturn} {
		if err := errors.Join(ctx.Err(), check(ctx)); err != nil {
			return err
		}
	}
	r.checkLogs()
	return errors.Join(r.verdict.broken(), r.verdict.unproven(r.places))
}
