package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/reins/reins/services/strictjson"
)

// resolver turns a decoded document into settings. It keeps the first error and carries on, so
// its results are worthless once err is set.
type resolver struct {
	home string
	err  error
}

func (r *resolver) fail(key, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("key %q %s", key, fmt.Sprintf(format, args...))
	}
}

func (r *resolver) number(key string, given *int64, absent, least, most int64) int64 {
	if given == nil {
		return absent
	}
	if *given < least || *given > most {
		r.fail(key, "must be from %d to %d, found %d", least, most, *given)
	}
	return *given
}

// duration reads a count of units.
func (r *resolver) duration(key string, given *int64, absent time.Duration, least int64, unit time.Duration) time.Duration {
	const century = 100 * 365 * 24 * time.Hour // leaves room to add durations up
	return time.Duration(r.number(key, given, int64(absent/unit), least, int64(century/unit))) * unit
}

// path makes a path absolute: "~" is the user's home, and a relative one starts at Reins's home.
func (r *resolver) path(key, path string) string {
	r.literal(key, path)
	if rest, ok := strings.CutPrefix(path, "~"); ok {
		user, err := os.UserHomeDir()
		switch {
		case rest != "" && !os.IsPathSeparator(rest[0]):
			r.fail(key, `must start with "~/" or be a plain path, found %s`, strictjson.Quote(path))
		case err != nil:
			r.fail(key, `starts with "~", but %v`, err)
		}
		return filepath.Join(user, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(r.home, path)
}

// directories makes each item of a list absolute.
func (r *resolver) directories(key string, given []string) (dirs []string) {
	for _, dir := range given {
		if dir == "" || strings.ContainsRune(dir, filepath.ListSeparator) {
			r.fail(key, "must hold one directory an item, found %s", strictjson.Quote(dir))
		}
		dirs = append(dirs, r.path(key, dir))
	}
	return dirs
}

// literal refuses text that would not mean what its author thinks.
func (r *resolver) literal(key, text string) {
	switch {
	case strings.Contains(text, "${"):
		r.fail(key, "has %s, but variables are not expanded: write the value out", strictjson.Quote(text))
	case strings.ContainsFunc(text, func(c rune) bool { return c < ' ' }):
		r.fail(key, `has a control character in %s: write \\ for a backslash`, strictjson.Quote(text))
	}
}

// override replaces *value when a key is present.
func override[T any](value, given *T) {
	if given != nil {
		*value = *given
	}
}
