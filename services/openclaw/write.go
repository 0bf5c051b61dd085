package openclaw

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/reins/reins/services/approvalsfile"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/home"
)

type file struct {
	path string
	data []byte
}

// write puts files in place, or none of them if one is in the way.
func write(o Options, files []file, report *Report) error {
	if o.DryRun {
		writes, err := plan(files, o.Force, report)
		if err != nil {
			report.skipped("%v", err)
		}
		for _, f := range writes {
			report.Written = append(report.Written, f.path)
		}
		return nil
	}
	if err := os.MkdirAll(o.Home, 0o700); err != nil {
		return err
	}
	return approvalsfile.Locked(o.Home, func() error {
		writes, err := plan(files, o.Force, report)
		if err != nil {
			return err
		}
		for _, f := range writes {
			// This replaces a link instead of following it, since it could lead into OpenClaw's folder.
			if err := home.WriteFile(f.path, f.data); err != nil {
				return err
			}
			report.Written = append(report.Written, f.path)
		}
		return nil
	})
}

// plan returns the files that differ from what is there, each after the backup of what it replaces.
func plan(files []file, force bool, report *Report) (writes []file, err error) {
	for _, f := range files {
		if filepath.Base(f.path) == config.ApprovalsFileName {
			if f.data, err = carryOver(f, report); err != nil {
				return nil, err
			}
		}
		switch old, err := config.ReadFile(f.path); {
		case errors.Is(err, fs.ErrNotExist):
			writes = append(writes, f)
		case err != nil:
			return nil, err
		case bytes.Equal(old, f.data):
		case force:
			writes = append(writes, file{backupPath(f.path), old}, f)
		default:
			return nil, fmt.Errorf("%s exists and may be stricter than the import: --force replaces all but its deny and ask rules, and keeps a backup", f.path)
		}
	}
	return writes, nil
}

func backupPath(path string) string {
	for n := 1; ; n++ {
		backup := fmt.Sprintf("%s.backup-%d", path, n)
		if _, err := os.Lstat(backup); err != nil {
			return backup
		}
	}
}
