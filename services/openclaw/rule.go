package openclaw

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/reins/reins/services/config"
)

// convertRule returns a rule that admits no more in Reins than the entry does in OpenClaw, or why
// there is none.
func convertRule(rule config.Rule) (_ config.Rule, whyNot string) {
	const again = "; approve the command again when Reins asks"
	pattern := filepath.ToSlash(strings.TrimSpace(rule.Pattern))
	switch target := linkTarget(pattern); {
	case rule.Inactive() != "":
		return rule, rule.Inactive() + again
	case rule.Source == config.SourceAllowAlways:
		return rule, "it is an old approval that OpenClaw no longer honours" + again
	case pattern == "*" && rule.ArgPattern != "", strings.Contains(pattern, `\`), !anchored(pattern):
		return rule, "it matches nothing in OpenClaw"
	case target != "":
		return rule, fmt.Sprintf("OpenClaw matches only the target of a link, so this admits nothing there; to admit it, allow %q", target)
	}
	rule.Pattern = convertGlob(pattern)
	if field, problem := rule.Check(); problem != "" {
		return rule, "the entry" + strings.Replace(field, ".", "'s ", 1) + " " + problem
	}
	return rule, ""
}

// anchored reports whether a pattern is a bare name, or could match an absolute path.
func anchored(pattern string) bool {
	return !strings.ContainsAny(pattern, "/~") || filepath.IsAbs(pattern) ||
		strings.HasPrefix(pattern, "~/") || strings.HasPrefix(pattern, "**")
}

// linkTarget returns where a path without wildcards leads, if that is elsewhere. On Windows,
// OpenClaw follows the links in a pattern too.
func linkTarget(pattern string) string {
	if runtime.GOOS == "windows" || !strings.Contains(pattern, "/") || strings.ContainsAny(pattern, "*?") {
		return ""
	}
	path, _ := absolute(pattern)
	target, err := filepath.EvalSymlinks(path)
	if err != nil || target == path || runtime.GOOS == "darwin" && strings.HasPrefix(path, "/var/") && target == "/private"+path {
		return ""
	}
	return target
}

// convertGlob rewrites one of OpenClaw's globs. There, brackets and braces are plain text, and
// "a/**/b" needs a folder between a and b.
func convertGlob(pattern string) string {
	parts := strings.Split(strings.NewReplacer("[", "[[]", "{", "[{]", "}", "[}]").Replace(pattern), "/")
	for i := 1; i < len(parts); i++ {
		switch {
		case parts[i] != "**":
		case i == len(parts)-1:
			parts[i] = "**/*"
		default:
			parts[i] = "*/**"
		}
	}
	return strings.Join(parts, "/")
}
