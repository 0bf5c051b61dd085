//go:build !linux

package nodehost

// Shield does nothing, since only Linux has sandboxes.
func Shield() {}

func hideMemory() error { return nil }
