//go:build unix

package service

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/reins/reins/services/home"
)

// control runs a manager's own tool.
func control(ctx context.Context, program string, args ...string) error {
	if text, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, bytes.TrimSpace(text))
	}
	return nil
}

// save writes a definition's file, which holds no secret.
func save(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	} else if err := home.WriteFile(path, []byte(text)); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}
