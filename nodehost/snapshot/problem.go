package snapshot

// Problem returns the warning that commands get because the last capture failed, unless a
// start-up file has changed since. It neither waits nor captures.
func (s *Source) Problem() string {
	if s == nil {
		return ""
	}
	s.mu.Lock()
	r := s.latest
	s.mu.Unlock()
	if !r.finished() || r.interrupted || r.stale() {
		return ""
	}
	return r.warning
}
