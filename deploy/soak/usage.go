//go:build linux

package main

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/services/pause"
)

// resource is something that may leak, with the room that it has above its baseline.
type resource struct {
	name  string
	slack int
}

var (
	descriptors = resource{"descriptors", 20}
	goroutines  = resource{"goroutines", 20}
	heap        = resource{"KiB of heap", 8 << 10}
	// resident is for what lies outside Go's heap, and is given back only slowly.
	resident  = resource{"KiB resident", 128 << 10}
	processes = resource{"processes", 6}
	// diskSpace leaves out the databases, which keep each run's record.
	diskSpace = resource{"KiB on disk", 64}
)

type gauge struct {
	of string
	resource
}

type usage map[gauge]int

func (u usage) lower(to usage) {
	for g, value := range to {
		if before, known := u[g]; !known || value < before {
			u[g] = value
		}
	}
}

// baseline is the usage before the faults.
type baseline struct {
	*rig
	usage
}

// warmUp runs some of the commands without faults, so that pools and caches are part of the baseline.
func (r *rig) warmUp(ctx context.Context) (baseline, error) {
	least, err := r.measure(ctx)
	maps.DeleteFunc(least, func(g gauge, _ int) bool { return g.resource != diskSpace })
	r.load(ctx, func() bool { return r.issued() >= min(r.commands/5, 2000) })
	for looks := 0; looks < 10 && err == nil && pause.For(ctx, lookEvery); looks++ {
		var now usage
		now, err = r.measure(ctx)
		least.lower(now)
	}
	return baseline{r, least}, err
}

// checkReturn lets all output expire, and waits for pools to shrink and garbage to be collected.
func (b baseline) checkReturn(ctx context.Context) error {
	if err := b.configure(lease, time.Second); err != nil {
		return err
	}
	least := usage{}
	var err error
	_ = await(ctx, "the baseline", func() bool { // What is left over is reported below.
		var now usage
		now, err = b.measure(ctx)
		least.lower(now)
		return err == nil && len(b.exceeded(least)) == 0
	})
	for _, g := range b.exceeded(least) {
		b.verdict.violate(noLeaks, "%s: %d %s, after %d at first", g.of, least[g], g.name, b.usage[g])
	}
	var lines []string
	for g, value := range least {
		lines = append(lines, fmt.Sprintf("%-10s %-13s %7d %7d", g.of, g.name, b.usage[g], value))
	}
	slices.Sort(lines)
	fmt.Printf("\n%32s %7s\n%s\n", "before", "after", strings.Join(lines, "\n"))
	return err
}

func (b baseline) exceeded(now usage) (over []gauge) {
	for g, value := range now {
		if before, known := b.usage[g]; known && value > before+g.slack {
			over = append(over, g)
		}
	}
	return over
}

// measure asks the kernel, and Go's runtime for what only that knows.
func (r *rig) measure(ctx context.Context) (usage, error) {
	now, pids := usage{}, map[string]int{}
	for _, s := range r.services {
		var metrics string
		if err := await(ctx, "the metrics of "+s.name, func() bool {
			metrics = scrape(ctx, s.metrics)
			return figure(metrics, "go_goroutines") > 0 && figure(metrics, "go_memstats_heap_alloc_bytes") > 0
		}); err != nil {
			return nil, err
		}
		now[gauge{s.name, goroutines}], now[gauge{s.name, heap}] = figure(metrics, "go_goroutines"), figure(metrics, "go_memstats_heap_alloc_bytes")>>10
		pids[s.name] = s.pid()
	}
	for _, p := range r.places {
		if host := r.sandboxHost(p); host != nil {
			pids[string(p)] = host.Pid
			_ = host.Release()
		}
	}
	// The race detector's own memory only grows.
	build, err := buildinfo.ReadFile(r.services[0].argv[0])
	if err != nil {
		return nil, err
	}
	for name, pid := range pids {
		if open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)); err == nil {
			now[gauge{name, descriptors}] = len(open)
		}
		if !slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			now[gauge{name, resident}] = figure(readProc(pid, "status"), "RssAnon:")
		}
	}
	now[gauge{"all", processes}] = len(slices.DeleteFunc(processTable(), func(p process) bool { return strings.Contains(p.words[0], "postgres") }))
	for name := range diskSizes {
		if now[gauge{name, diskSpace}], err = usedBesideDatabases(diskPath(name)); err != nil {
			return nil, err
		}
	}
	return now, nil
}

// scrape returns "" if the service does not answer.
func scrape(ctx context.Context, address string) string {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

// usedBesideDatabases is in KiB, and includes files that were deleted and are still open.
func usedBesideDatabases(disk string) (int, error) {
	var whole unix.Statfs_t
	if err := unix.Statfs(disk, &whole); err != nil {
		return 0, err
	}
	used := int(whole.Blocks-whole.Bfree) * int(whole.Bsize)
	databases, err := filepath.Glob(filepath.Join(disk, "*.db*"))
	for _, path := range databases {
		var file unix.Stat_t
		if unix.Stat(path, &file) == nil {
			used -= int(file.Blocks) * 512
		}
	}
	// A database that has grown in between must not make it negative.
	return max(0, used>>10), err
}
