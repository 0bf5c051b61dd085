//go:build !linux

package transfer

import "os"

func startFlush(*os.File, int64, int64) {}
