// Package umask reads and sets the process's file mode mask, where it has one.
package umask

// Get returns the usual mask.
func Get() uint32 { return 0o022 }

// Set does nothing.
func Set(uint32) {}
