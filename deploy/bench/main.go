// Bench measures the built programs beside the floor, which is the same command
// started from Go as `bash -c`, and beside OpenSSH, and prints Markdown tables. It
// uses only the doors that users have, with default settings, and checks every result.
//
// What is measured is in workloads.go, through what in doors.go, and what it should come to in targets.go.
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
	bin, only, doors string
	quick, noCgroup  bool
}

func main() {
	var o options
	flag.StringVar(&o.bin, "bin", "bin", "the `folder` of the built programs")
	flag.StringVar(&o.only, "only", "", "run the workloads whose name has all these `words`, such as 'uname node'")
	flag.StringVar(&o.doors, "doors", "", "compare the floor with only these `doors`, such as 'gRPC Run,CLI'")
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
	for name := range strings.SplitSeq(o.doors, ",") {
		if name != "" && !slices.ContainsFunc(doors, func(d door) bool { return d.name == name }) {
			return fmt.Errorf("-doors: the report's table of doors has no column %q", name)
		}
	}
	out := &report{}
	// A workload that fails has no rows, and the others still run.
	var failures []error
	for _, w := range chosen {
		began := time.Now()
		rows, err := runWorkload(ctx, o, w, out)
		if err != nil {
			rows, failures = nil, append(failures, fmt.Errorf("%s: %w", w.name, err))
		}
		out.results = append(out.results, result{w.name, rows})
		fmt.Fprintf(os.Stderr, "%5.1f s  %s\n", time.Since(began).Seconds(), w.name)
		if ctx.Err() != nil {
			break
		}
	}
	_, err = fmt.Print(out)
	return errors.Join(append(failures, err)...)
}

func holdsWords(name, words string) bool {
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(words)), func(word string) bool { return !strings.Contains(strings.ToLower(name), word) })
}

func choose(words string) ([]workload, error) {
	var names []string
	chosen := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool {
		names = append(names, w.name)
		return !holdsWords(w.name, words)
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no workload has %q in its name; they are:\n  %s", words, strings.Join(names, "\n  "))
	}
	return chosen, nil
}

// runWorkload gives each workload a stack of its own, so that no figure depends on what ran before.
func runWorkload(ctx context.Context, o options, w workload, out *report) (rows []row, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = withRig(o, func(r *rig) (err error) {
		if err := r.start(ctx); err != nil {
			return err
		}
		out.heading = heading(r)
		if rows, err = w.measure(ctx, r); errors.Is(err, errNoProc) {
			rows, err = append(rows, row{measure: err.Error()}), nil
		}
		return err
	})
	return rows, err
}
