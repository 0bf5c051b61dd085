package config

import (
	"regexp"
	"sync"
)

// matcher returns a test for a regular expression, which is compiled on first use: every start of the CLI would pay for it.
func matcher(expression string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	return func(text string) bool { return compiled().MatchString(text) }
}
