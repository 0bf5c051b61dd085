// Bench measures the built programs beside the floor, which is the same command
// started from Go as `bash -c`, and prints a Markdown table. It uses only the
// doors that users have, with default settings, and checks every result.
//
// What is measured is in workloads.go, and through what in doors.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// patience turns a workload that hangs into a failure.
const patience = 5 * time.Minute

type options struct {
	bin, only       string
	quick, noCgroup bool
}

func main() {
	var o options
	flag.StringVar(&o.bin, "bin", "bin", "the `folder` of the built programs")
	flag.StringVar(&o.only, "only", "", "run the workloads whose name has this `word`")
	flag.BoolVar(&o.quick, "quick", false, "take few samples: enough to see that it works, too few to quote")
	flag.BoolVar(&o.noCgroup, "no-cgroup", false, "contain commands as on a host with no usable cgroup")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	// The services would outlive us, so neither an interrupt nor a closed stdout may skip the clean-up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	chosen, err := choose(o.only)
	if err != nil {
		return err
	}
	out := &report{to: os.Stdout}
	// A workload that fails has no rows, and the others still run.
	var failures []error
	for _, w := range chosen {
		if err := runWorkload(ctx, o, w, out); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures...)
}

func choose(word string) ([]workload, error) {
	var names []string
	chosen := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool {
		names = append(names, w.name)
		return !strings.Contains(strings.ToLower(w.name), strings.ToLower(word))
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no workload has %q in its name; they are:\n  %s", word, strings.Join(names, "\n  "))
	}
	return chosen, nil
}

// runWorkload gives each workload a stack of its own, so that no figure depends on what ran before.
func runWorkload(ctx context.Context, o options, w workload, out *report) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return withRig(o, func(r *rig) error {
		if err := r.start(ctx); err != nil {
			return err
		}
		rows, err := w.measure(ctx, r)
		if errors.Is(err, errNoProc) {
			rows, err = append(rows, row{measure: err.Error()}), nil
		}
		if err != nil {
			return err
		}
		return out.add(r, w.name, rows)
	})
}
