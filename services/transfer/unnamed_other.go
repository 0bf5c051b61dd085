//go:build !linux

package transfer

import (
	"errors"
	"os"
)

// Only Linux has files without a name.
func createUnnamed(string) *os.File { return nil }

func giveName(*os.File, string) error { return errors.ErrUnsupported }
