package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/reins/reins/services/fleet"
	"github.com/reins/reins/services/runview"
)

const eraseLine = "\r\x1b[K"

type nodeState int

const (
	nodeRunning nodeState = iota
	nodeAsking
)

// drawsOn reports whether a file is a terminal that takes escape codes.
func drawsOn(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// fleetProgress keeps one line on stderr up to date, if that is a terminal.
type fleetProgress struct {
	shown bool
	total int

	// mu also keeps messages and the line apart on stderr.
	mu           sync.Mutex
	active       map[string]nodeState
	done, failed int
}

func newFleetProgress(total int) *fleetProgress {
	return &fleetProgress{shown: drawsOn(os.Stderr), total: total, active: map[string]nodeState{}}
}

func (p *fleetProgress) set(name string, state nodeState) {
	p.redraw(func() { p.active[name] = state })
}

func (p *fleetProgress) ended(result fleet.Result) {
	p.redraw(func() {
		delete(p.active, result.Node.Name)
		if p.done++; !result.Succeeded() {
			p.failed++
		}
	})
}

// say writes a message above the line.
func (p *fleetProgress) say(message string) {
	p.redraw(func() { notify(runview.OneLine(message, 2000)) })
}

func (p *fleetProgress) close() { p.redraw(func() { p.shown = false }) }

func (p *fleetProgress) redraw(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		fmt.Fprint(os.Stderr, eraseLine)
	}
	if change(); !p.shown {
		return
	}
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width < 10 {
		width = 80
	}
	// A line that wraps can't be erased.
	fmt.Fprint(os.Stderr, runview.OneLine(p.line(), width-4))
}

func (p *fleetProgress) line() string {
	line := fmt.Sprintf("%d/%d done", p.done, p.total)
	if p.failed > 0 {
		line += fmt.Sprintf(", %d failed", p.failed)
	}
	names := map[nodeState][]string{}
	for _, name := range slices.Sorted(maps.Keys(p.active)) {
		names[p.active[name]] = append(names[p.active[name]], name)
	}
	if asking := names[nodeAsking]; len(asking) > 0 {
		line += fmt.Sprintf(", %d waiting for approval", len(asking))
	}
	if running := names[nodeRunning]; len(running) > 0 {
		line += fmt.Sprintf(", %d running: %s", len(running), strings.Join(running, " "))
	}
	return line
}
