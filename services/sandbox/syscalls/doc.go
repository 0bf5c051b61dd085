// Package syscalls is the filter that keeps a sandbox's commands from some of Linux's system calls.
package syscalls
