package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins/reins/services/home"
)

func writtenFile(dir home.Dir) string { return filepath.Join(string(dir), "written-by-sandboxes") }

// Written returns the real folders that a sandbox could write, and that no operator has trusted since.
func Written(dir home.Dir) ([]string, error) {
	data, err := os.ReadFile(writtenFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 }), err
}

// SaveWritten replaces that list. Only the gateway calls it.
func SaveWritten(dir home.Dir, folders []string) error {
	return home.WriteFile(writtenFile(dir), []byte(strings.Join(folders, "\x00")))
}
