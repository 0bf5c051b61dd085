package config

// Current is for a service's limits and timings, which must go on even while a
// broken file stops commands. It fails if the file is broken now; the function
// then gives the settings in force, or else those of now.
func (f *File[T]) Current() (func() T, error) {
	initial, err := f.Load()
	return func() T {
		if current, err := f.Load(); err == nil {
			return current
		}
		return initial
	}, err
}
