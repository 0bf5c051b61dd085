package plan

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/reins/reins/services/environ"
)

// This file has the ways in which Windows names programs and files differently.

const onWindows = runtime.GOOS == "windows"

// hasFolder reports whether a command's name is a path, and so is not looked up in PATH.
func hasFolder(name string) bool {
	return strings.Contains(name, "/") || onWindows && strings.ContainsAny(name, `\:`)
}

func (m *Machine) extensions() []string {
	return strings.Split(strings.ToLower(cmp.Or(environ.Lookup(m.site.Env, "PATHEXT"), ".com;.exe;.bat;.cmd")), ";")
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// runnable returns the executable file that a path stands for, or "". On Windows the extension may be left out.
func (m *Machine) runnable(path string) string {
	if m.IsExecutable(path) {
		return path
	}
	if onWindows && path != "" {
		for _, ext := range m.extensions() {
			if m.IsExecutable(path + ext) {
				return path + ext
			}
		}
	}
	return ""
}

func (m *Machine) mayRun(info os.FileInfo) bool {
	if onWindows {
		// The programs of Store apps are irregular files.
		ext := extension(info.Name())
		return !info.IsDir() && ext != "" && slices.Contains(m.extensions(), ext)
	}
	return info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// withStems adds each path without its extension, so that a rule against shutdown covers shutdown.exe.
func withStems(paths []string) []string {
	if onWindows {
		for _, path := range paths {
			paths = append(paths, strings.TrimSuffix(path, filepath.Ext(path)))
		}
	}
	return paths
}

// otherSpellings returns the full, long paths that arguments may mean on Windows, which also
// has paths without a drive, short names such as REINS~1, and names with dots at the end.
func otherSpellings(args []string, dir string) (paths []word) {
	if !onWindows {
		return nil
	}
	drive := filepath.VolumeName(dir)
	for _, arg := range args {
		_, value, _ := strings.Cut(arg, "=")
		for _, path := range []string{arg, value} {
			switch volume := filepath.VolumeName(path); {
			case path == "" || len(path) > maxPath || len(volume) > len("C:"):
				continue
			case filepath.IsAbs(path):
			case volume == "" && os.IsPathSeparator(path[0]):
				path = drive + path
			default:
				path = filepath.Join(dir, path[len(volume):])
			}
			// The file itself may not exist yet.
			for _, known := range []string{path, filepath.Dir(path)} {
				if long, err := filepath.EvalSymlinks(known); err == nil {
					paths = append(paths, literalWord(long))
					break
				}
			}
		}
	}
	return paths
}

// isUnlettered reports whether an argument is a Windows path to a share or a device, which could lead anywhere.
func isUnlettered(arg string) bool {
	return onWindows && (len(filepath.VolumeName(arg)) > len("C:") || strings.Contains(arg, `=\\`))
}
