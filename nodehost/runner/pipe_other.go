//go:build !linux

package runner

import "os"

func outputPipe() (ours, theirs *os.File, err error) { return os.Pipe() }

func inputPipe() (ours, theirs *os.File, err error) {
	theirs, ours, err = os.Pipe()
	return ours, theirs, err
}
