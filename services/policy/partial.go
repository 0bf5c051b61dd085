package policy

import (
	"regexp/syntax"
	"strings"

	"github.com/reins/reins/services/policy/programs"
)

// maxLead is how much of the known start of the arguments is looked at.
const maxLead = 256

// wordEnd follows the words of a prefix grant.
const wordEnd = "(?: |$)"

// requiredLead returns the plain text after a pattern's ^, which spares most rules a match.
func requiredLead(pattern string) string {
	text, anchored := strings.CutPrefix(pattern, "^")
	if !anchored || strings.Contains(strings.TrimSuffix(text, wordEnd), "|") {
		return ""
	}
	end := strings.IndexFunc(text, func(c rune) bool { return c > '~' || strings.ContainsRune(`\.+*?()[]{}^$`, c) })
	switch {
	case end < 0:
		return text
	case strings.ContainsRune("*?{", rune(text[end])):
		end = max(end-1, 0) // the last character is optional
	}
	return text[:end]
}

// couldMatch reports whether a rule might match arguments of which only the start is known.
// It keeps a deny rule for `^push` away from `git commit -m "$(date)"`. In doubt it says yes.
func couldMatch(r *rule, args []programs.Arg) bool {
	var known []string
	for i, arg := range args {
		if !arg.Known {
			break
		}
		if r.Args != nil && (i >= len(r.Args) || r.Args[i] != arg.Text) {
			return false
		}
		known = append(known, arg.Text)
	}
	return canStartWith(r.ArgPattern, strings.Join(known, " "))
}

// canStartWith runs the pattern as an automaton over lead, and says no only if every path dies.
// It reads printable ASCII alone, on which Go's dialect agrees with ECMAScript.
func canStartWith(pattern, lead string) bool {
	for _, differs := range []string{"[]", "[^]", "[:", `\A`, `\Q`, `\p`, `\P`, `\a`, `\x{`} {
		if strings.Contains(pattern, differs) {
			return true
		}
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return true
	}
	prog, err := syntax.Compile(parsed.Simplify())
	if err != nil || prog.StartCond()&syntax.EmptyBeginText == 0 {
		return true
	}
	states := []uint32{uint32(prog.Start)}
	for i, c := range lead {
		if i > maxLead || c < ' ' || c > '~' {
			break
		}
		var next []uint32
		for seen := map[uint32]bool{}; len(states) > 0; states = states[1:] {
			if seen[states[0]] {
				continue
			}
			seen[states[0]] = true
			switch inst := &prog.Inst[states[0]]; inst.Op {
			case syntax.InstMatch:
				return true
			case syntax.InstFail:
			case syntax.InstAlt, syntax.InstAltMatch:
				states = append(states, inst.Out, inst.Arg)
			case syntax.InstCapture, syntax.InstNop, syntax.InstEmptyWidth:
				states = append(states, inst.Out)
			default:
				if inst.MatchRune(c) {
					next = append(next, inst.Out)
				}
			}
		}
		if states = next; len(states) == 0 {
			return false
		}
	}
	return true
}
