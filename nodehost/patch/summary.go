package patch

func summarize(changes []*entry, notes []string) Summary {
	s := Summary{Notes: notes}
	survives := map[*entry]bool{} // the file that was there lives on, under some name
	for _, e := range changes {
		if e.after != nil {
			survives[e.after.origin] = true
		}
	}
	for _, e := range changes {
		lost := e.before != nil && !survives[e]
		switch f := e.after; {
		case f != nil && (f.origin == e || f.origin == nil && lost):
			s.Modified, lost = append(s.Modified, e.name), false
		case f != nil && f.origin == nil:
			s.Added = append(s.Added, e.name)
		case f != nil:
			s.Moved = append(s.Moved, Move{f.origin.name, e.name})
		}
		if lost {
			s.Deleted = append(s.Deleted, e.name)
		}
		if f := e.after; f != nil && f.origin != nil && f.rewritten() && hardLinked(f.origin.before) {
			s.Notes = append(s.Notes, e.name+" had other hard links, which keep the old content")
		}
	}
	return s
}
