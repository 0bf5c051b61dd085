//go:build unix

// Package umask reads and sets the process's file mode mask, where it has one.
package umask

import "syscall"

// Get briefly changes the mask, so it is for a program's start.
func Get() uint32 {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return uint32(mask)
}

// Set changes the mask.
func Set(mask uint32) { syscall.Umask(int(mask)) }
