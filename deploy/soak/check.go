//go:build linux

package main

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strconv"

	pb "github.com/reins/reins/proto/reins/v1"
)

// job returns the one that a word is the id of, or nil. The load must be over.
func (r *rig) job(word string) *job {
	if id, err := strconv.Atoi(word); err == nil && id >= firstID && id-firstID < len(r.jobs) {
		return r.jobs[id-firstID]
	}
	return nil
}

// awaitQuiet waits for the runs whose callers have gone to end, and then for each process and request for approval to be gone.
func (r *rig) awaitQuiet(ctx context.Context) error {
	if err := r.awaitPlaces(ctx); err != nil {
		return err
	}
	var running int
	var left []process
	var asking *pb.ListApprovalsResponse
	err := await(ctx, "quiet", func() bool {
		state, err := r.Status()
		running, left = state.Running, processesOf(func(word string) bool { return r.job(word) != nil })
		asking, _ = r.approver.ListApprovals(ctx, &pb.ListApprovalsRequest{Brief: true})
		return err == nil && running+len(left) == 0 && asking != nil && len(asking.Approvals) == 0
	})
	if len(left) > 0 {
		r.verdict.violate(noOrphans, "after the load there are %v", left)
	} else if err != nil {
		r.verdict.violate(endsOnce, "after the load %d runs go on, and these ask for approval: %v", running, asking)
	}
	return nil
}

// checkRecords compares the history and the audit log with what the callers were told.
func (r *rig) checkRecords(ctx context.Context) error {
	ends := map[string]int{}
	for request, more := (&pb.ListEntriesRequest{Limit: 1000, OldestFirst: true}), true; more; {
		page, err := insist(ctx, r.gateway.Audit.ListEntries, request)
		if err != nil {
			return err
		}
		for _, entry := range page.Entries {
			if entry.Kind == pb.AuditKind_AUDIT_KIND_RUN_ENDED || entry.Kind == pb.AuditKind_AUDIT_KIND_RUN_REFUSED {
				ends[entry.RunId]++
			}
		}
		request.Cursor, more = page.Cursor, page.More
	}
	stored := map[*job]bool{}
	for request, more := (&pb.SearchRunsRequest{Limit: 500}), true; more; {
		page, err := insist(ctx, r.gateway.History.SearchRuns, request)
		if err != nil {
			return err
		}
		for _, found := range page.Runs {
			if j := r.job(found.Run.Title); j != nil {
				if stored[j] = true; !j.told(found.Run) || ends[j.runID] != 1 {
					j.violate(endsOnce, "the audit log has %d ends of %v", ends[j.runID], found.Run)
				}
			}
		}
		request.Cursor, more = page.Cursor, page.Cursor != ""
	}
	for _, j := range r.jobs {
		if j.runID != "" && !stored[j] {
			j.violate(endsOnce, "the run %s is not in the history", j.runID)
		}
	}
	return nil
}

// checkMarks compares what the commands did with what they were allowed and said to do.
func (r *rig) checkMarks(context.Context) error {
	byID, err := r.marks.read()
	if err != nil {
		return err
	}
	for _, j := range r.jobs {
		words := byID[j.id]
		start, allow, over := slices.Index(words, markStart), slices.Index(words, markAllow), slices.Index(words, markOver)
		if start >= 0 && slices.Contains(words[start+1:], markStart) {
			j.violate(runsOnce, "its marks are %q", words)
		}
		if start >= 0 && j.kind.program != allowed && (allow < 0 || allow > start) {
			j.violate(runsAllowed, "its marks are %q", words)
		}
		if over >= 0 && over < len(words)-1 {
			j.violate(noOrphans, "its marks are %q", words)
		}
		if start >= 0 && (j.nothingRan || j.end.reason == denied) || j.end.reason == exits && !slices.Contains(words, markEnd) {
			j.violate(tellsTruth, "it was refused or ended as %v, and its marks are %q", j.end, words)
		}
	}
	return nil
}

var crash = regexp.MustCompile(`(?m)^.*(DATA RACE|panic|fatal error).*$`)

// checkLogs finds the crashes that a service has survived.
func (r *rig) checkLogs() {
	for _, s := range r.services {
		log, _ := os.ReadFile(s.logFile())
		if at := crash.FindIndex(log); at != nil {
			r.verdict.violate(staysUp, "%s: %s", s.name, log[at[0]:])
		}
	}
}
