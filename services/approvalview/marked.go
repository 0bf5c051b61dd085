package approvalview

import (
	"maps"
	"slices"

	pb "github.com/reins/reins/proto/reins/v1"
)

// Part is a stretch of a command, with its verdict unless that is allow.
type Part struct {
	Text    string `json:"text"`
	Verdict string `json:"verdict,omitempty"`
}

// Step is a segment as it would run, with what decided it.
type Step struct {
	Verdict string `json:"verdict"`
	Line    string `json:"line"`
	Reason  string `json:"reason,omitempty"`
	// Source is the rule or setting that decided, and where that is.
	Source string `json:"source,omitempty"`
	// Now says what its words would expand to.
	Now []string `json:"now,omitempty"`
}

// Marked is a judged command for a surface that can mark text. Its parts add up to the whole command.
type Marked struct {
	Parts []Part `json:"parts"`
	Steps []Step `json:"steps"`
}

// Mark cuts a command where its verdict changes. Where segments overlap, the strictest counts.
func Mark(command string, judgement *pb.Judgement) Marked {
	// opened counts, by offset and verdict, the segments that start there less those that end there.
	marked, opened := Marked{[]Part{}, []Step{}}, map[int]coverage{0: {}, len(command): {}}
	edge := func(offset int32, verdict pb.Verdict, change int) {
		at := min(max(int(offset), 0), len(command))
		opened[at] = opened[at].plus(verdict, change)
	}
	for _, segment := range judgement.GetSegments() {
		step := Step{Verdict: Verdict(segment.Verdict), Line: Visible(commandLine(segment)), Reason: segment.Reason}
		step.Source = source(&pb.Judgement_Segment{Rule: segment.Rule, Layer: segment.Layer})
		for _, e := range expansionsOf(segment) {
			if e.Now != "" {
				step.Now = append(step.Now, Visible(e.Word+" → "+e.Now))
			}
		}
		marked.Steps = append(marked.Steps, step)
		if segment.Verdict != pb.Verdict_VERDICT_ALLOW && segment.Start < segment.End {
			edge(segment.Start, segment.Verdict, 1)
			edge(segment.End, segment.Verdict, -1)
		}
	}
	var open coverage
	offsets := slices.Sorted(maps.Keys(opened))
	for i, end := range offsets[1:] {
		start := offsets[i]
		open = coverage{open.asks + opened[start].asks, open.denials + opened[start].denials}
		marked.Parts = append(marked.Parts, Part{Visible(command[start:end]), open.verdict()})
	}
	return marked
}

type coverage struct{ asks, denials int }

func (c coverage) plus(verdict pb.Verdict, change int) coverage {
	if verdict == pb.Verdict_VERDICT_DENY {
		return coverage{c.asks, c.denials + change}
	}
	return coverage{c.asks + change, c.denials}
}

func (c coverage) verdict() string {
	switch {
	case c.denials > 0:
		return Verdict(pb.Verdict_VERDICT_DENY)
	case c.asks > 0:
		return Verdict(pb.Verdict_VERDICT_ASK)
	}
	return ""
}

// Manner says for how long and how a command would run. A patch has none.
func Manner(subject *pb.Subject) string {
	if subject.Tool != "exec" {
		return ""
	}
	return manner(subject)
}
