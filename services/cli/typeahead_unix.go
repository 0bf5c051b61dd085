//go:build unix

package cli

import "os"

// discardTyped drops what has been typed and not yet read, and reports whether that is all of it.
func discardTyped() bool { return flushInput(int(os.Stdin.Fd())) == nil }
