package policy

import (
	"path"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/reins/reins/services/rulepattern"
)

const globSpecials = `*?[]{}\`

// glob is a rule's pattern.
type glob struct {
	text    string
	bare    bool   // it has no slash, so it is matched against a name
	literal bool   // it has no wildcard
	name    string // its last element folded, if that is literal
	lead    string // its literal start folded, without ~
}

func newGlob(pattern string) glob {
	g := glob{text: filepath.ToSlash(strings.TrimSpace(pattern))}
	g.bare = !strings.Contains(g.text, "/")
	g.literal = !strings.ContainsAny(g.text, globSpecials)
	if name := path.Base(g.text); !strings.ContainsAny(name, globSpecials) {
		g.name = fold(name)
	}
	g.lead = fold(g.text)
	if !g.bare {
		g.lead = strings.TrimPrefix(g.lead, "~")
	}
	if i := strings.IndexAny(g.lead, globSpecials); i >= 0 {
		g.lead = g.lead[:i]
	}
	return g
}

// matchesName is for a bare pattern.
func (g glob) matchesName(name string, host Host) bool {
	spelled, ok := spell(g.text, name)
	if !ok || spelled == name {
		return ok
	}
	twin := host.Find(spelled)
	return twin == "" || host.Same(twin, host.Find(name))
}

// matchesPath is for a pattern with a slash.
func (g glob) matchesPath(file string, host Host) bool {
	file = filepath.ToSlash(file)
	spelled, ok := spell(expandHome(g.text, rulepattern.QuoteGlob(host.Home())), file)
	// A twin folder counts too, or any new file in /opt/TOOLS would pass for one of /opt/tools.
	for ; ok && spelled != file; spelled, file = path.Dir(spelled), path.Dir(file) {
		if host.Exists(spelled) {
			return host.Same(spelled, file)
		}
	}
	return ok
}

func expandHome(text, home string) string {
	if rest, ok := strings.CutPrefix(text, "~/"); ok && home != "" {
		return strings.TrimSuffix(home, "/") + "/" + rest
	}
	return text
}

// spell matches without regard to letter case, and returns text as the pattern spells it.
func spell(pattern, text string) (string, bool) {
	if doublestar.MatchUnvalidated(pattern, text) {
		return text, true
	}
	folded := fold(text)
	if !doublestar.MatchUnvalidated(fold(pattern), folded) {
		return "", false
	}
	spelled, from := []byte(text), 0
	runs := strings.FieldsFunc(pattern, func(c rune) bool { return c == ',' || strings.ContainsRune(globSpecials, c) })
	for i, run := range runs {
		at := strings.Index(folded[from:], fold(run))
		if i == len(runs)-1 && strings.HasSuffix(pattern, run) {
			at = strings.LastIndex(folded[from:], fold(run))
		}
		if at >= 0 {
			copy(spelled[from+at:], run)
			from += at + len(strings.TrimSuffix(run, "/")) // around **, two runs can share a slash
		}
	}
	// Without the pattern's own spelling, a twin can't be ruled out.
	return string(spelled), doublestar.MatchUnvalidated(pattern, string(spelled))
}

// fold lowers the case of text and keeps every byte in its place.
func fold(text string) string {
	var folded []byte
	for i, c := range text {
		if lower := unicode.ToLower(c); lower != c && utf8.RuneLen(lower) == utf8.RuneLen(c) {
			if folded == nil {
				folded = []byte(text)
			}
			utf8.EncodeRune(folded[i:], lower)
		}
	}
	if folded == nil {
		return text
	}
	return string(folded)
}
