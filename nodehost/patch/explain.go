package patch

import (
	"fmt"
	"strings"
)

const (
	shownLines = 8
	shownBytes = 200
	// maxVotes bounds the work one line of a hunk causes in a repetitive file.
	maxVotes = 32
)

func (m *matcher) refuse(q query, reason string) error {
	return errorf(Mismatch, "%s: the hunk at patch line %d does not apply: %s", m.name, q.line, reason)
}

func (m *matcher) ambiguous(q query, what string, first, last int) error {
	return m.refuse(q, fmt.Sprintf("%s only loosely, and both at line %d and at line %d. Copy the file's lines exactly, or add context.",
		what, first+1, last+1))
}

func (m *matcher) outOfOrder(q query, reason string, from, at, length int) error {
	return m.refuse(q, fmt.Sprintf("%s after line %d, only at line %d. Hunks and @@ lines must follow the file's order without overlapping.\n%s",
		reason, from, at+1, excerpt(m.lines, at, at+length)))
}

// missing reports that pattern is not at or after from, and shows what comes closest.
func (m *matcher) missing(q query, reason string, pattern []string, from int) error {
	if at := firstMatch(m.lines, pattern, 0, indentation.key); 0 <= at && at < from {
		return m.outOfOrder(q, reason, from, at, len(pattern))
	}
	if len(m.lines) == 0 {
		return m.refuse(q, "the file is empty.")
	}
	start := closest(m.lines, pattern)
	same := 0
	for same < len(pattern) && start+same < len(m.lines) && indentation.key(pattern[same]) == indentation.key(m.lines[start+same]) {
		same++
	}
	if same < len(pattern) {
		reason += fmt.Sprintf(". Expected %q at line %d", clip(pattern[same]), start+same+1)
	}
	first := max(0, min(start+same, len(m.lines))-shownLines/2)
	return m.refuse(q, fmt.Sprintf("%s. The closest lines are:\n%s", reason, excerpt(m.lines, first, first+shownLines)))
}

// closest returns the start at which most of pattern's lines agree with the file's. If none
// does anywhere, the line most like pattern's longest decides.
func closest(lines, pattern []string) int {
	offsets, longest := map[string][]int{}, 0
	for i, line := range pattern {
		if key := indentation.key(line); key != "" && len(offsets[key]) < maxVotes {
			offsets[key] = append(offsets[key], i)
		}
		if len(line) > len(pattern[longest]) {
			longest = i
		}
	}
	type score struct{ votes, likeness int }
	scores := make([]score, len(lines))
	likeness := likenessTo(indentation.key(pattern[longest]))
	for i, line := range lines {
		key := indentation.key(line)
		for _, offset := range offsets[key] {
			if i >= offset {
				scores[i-offset].votes++
			}
		}
		if i >= longest {
			scores[i-longest].likeness = likeness(key)
		}
	}
	best := 0
	for i, s := range scores {
		if b := scores[best]; s.votes > b.votes || s.votes == b.votes && s.likeness > b.likeness {
			best = i
		}
	}
	return best
}

// likenessTo rates a line, from 0 to 1000, by the pairs of bytes it shares with want. What the
// line has besides counts for little, since authors cut lines short.
func likenessTo(want string) func(string) int {
	// For each of want's pairs, the last round that counted it.
	counted, round := new([256][256]int32), int32(1)
	for i := 1; i < len(want); i++ {
		counted[want[i-1]][want[i]] = round
	}
	return func(line string) int {
		round++
		shared := 0
		for i := 1; i < len(line); i++ {
			if last := &counted[line[i-1]][line[i]]; *last != 0 && *last != round {
				*last = round
				shared++
			}
		}
		return 8000 * shared / max(8*len(want)+len(line)-shared, 1)
	}
}

func excerpt(lines []string, start, end int) string {
	var shown []string
	for i := start; i < min(end, start+shownLines, len(lines)); i++ {
		shown = append(shown, fmt.Sprintf("%6d | %s", i+1, clip(lines[i])))
	}
	return strings.Join(shown, "\n")
}

// clip makes a line fit for a message: short, and valid UTF-8.
func clip(line string) string {
	if len(line) > shownBytes {
		line = line[:shownBytes] + "..."
	}
	return strings.ToValidUTF8(line, "\ufffd")
}
