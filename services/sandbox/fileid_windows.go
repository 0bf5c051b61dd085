package sandbox

// FileID is empty, since Windows has no sandboxes.
func FileID(string) string { return "" }
