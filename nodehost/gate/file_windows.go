package gate

import "os"

const nonBlocking = 0

// On Windows a large file is known by its path, size and time of writing alone.

func fileID(string) string { return "" }

func changeTime(string) int64 { return 0 }

func writableByAll(os.FileInfo) bool { return false }
