package backup

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/home"
)

// sumsName is the file by which a backup that has lost or changed a file on its way is told from a whole one.
// It reads as sha256sum's output. Its last line is for the format, so that it can't be cut short unnoticed either.
const sumsName = "backup.sha256"

// Seal records the checksum of each file in a backup.
func Seal(backup home.Dir) error {
	var names []string
	err := filepath.WalkDir(string(backup), func(path string, entry fs.DirEntry, err error) error {
		if name := relative(backup, path); err == nil && !entry.IsDir() && name != sumsName && path != backup.FormatFile() {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	var text []byte
	for _, name := range append(names, relative(backup, backup.FormatFile())) {
		if strings.Contains(name, "\n") {
			return fmt.Errorf("the file %q has a line break in its name: rename it", name)
		}
		sum, err := sumOf(backup, name)
		if err != nil {
			return err
		}
		text = fmt.Appendf(text, "%s  %s\n", sum, filepath.ToSlash(name))
	}
	return home.WriteFile(filepath.Join(string(backup), sumsName), text)
}

// verify returns the files of a backup, provided that each is as it was sealed.
func verify(backup home.Dir) (names []string, err error) {
	text, err := os.ReadFile(filepath.Join(string(backup), sumsName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: it has no %s", notABackup(backup), sumsName)
	} else if err != nil {
		return nil, err
	}
	damaged := func(why string) error {
		return fmt.Errorf("%s is not as `reins backup` left it, so nothing was restored: %s", backup, why)
	}
	for line := range strings.Lines(string(text)) {
		wanted, listed, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "  ")
		name, err := filepath.Localize(listed)
		if err != nil {
			return nil, damaged(fmt.Sprintf("%s has the line %.200q", sumsName, line))
		} else if sum, err := sumOf(backup, name); err != nil {
			return nil, damaged(err.Error())
		} else if sum != wanted {
			return nil, damaged(fmt.Sprintf("%q has changed", listed))
		}
		names = append(names, name)
	}
	if !slices.Contains(names, relative(backup, backup.FormatFile())) {
		return nil, damaged(sumsName + " is cut short")
	}
	return names, nil
}

func notABackup(path home.Dir) error {
	return fmt.Errorf("%s is not a folder that `reins backup` made", path)
}

func sumOf(backup home.Dir, name string) (string, error) {
	file, err := os.Open(filepath.Join(string(backup), name))
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}
