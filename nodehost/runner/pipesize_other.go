//go:build unix && !linux

package runner

func growPipe(uintptr) {}
