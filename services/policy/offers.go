package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/policy/programs"
	"github.com/reins/reins/services/rulepattern"
)

// Offer is the rules that allow-always would store at one scope.
type Offer struct {
	Scope pb.Scope
	Rules []config.Rule
}

// Offers returns what allow-always can store, or why it can store nothing. The exact
// offer is always there and comes first. In a wider one, a segment that can't safely
// be widened that far keeps its narrower rule.
func (d *Decision) Offers() (offers []Offer, whyNone string) {
	if d.obstacle != "" || len(d.missed) == 0 {
		return nil, valid(cmp.Or(d.obstacle, "no allow rule is missing"))
	}
	var exact, prefix, program ruleSet
	var hasPrefix, hasProgram bool
	for _, s := range d.missed {
		if why := unstorable(s); why != "" {
			return nil, valid(quote(s.Text) + " can't be stored: " + why)
		}
		args, _ := s.known()
		pattern := rulepattern.QuoteGlob(cmp.Or(s.Program.Path, s.Program.Name))
		var rules []config.Rule
		for _, dir := range s.Dirs {
			rules = append(rules, config.Rule{Pattern: pattern, Args: args, Cwd: dir})
		}
		exact.add(rules)
		if lead := prefixPattern(s, args); lead != "" {
			rules, hasPrefix = []config.Rule{{Pattern: pattern, ArgPattern: lead}}, true
		}
		prefix.add(rules)
		if !s.Traits.Interpreter {
			rules, hasProgram = []config.Rule{{Pattern: pattern}}, true
		}
		program.add(rules)
	}
	offers = []Offer{{pb.Scope_SCOPE_EXACT, exact.rules}}
	if hasPrefix {
		offers = append(offers, Offer{pb.Scope_SCOPE_PREFIX, prefix.rules})
	}
	if hasProgram {
		offers = append(offers, Offer{pb.Scope_SCOPE_PROGRAM, program.rules})
	}
	return offers, ""
}

func unstorable(s *Segment) string {
	args, known := s.known()
	switch {
	case s.Traits.Shell && known && s.Traits.Script >= 0 && !s.Traits.InlineEval:
		script := args[s.Traits.Script]
		if !strings.Contains(script, "/") {
			script = "./" + script
		}
		return "it is a shell, which can run anything; an executable script can be stored if it is run as " + quote(script)
	case s.Traits.Shell:
		return "it is a shell, which can run anything"
	case s.Traits.Launcher:
		return "it is a wrapper, which runs other programs"
	case s.Traits.ReadsStdin:
		return "it is an interpreter that reads its program from stdin"
	case !known:
		return "an argument is not known before the run"
	case s.Program.Path != strings.TrimSpace(s.Program.Path):
		return "its name ends in a space"
	case slices.ContainsFunc(slices.Concat(args, s.Dirs, []string{s.Program.Path}), func(text string) bool { return !utf8.ValidString(text) }):
		return "it is not valid UTF-8"
	}
	return ""
}

// prefixPattern returns an argPattern for the segment's subcommand, or "".
func prefixPattern(s *Segment, args []string) string {
	n := s.Traits.Subcommand
	if n <= 0 || n > len(args) {
		return ""
	}
	// Joined by spaces, such arguments could not be told from others.
	if slices.ContainsFunc(args[:n], func(arg string) bool { return arg == "" || strings.ContainsFunc(arg, unicode.IsSpace) }) {
		return ""
	}
	if open := programs.Inspect(s.Program.Base(), s.Args[:n]); open.ReadsStdin || open.InlineEval {
		return ""
	}
	return "^" + regexp.QuoteMeta(strings.Join(args[:n], " ")) + wordEnd
}

// ruleSet keeps each rule once, in order.
type ruleSet struct {
	rules []config.Rule
	seen  map[string]bool
}

func (s *ruleSet) add(rules []config.Rule) {
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	for _, r := range rules {
		if key := describe(r); !s.seen[key] {
			s.seen[key] = true
			s.rules = append(s.rules, r)
		}
	}
}
