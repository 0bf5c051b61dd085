package cli

import (
	"os"

	"golang.org/x/sys/windows"
)

// discardTyped drops what has been typed and not yet read, and reports whether that is all of it.
// The console keeps the line that is being edited out of reach.
func discardTyped() bool {
	_ = windows.FlushConsoleInputBuffer(windows.Handle(os.Stdin.Fd()))
	return false
}
