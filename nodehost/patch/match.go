package patch

import (
	"fmt"
	"slices"
)

// place is where a hunk's old lines are in the file.
type place struct {
	start, end int
	tolerance  tolerance
}

// matcher places one update's hunks, each after the one before.
type matcher struct {
	name     string
	lines    []string
	patterns [][]string            // every run of lines that may be looked for
	surveys  [tolerances][]lastTwo // of patterns; made on first use
	cursor   int                   // no hunk may start before this line
	passed   map[string]bool       // anchors that earlier hunks have used
}

// query is a hunk with its patterns, as indexes into matcher.patterns.
type query struct {
	*hunk
	anchorIDs []int
	oldIDs    []int // with its spare lines, then without
}

// match returns a place for each hunk.
func match(name string, lines []string, hunks []hunk) ([]place, error) {
	m := matcher{name: name, lines: lines, passed: map[string]bool{}}
	queries := make([]query, len(hunks))
	for i := range hunks {
		queries[i] = m.register(&hunks[i])
	}
	places := make([]place, len(hunks))
	for i, q := range queries {
		var err error
		if places[i], err = m.place(q); err != nil {
			return nil, err
		}
		m.cursor = places[i].end
	}
	return places, nil
}

func (m *matcher) register(h *hunk) query {
	add := func(ids []int, pattern []string) []int {
		m.patterns = append(m.patterns, pattern)
		return append(ids, len(m.patterns)-1)
	}
	q := query{hunk: h}
	for i := range h.anchors {
		q.anchorIDs = add(q.anchorIDs, h.anchors[i:i+1])
	}
	if len(h.old) > 0 {
		q.oldIDs = add(q.oldIDs, h.old)
	}
	if h.spare > 0 {
		q.oldIDs = add(q.oldIDs, h.old[:len(h.old)-h.spare])
	}
	return q
}

func (m *matcher) occurrences(id int, t tolerance) lastTwo {
	if m.surveys[t] == nil {
		m.surveys[t] = survey(m.lines, m.patterns, t.key)
	}
	return m.surveys[t][id]
}

func (m *matcher) fits(pattern []string, start int, t tolerance) bool {
	return start >= m.cursor && start+len(pattern) <= len(m.lines) &&
		slices.EqualFunc(pattern, m.lines[start:start+len(pattern)], func(a, b string) bool { return t.key(a) == t.key(b) })
}

func (m *matcher) place(q query) (place, error) {
	from, doubt, err := m.passAnchors(q)
	if err != nil {
		return place{}, err
	}
	if len(q.old) == 0 {
		return m.placeInsertion(q, from, doubt)
	}
	for t := range tolerances {
		for variant, id := range q.oldIDs {
			pattern := m.patterns[id]
			tail := len(m.lines) - len(pattern)
			var start int
			switch found := m.occurrences(id, t); {
			case (q.atEnd || q.oldOpen || q.newOpen) && found.last == tail && tail >= max(from-1, m.cursor):
				start = tail
			case q.atEnd:
				continue
			case q.hint >= from && m.fits(pattern, q.hint, t):
				start = q.hint
			case found.previous >= from:
				start = firstMatch(m.lines, pattern, from, t.key)
				if t != exact || variant > 0 {
					return place{}, m.ambiguous(q, "its lines match", start, found.last)
				}
				if doubt != nil {
					return place{}, doubt
				}
			case found.last >= max(from-1, m.cursor): // authors often repeat the anchor as context
				start = found.last
			default:
				continue
			}
			return place{start, start + len(pattern), t}, nil
		}
	}
	if q.atEnd {
		return place{}, m.missing(q, "its lines are not the last in the file", q.old, from)
	}
	return place{}, m.missing(q, "its lines were not found", q.old, from)
}

// passAnchors returns the line after the hunk's last anchor. An outermost anchor that matches
// loosely in several places yields a doubt, which only lines that match once can dispel.
func (m *matcher) passAnchors(q query) (from int, doubt, err error) {
	from = m.cursor
	for i, id := range q.anchorIDs {
		t := exact
		for t < tolerances && m.occurrences(id, t).last < from {
			t++
		}
		if t == tolerances {
			if m.passed[q.anchors[i]] && len(q.old) > 0 {
				continue // a further hunk under the same heading
			}
			return 0, nil, m.missing(q, "its @@ line was not found", m.patterns[id], from)
		}
		at := firstMatch(m.lines, m.patterns[id], from, t.key)
		if last := m.occurrences(id, t).last; i == 0 && t != exact && last != at {
			doubt = m.ambiguous(q, "its @@ line matches", at, last)
		}
		m.passed[q.anchors[i]], from = true, at+1
	}
	return from, doubt, nil
}

// placeInsertion places a hunk that has only added lines.
func (m *matcher) placeInsertion(q query, from int, doubt error) (place, error) {
	at := len(m.lines)
	switch {
	case q.atEnd:
	case doubt != nil:
		return place{}, doubt
	case len(q.anchors) > 0:
		at = from
	case q.hint >= 0:
		if at = q.hint; at < from || at > len(m.lines) {
			return place{}, m.refuse(q, fmt.Sprintf("it cannot go after line %d. Add context lines.", at))
		}
	}
	return place{start: at, end: at}, nil
}

// looseNote tells of the hunks that did not match exactly. It is empty if all did.
func looseNote(name string, places []place) string {
	loose := slices.DeleteFunc(slices.Clone(places), func(p place) bool { return p.tolerance == exact })
	if len(loose) == 0 {
		return ""
	}
	note := fmt.Sprintf("%s: the hunk at line %d matched only loosely, ignoring %s", name, loose[0].start+1, loose[0].tolerance)
	if len(loose) > 1 {
		note += fmt.Sprintf(" (%d hunks were loose in all)", len(loose))
	}
	return note
}
