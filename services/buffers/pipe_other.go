//go:build !linux

package buffers

func growPipe(uintptr) {}
