package patch

import (
	"fmt"
	"slices"
)

// place is where a hunk's old lines are in the file.
type place struct {
	start, end int
	tolerance  tolerance
	choice     *choice // nil unless it would have fitted elsewhere too
}

// choice is the line that was taken of several that match.
type choice struct {
	what string
	used int
	lastTwo
}

// matcher places one update's hunks, each after the one before.
type matcher struct {
	name     string
	lines    []string
	patterns [][]string            // every run of lines that may be looked for
	surveys  [tolerances][]lastTwo // of patterns; made on first use
	anchors  []string              // of all hunks
	parts    map[string][2]lastTwo // by anchor: the lines that start with it, and that contain it; made on first use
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
	m.anchors = append(m.anchors, h.anchors...)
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
	way, err := m.passAnchors(q)
	if err != nil {
		return place{}, err
	}
	from, doubt := way.from, way.doubt
	if len(q.old) == 0 {
		return m.placeInsertion(q, way)
	}
	for t := range tolerances {
		for variant, id := range q.oldIDs {
			pattern := m.patterns[id]
			tail := len(m.lines) - len(pattern)
			var start int
			var chosen *choice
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
				chosen = &choice{"a hunk", start, found}
			case found.last >= max(from-1, m.cursor): // authors often repeat the anchor as context
				if start = found.last; found.previous >= max(from-1, m.cursor) {
					chosen = &choice{"a hunk", start, found}
				}
			default:
				continue
			}
			return place{start, start + len(pattern), t, chosen}, nil
		}
	}
	if q.atEnd {
		return place{}, m.missing(q, "its lines are not the last in the file", q.old, from)
	}
	return place{}, m.missing(q, "its lines were not found", q.old, from)
}

// route is where a hunk's anchors lead.
type route struct {
	from int // the line after the last one
	// doubt is set if the outermost matches loosely in several places. Only lines that match
	// once can dispel it.
	doubt  error
	choice *choice // set if it matches exactly in several places
}

func (m *matcher) passAnchors(q query) (route, error) {
	way := route{from: m.cursor}
	for i, id := range q.anchorIDs {
		t := exact
		for t < tolerances && m.occurrences(id, t).last < way.from {
			t++
		}
		var at int
		switch {
		case t < tolerances:
			at = firstMatch(m.lines, m.patterns[id], way.from, t.key)
			switch found := m.occurrences(id, t); {
			case i > 0 || found.last == at:
			case t == exact:
				way.choice = &choice{"an @@ line", at, found}
			default:
				way.doubt = m.ambiguous(q, "its @@ line matches", at, found.last)
			}
		case m.passed[q.anchors[i]] && len(q.old) > 0:
			continue // a further hunk under the same heading
		default:
			var err error
			if at, err = m.partOfLine(q, id, way.from); err != nil {
				return route{}, err
			}
		}
		m.passed[q.anchors[i]], way.from = true, at+1
	}
	return way, nil
}

// partOfLine returns the only line from there on that starts with an anchor, or else contains it.
func (m *matcher) partOfLine(q query, id, from int) (int, error) {
	const reason = "its @@ line was not found"
	if m.occurrences(id, indentation).last >= 0 { // it is a whole line, but out of order
		return 0, m.missing(q, reason, m.patterns[id], from)
	}
	if m.parts == nil {
		var parts []string
		for _, anchor := range m.anchors {
			parts = append(parts, "\n"+indentation.key(anchor), indentation.key(anchor))
		}
		found := surveyParts(m.lines, parts)
		m.parts = map[string][2]lastTwo{}
		for i, anchor := range m.anchors {
			m.parts[anchor] = [2]lastTwo(found[2*i:])
		}
	}
	for _, found := range m.parts[m.patterns[id][0]] {
		switch {
		case found.previous >= from:
			return 0, m.ambiguous(q, "its @@ line matches", found.previous, found.last)
		case found.last >= from:
			return found.last, nil
		case found.last >= 0:
			return 0, m.outOfOrder(q, reason, from, found.last, 1)
		}
	}
	return 0, m.missing(q, reason, m.patterns[id], from)
}

// placeInsertion places a hunk that has only added lines.
func (m *matcher) placeInsertion(q query, way route) (place, error) {
	at := len(m.lines)
	switch {
	case q.atEnd:
	case way.doubt != nil:
		return place{}, way.doubt
	case len(q.anchors) > 0:
		return place{start: way.from, end: way.from, choice: way.choice}, nil
	case q.hint >= 0:
		if at = q.hint; at < way.from || at > len(m.lines) {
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

// choiceNote tells of the hunks that fitted in several places. It is empty if none did.
func choiceNote(name string, places []place) string {
	chosen := slices.DeleteFunc(slices.Clone(places), func(p place) bool { return p.choice == nil })
	if len(chosen) == 0 {
		return ""
	}
	c := chosen[0].choice
	lines := fmt.Sprintf("%d and %d", c.previous+1, c.last+1)
	if c.used < c.previous { // the survey knows only the last two
		lines = fmt.Sprintf("%d, %s, and perhaps between", c.used+1, lines)
	}
	note := fmt.Sprintf("%s: %s matches at lines %s; used %d", name, c.what, lines, c.used+1)
	if len(chosen) > 1 {
		note += fmt.Sprintf(" (%d hunks matched in several places)", len(chosen))
	}
	return note
}
