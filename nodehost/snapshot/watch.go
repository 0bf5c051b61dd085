package snapshot

import (
	"io/fs"
	"os"
	"slices"
	"time"
)

// A watch remembers how some paths looked. It asks the file system each time,
// since a notification could arrive after the next command.
type watch []stamp

type stamp struct {
	path string
	info fs.FileInfo // nil if there was nothing
}

func newWatch(paths []string) watch {
	w := make(watch, len(paths))
	for i, path := range paths {
		w[i].path = path
		w[i].info, _ = os.Stat(path)
	}
	return w
}

// union prefers w's stamp for a path that both have.
func (w watch) union(other watch) watch {
	all := slices.Clone(w)
	for _, s := range other {
		if !slices.ContainsFunc(w, func(have stamp) bool { return have.path == s.path }) {
			all = append(all, s)
		}
	}
	return all
}

func (w watch) changed() bool {
	return slices.ContainsFunc(w, func(s stamp) bool {
		now, _ := os.Stat(s.path)
		if now == nil || s.info == nil {
			return now != s.info
		}
		return !os.SameFile(now, s.info) || !now.ModTime().Equal(s.info.ModTime()) ||
			now.Size() != s.info.Size() || now.Mode() != s.info.Mode()
	})
}

func (w watch) editedSince(t time.Time) bool {
	return slices.ContainsFunc(w, func(s stamp) bool {
		return s.info != nil && !s.info.IsDir() && s.info.ModTime().After(t)
	})
}
