package snapshot

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reins/reins/services/environ"
)

// Shorter values turn up in code by chance. The bar is higher for what is less
// likely to be a credential, such as a loop's "key".
const (
	minExported = 4
	minOther    = 8
)

// secrets recognizes text that embeds a credential.
type secrets struct {
	values []string
	// named matches NAME=value, --name value and "Name: value".
	named *regexp.Regexp
	// positional matches the ways to pass a password that do not say so.
	positional *regexp.Regexp
}

func newSecrets(st *state, hostEnv []string) *secrets {
	const value = `["']?([^\s"'$\x60;&|()<>\\]+)`
	s := &secrets{
		named: regexp.MustCompile(`(?:([\w-]+)(?:=|: +(?:Bearer +|Basic +|token +)?)|(--[\w-]+) +)` + value),
		positional: regexp.MustCompile(`\bcurl\b.* (?:-u|--user)[ =]*["']?[^\s:$]+:[^\s"'$]|` +
			`\b(?:mysql\w*|mariadb)\b.* -p["']?[^\s"'$]|\bsshpass +-p *["']?[^\s"'$]`),
	}
	note := func(name, value string, shortest int) {
		if len(value) >= shortest && environ.IsSecret(name, value) {
			s.values = append(s.values, value)
		}
	}
	for _, pair := range hostEnv {
		name, value, _ := strings.Cut(pair, "=")
		note(name, value, minExported)
	}
	for name, value := range st.exports {
		note(name, value, minExported)
	}
	for name, value := range st.variables {
		note(name, value, minOther)
	}
	for name, declaration := range st.declarations {
		if _, elements, ok := strings.Cut(declaration, " "+name+"=("); ok {
			for _, word := range words(elements) {
				note(name, word, minOther)
			}
		}
	}
	return s
}

func (s *secrets) in(text string) bool {
	if containsAny(text, s.values...) || strings.Contains(text, "PRIVATE KEY-----") ||
		containsAny(text, "curl", "mysql", "mariadb", "sshpass") && s.positional.MatchString(text) {
		return true
	}
	if slices.ContainsFunc(words(text), func(word string) bool {
		return !strings.Contains(word, "$") && environ.IsSecret("", word)
	}) {
		return true
	}
	return slices.ContainsFunc(s.named.FindAllStringSubmatch(text, -1), func(match []string) bool {
		name, value, shortest := match[1]+match[2], match[3], minOther
		if name == strings.ToUpper(name) || strings.HasSuffix(name, "password") {
			shortest = minExported
		}
		// Neither a path nor the next option is a credential.
		return len(value) >= shortest && !strings.ContainsAny(value[:1], "/~.-") && environ.IsSecret(name, value)
	})
}
