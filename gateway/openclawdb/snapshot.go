package openclawdb

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const snapshotAttempts = 20

// version tells whether a database and its log still belong together. Commits only append to the
// log, and SQLite ignores a torn end. A checkpoint changes the database, and a log that is started
// again has a new header.
type version struct {
	size, modified int64
	logHeader      [32]byte
}

func versionOf(path string) (v version, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return v, err
	}
	if !info.Mode().IsRegular() {
		return v, errors.New("it is not a regular file")
	}
	if log, err := os.Open(path + "-wal"); err == nil {
		_, _ = io.ReadFull(log, v.logHeader[:]) // an empty log has none
		log.Close()
	}
	v.size, v.modified = info.Size(), info.ModTime().UnixNano()
	return v, nil
}

// snapshot copies a database with its journals, again if it was checkpointed meanwhile.
func snapshot(ctx context.Context, from, to string) error {
	from, err := filepath.EvalSymlinks(from) // the journals are beside the target
	if err != nil {
		return err
	}
	for range snapshotAttempts {
		before, err := versionOf(from)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		for _, suffix := range []string{"", "-wal", "-journal"} {
			if err := mirror(from+suffix, to+suffix); err != nil {
				return err
			}
		}
		if after, err := versionOf(from); err != nil || after == before {
			return err
		}
	}
	return errors.New("it keeps changing: stop OpenClaw and try again")
}

// mirror makes to a copy of from, or absent as from is.
func mirror(from, to string) error {
	in, err := os.Open(from)
	if errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(to)
	} else if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
