// Package version names the build.
package version

import "runtime/debug"

// release is set by the Makefile.
var release string

// String returns the release, or the module version that `go install` recorded.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}
