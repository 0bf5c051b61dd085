package seats

// descriptors returns how many handles a process may have.
func descriptors() int { return 1 << 24 }
