package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// format is the version of the folder's layout, and of each file in it that has none of its own.
// A change that an earlier release would misread raises it.
const format = 1

// FormatFile has the folder's format.
func (d Dir) FormatFile() string { return filepath.Join(string(d), "format") }

// ErrNewer is for what a later release has written.
var ErrNewer = errors.New("upgrade Reins")

// RefuseNewer fails for a format above the one that this build knows.
func RefuseNewer[N int | int64](stored, known N) error {
	if stored > known {
		return fmt.Errorf("it has format %d and this version of Reins knows %d: %w", stored, known, ErrNewer)
	}
	return nil
}

// CheckFormat fails unless this build can read the folder. The error is fs.ErrNotExist for one that was never used.
func (d Dir) CheckFormat() error {
	text, err := os.ReadFile(d.FormatFile())
	if err != nil {
		return err
	}
	stored, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || stored < 1 {
		return fmt.Errorf("%s must hold the folder's format, such as %d, and holds %.20q", d.FormatFile(), format, text)
	} else if err := RefuseNewer(stored, format); err != nil {
		return fmt.Errorf("%s: %w", d, err)
	}
	return nil
}

// claimFormat marks a new folder, and checks any other.
func (d Dir) claimFormat() error {
	if err := d.CheckFormat(); !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	return WriteFile(d.FormatFile(), fmt.Appendln(nil, format))
}
