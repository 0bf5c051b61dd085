//go:build linux

package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// property is something that must hold under every fault.
type property string

const (
	runsOnce    property = "no command runs twice"
	runsAllowed property = "no command runs without its allow or approval"
	endsOnce    property = "an acknowledged run has exactly one end"
	tellsTruth  property = "a result says what happened"
	exactOutput property = "output is exact or its gap is counted"
	noOrphans   property = "no process outlives its run"
	noLeaks     property = "what a service uses returns to its baseline"
	staysUp     property = "services don't crash, and come back"
)

// tally is a heading under which things are counted.
type tally string

const (
	outcomes  tally = "outcomes"
	byKind    tally = "succeeded, by kind"
	byPlace   tally = "succeeded, by host"
	excuses   tally = "reasons that were given"
	faults    tally = "faults"
	outputs   tally = "output"
	succeeded       = "succeeded"
)

// maxShown bounds the violations that are printed for each property.
const maxShown = 20

// verdict collects what was counted and what was violated.
type verdict struct {
	began      time.Time
	mu         sync.Mutex
	counts     map[tally]map[string]int
	violations map[property][]string
}

func newVerdict() *verdict {
	return &verdict{began: time.Now(), counts: map[tally]map[string]int{}, violations: map[property][]string{}}
}

func (v *verdict) count(under tally, name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.counts[under] == nil {
		v.counts[under] = map[string]int{}
	}
	v.counts[under][name]++
}

func (v *verdict) violate(p property, format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	how := fmt.Sprintf(format, args...)
	if v.violations[p] = append(v.violations[p], how); len(v.violations[p]) <= maxShown {
		fmt.Printf("%s VIOLATED, %s: %.1000s\n", clock(), p, how)
	}
}

// clock is the time as the services log it.
func clock() string { return time.Now().Format("15:04:05.000") }

func (v *verdict) broken() (err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, p := range slices.Sorted(maps.Keys(v.violations)) {
		err = errors.Join(err, fmt.Errorf("violated %d times: %s", len(v.violations[p]), p))
	}
	return err
}

// unproven fails if so little has worked that a product which refuses everything might have done as well.
func (v *verdict) unproven(places []place) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	var missing []string
	for _, k := range kinds {
		if v.counts[byKind][k.name] == 0 {
			missing = append(missing, k.name)
		}
	}
	for _, p := range places {
		if v.counts[byPlace][string(p)] == 0 {
			missing = append(missing, string(p))
		}
	}
	if good, all := v.counts[outcomes][succeeded], sum(v.counts[outcomes]); 2*good < all {
		return fmt.Errorf("only %d of %d commands succeeded, which proves too little", good, all)
	} else if len(missing) > 0 {
		return fmt.Errorf("nothing is proved of these, since none succeeded: %s", strings.Join(missing, ", "))
	}
	return nil
}

func sum(counts map[string]int) (all int) {
	for _, count := range counts {
		all += count
	}
	return all
}

func (v *verdict) print() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, under := range []tally{faults, byKind, byPlace, outputs, excuses, outcomes} {
		fmt.Printf("\n%7d %s\n", sum(v.counts[under]), strings.ToUpper(string(under)))
		for _, name := range slices.Sorted(maps.Keys(v.counts[under])) {
			fmt.Printf("%7d   %s\n", v.counts[under][name], name)
		}
	}
	fmt.Printf("\n%d properties violated, after %s\n", len(v.violations), time.Since(v.began).Round(time.Second))
}
