package rulepattern

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// CheckGlob reports whether pattern is a well-formed doublestar glob. On Windows a backslash
// separates folders and escapes nothing.
func CheckGlob(pattern string) error {
	if !doublestar.ValidatePattern(filepath.ToSlash(pattern)) {
		return errors.New(`it has an empty or unclosed "[", an unpaired "{" or "}", or a "\" at the end`)
	}
	return nil
}

// QuoteGlob returns a glob that matches just this path.
func QuoteGlob(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", "[*]", "?", "[?]", "[", "[[]", "{", "[{]", "}", "[}]").Replace(filepath.ToSlash(path))
}
