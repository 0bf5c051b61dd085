package config

import "strings"

// SourceAllowAlways is the Source of a rule that an approval made.
const SourceAllowAlways = "allow-always"

// Inactive returns why an allowlist entry in one of OpenClaw's own encodings admits nothing, or ""
// for an ordinary rule. Read as a glob and a regular expression, such an entry could admit what
// OpenClaw would not.
func (r Rule) Inactive() (why string) {
	const uuidLength = 36
	pattern := strings.TrimSpace(r.Pattern)
	switch {
	case strings.HasPrefix(pattern, "=command:"), strings.HasPrefix(pattern, "=node-command:"):
		return "OpenClaw kept only a hash of the command"
	case strings.HasPrefix(r.ArgPattern, "sha256:argv:"), strings.HasPrefix(r.ArgPattern, "sha256:cwd-argv:"):
		return "OpenClaw kept only a hash of the arguments"
	case strings.Contains(r.ArgPattern, "\x00"):
		return "its argPattern is for arguments joined by NUL"
	case r.Source == SourceAllowAlways && len(r.ID) == uuidLength && strings.Count(r.ID, "-") == 4:
		return "it is an old approval that OpenClaw no longer honours" // Reins's own have short ids
	}
	return ""
}
