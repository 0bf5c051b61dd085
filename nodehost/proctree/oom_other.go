//go:build !linux

package proctree

func oomKills() uint64 { return 0 }
