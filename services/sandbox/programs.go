package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// SystemDirs returns the folders of programs that no sandbox can write.
func SystemDirs() []string {
	return []string{"/usr/bin", "/bin", "/usr/local/bin", "/usr/sbin", "/sbin", "/run/current-system/sw/bin", "/snap/bin", "/opt/homebrew/bin", "/opt/podman/bin"}
}

// SystemProgram finds a program that is to run outside, or returns "". The rest of PATH may lie in a sandbox's workspace.
func SystemProgram(name string) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && slices.Contains(SystemDirs(), filepath.Clean(dir)) {
			return path
		}
	}
	return ""
}
