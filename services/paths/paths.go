// Package paths compares paths as text. It never looks at the disk, so a caller that cares about links resolves them first.
package paths

import (
	"path/filepath"
	"strings"
)

// Within reports whether a path is a folder or lies below it. An empty path is no folder.
func Within(folder, path string) bool {
	if folder == "" {
		return false
	}
	folder = filepath.Clean(folder)
	rest, ok := strings.CutPrefix(filepath.Clean(path), folder)
	return ok && (rest == "" || rest[0] == filepath.Separator || folder[len(folder)-1] == filepath.Separator)
}

// WithinAnyCase is Within for a guard that must also hold where the file system ignores letter case.
func WithinAnyCase(folder, path string) bool {
	return Within(strings.ToLower(folder), strings.ToLower(path))
}
