package patch

// automaton finds runs of whole lines, many at once (Aho-Corasick, with lines as letters).
// A state stands for a prefix of some pattern, and state 0 for the empty one.
type automaton struct {
	letters  map[string]int32
	next     map[edge]int32
	fallback []int32 // by state: its longest proper suffix that is also a state
	final    []int32 // by pattern: the state that completes it
	key      func(string) string
}

type edge struct{ state, letter int32 }

// newAutomaton treats lines as equal when their keys are.
func newAutomaton(patterns [][]string, key func(string) string) *automaton {
	a := &automaton{
		letters: map[string]int32{}, next: map[edge]int32{},
		fallback: []int32{0}, final: make([]int32, len(patterns)), key: key,
	}
	growing := make([]int, len(patterns))
	for i := range growing {
		growing[i] = i
	}
	// Growing all patterns a line at a time numbers each state after its fallback.
	for depth := 0; len(growing) > 0; depth++ {
		longer := growing[:0]
		for _, i := range growing {
			if depth < len(patterns[i]) {
				a.final[i] = a.extend(a.final[i], key(patterns[i][depth]))
				longer = append(longer, i)
			}
		}
		growing = longer
	}
	return a
}

func (a *automaton) extend(state int32, key string) int32 {
	letter, ok := a.letters[key]
	if !ok {
		letter = int32(len(a.letters))
		a.letters[key] = letter
	}
	child, ok := a.next[edge{state, letter}]
	if !ok {
		child = int32(len(a.fallback))
		a.fallback = append(a.fallback, a.follow(a.fallback[state], letter))
		a.next[edge{state, letter}] = child
	}
	return child
}

func (a *automaton) follow(state, letter int32) int32 {
	for {
		if next, ok := a.next[edge{state, letter}]; ok || state == 0 {
			return next
		}
		state = a.fallback[state]
	}
}

func (a *automaton) step(state int32, line string) int32 {
	if letter, ok := a.letters[a.key(line)]; ok {
		return a.follow(state, letter)
	}
	return 0
}

// firstMatch returns where pattern first occurs at or after from, or -1. It reads no further.
func firstMatch(lines, pattern []string, from int, key func(string) string) int {
	a, state := newAutomaton([][]string{pattern}, key), int32(0)
	for i := from; i < len(lines); i++ {
		if state = a.step(state, lines[i]); state == a.final[0] {
			return i + 1 - len(pattern)
		}
	}
	return -1
}

// lastTwo holds the two greatest positions of a pattern. A missing one is negative.
type lastTwo struct{ last, previous int }

func (t *lastTwo) add(position int) {
	if position > t.last {
		t.last, t.previous = position, t.last
	} else if position < t.last {
		t.previous = max(t.previous, position)
	}
}

// survey returns where each pattern's last two occurrences start. That tells, for any line,
// whether none, one or several follow it, so no hunk has to read the rest of the file.
func survey(lines []string, patterns [][]string, key func(string) string) []lastTwo {
	a, state := newAutomaton(patterns, key), int32(0)
	ends := make([]lastTwo, len(a.fallback))
	for i, line := range lines {
		state = a.step(state, line)
		ends[state].add(i + 1)
	}
	a.spread(ends)
	starts := make([]lastTwo, len(patterns))
	for i, pattern := range patterns {
		end := ends[a.final[i]]
		starts[i] = lastTwo{end.last - len(pattern), end.previous - len(pattern)}
	}
	return starts
}

// spread credits each state's positions to its suffixes, which occur wherever it does.
func (a *automaton) spread(ends []lastTwo) {
	for s := len(ends) - 1; s > 0; s-- {
		ends[a.fallback[s]].add(ends[s].last)
		ends[a.fallback[s]].add(ends[s].previous)
	}
}

// surveyParts returns the last two lines that contain each part, with bytes as the letters.
// Lines lose their indentation, and a part that starts with "\n" must start its line.
func surveyParts(lines, parts []string) []lastTwo {
	patterns := make([][]string, len(parts))
	for i, part := range parts {
		for at := range len(part) {
			patterns[i] = append(patterns[i], part[at:at+1])
		}
	}
	a := newAutomaton(patterns, exact.key)
	ends := make([]lastTwo, len(a.fallback))
	for i, line := range lines {
		state, key := a.step(0, "\n"), indentation.key(line)
		for at := range len(key) {
			state = a.step(state, key[at:at+1])
			ends[state].add(i + 1)
		}
	}
	a.spread(ends)
	found := make([]lastTwo, len(parts))
	for i, state := range a.final {
		found[i] = lastTwo{ends[state].last - 1, ends[state].previous - 1}
	}
	return found
}
