// Package fleet groups the results of one command on many nodes, in bounded
// memory, and words them. It trusts nothing that a node says, and runs nothing.
package fleet

import (
	"cmp"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/runview"
)

const (
	// keptInAll bounds the text of all groups together.
	keptInAll = 64 << 20
	// These bound what else a node can make us keep.
	maxMessage  = 2000
	maxWarnings = 10
)

// Ending is how a command ended on a node, or why it did not run there.
type Ending struct {
	// Reason is a run's exit reason, or else offline, draining, not-started or error.
	Reason     string `json:"reason"`
	ExitCode   *int32 `json:"exitCode,omitempty"`
	ExitSignal string `json:"exitSignal,omitempty"`
	Summary    string `json:"summary"`
}

// Succeeded reports whether the command exited with 0.
func (e Ending) Succeeded() bool { return e.ExitCode != nil && *e.ExitCode == 0 }

// The endings of nodes that were not called.
var (
	Offline    = Ending{Reason: "offline", Summary: "Offline: nothing ran."}
	Draining   = Ending{Reason: "draining", Summary: "Draining: nothing ran."}
	NotStarted = Ending{Reason: "not-started", Summary: "Interrupted before its turn: nothing ran."}
)

// Node is what differs between the members of a group.
type Node struct {
	Name       string   `json:"name"`
	ID         string   `json:"id"`
	RunID      string   `json:"runId,omitempty"`
	DurationMs int64    `json:"durationMs"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Result is what happened on one node.
type Result struct {
	Node Node
	Ending
	Stdout, Stderr Output
}

// Skipped is the result of a node that was not called.
func Skipped(node runview.Node, why Ending) Result {
	empty := NewCapture().Output()
	return Result{Node{Name: node.Name, ID: node.ID}, why, empty, empty}
}

// Ran is the result of a call, which gave a run or an error.
func Ran(node runview.Node, run *pb.Run, err error, stdout, stderr Output) Result {
	result := Result{Node: Node{Name: node.Name, ID: node.ID, RunID: run.GetRunId(), DurationMs: run.GetDurationMs()}, Stdout: stdout, Stderr: stderr}
	switch {
	case status.Code(err) == codes.PermissionDenied:
		result.Ending = Ending{Reason: "denied", Summary: "Nothing ran: " + status.Convert(err).Message()}
	case err != nil:
		result.Ending = Ending{Reason: "error", Summary: "Error: " + status.Convert(err).Message()}
	default:
		result.Ending = Ending{runview.Reason(run), run.ExitCode, runview.OneLine(run.ExitSignal, maxMessage), runview.Summary(run)}
		for _, warning := range run.Warnings[:min(len(run.Warnings), maxWarnings)] {
			result.Node.Warnings = append(result.Node.Warnings, runview.OneLine(warning, maxMessage))
		}
	}
	result.Summary = runview.OneLine(result.Summary, maxMessage)
	return result
}

// Group is the nodes with the same ending and, byte for byte, the same output.
type Group struct {
	Nodes []Node `json:"nodes"`
	Ending
	Stdout Output `json:"stdout"`
	Stderr Output `json:"stderr"`
}

type groupKey struct{ reason, summary, stdout, stderr string }

// Results collects results. It is safe for concurrent use.
type Results struct {
	mu     sync.Mutex
	groups map[groupKey]*Group
	kept   int
}

// Add puts a result in its group.
func (r *Results) Add(result Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := groupKey{result.Reason, result.Summary, result.Stdout.SHA256, result.Stderr.SHA256}
	group := r.groups[key]
	if group == nil {
		group = &Group{Ending: result.Ending, Stdout: result.Stdout, Stderr: result.Stderr}
		if size := group.Stdout.kept() + group.Stderr.kept(); r.kept+size <= keptInAll {
			r.kept += size
		} else {
			group.Stdout, group.Stderr = group.Stdout.withoutText(), group.Stderr.withoutText()
		}
		if r.groups == nil {
			r.groups = map[groupKey]*Group{}
		}
		r.groups[key] = group
	}
	group.Nodes = append(group.Nodes, result.Node)
}

// Report is all results. Successes come first, so that failures end nearest the prompt, and then larger groups.
type Report struct {
	Total, Succeeded int
	Groups           []Group
}

// Report returns the results so far.
func (r *Results) Report() (report Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, group := range r.groups {
		slices.SortFunc(group.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
		if report.Total += len(group.Nodes); group.Succeeded() {
			report.Succeeded += len(group.Nodes)
		}
		report.Groups = append(report.Groups, *group)
	}
	slices.SortFunc(report.Groups, func(a, b Group) int {
		if a.Succeeded() == b.Succeeded() {
			return cmp.Or(cmp.Compare(len(b.Nodes), len(a.Nodes)), cmp.Compare(a.Nodes[0].Name, b.Nodes[0].Name))
		} else if a.Succeeded() {
			return -1
		}
		return 1
	})
	return report
}
