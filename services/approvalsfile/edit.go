package approvalsfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/strictjson"
)

const (
	lockWait = 30 * time.Second
	lockPoll = 2 * time.Millisecond

	// While an editor saves, the file may be missing or half written for a moment.
	saveGrace = 500 * time.Millisecond
	savePoll  = 5 * time.Millisecond

	lockName = "." + config.ApprovalsFileName + ".lock"
	newFile  = "{\n  \"version\": 1\n}\n"
)

// absence is what an edit does about a missing file.
type absence bool

const (
	create    absence = true
	ifPresent absence = false
)

// Locked runs do while no other Reins process changes the file in home, which must exist.
func Locked(home string, do func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(filepath.Join(home, lockName))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	return do()
}

// edit applies change to the file, and starts again if a person saves it meanwhile.
func edit(home string, missing absence, change func(document)) error {
	path := filepath.Join(home, config.ApprovalsFileName)
	_, err := os.Lstat(path)
	expected := err == nil || mayBeMidSave(home)
	if missing == create {
		if err := os.MkdirAll(home, 0o700); err != nil {
			return err
		}
	} else if !expected {
		return nil
	}
	return Locked(home, func() error {
		for end := time.Now().Add(lockWait); ; {
			old, err := readSettled(path, expected)
			if err != nil || old == nil && missing == ifPresent {
				return err
			}
			if err := rewrite(path, old, change); !errors.Is(err, errChanged) || time.Now().After(end) {
				return err
			}
			expected = true
		}
	})
}

// mayBeMidSave reports whether home has traces of the file: an editor's backup, or our lock.
// Without any, a first rule need not wait for the file to come back.
func mayBeMidSave(home string) bool {
	files, _ := os.ReadDir(home)
	return slices.ContainsFunc(files, func(f fs.DirEntry) bool { return strings.Contains(f.Name(), config.ApprovalsFileName) })
}

// readSettled returns the text of a file that loads, or nil if there is no file.
func readSettled(path string, expected bool) ([]byte, error) {
	for end := time.Now().Add(saveGrace); ; time.Sleep(savePoll) {
		data, err := config.ReadFile(path)
		if err == nil {
			if _, err = config.ParseApprovals(data); err == nil {
				return data, nil
			}
			err = fmt.Errorf("%s was left as it is, because it needs fixing first: %w", path, err)
		}
		switch late := time.Now().After(end); {
		case errors.Is(err, fs.ErrNotExist) && (late || !expected):
			return nil, nil
		case late:
			return nil, err
		}
	}
}

func rewrite(path string, old []byte, change func(document)) error {
	text := old
	if old == nil {
		text = []byte(newFile)
	}
	doc, err := strictjson.Edit(text)
	if err != nil {
		return err
	}
	change(document{doc.Root})
	next, err := doc.Bytes()
	if err != nil || bytes.Equal(next, text) {
		return err
	}
	if _, err := config.ParseApprovals(next); err != nil {
		return fmt.Errorf("%s was left as it is, because it would no longer load: %w", path, err)
	}
	if err := replace(path, old, next); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}
