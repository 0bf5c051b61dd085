//go:build !linux

package account

func canSwitch() bool { return false }

// Do calls work. Lookup returns no other user on this system.
func (u *User) Do(work func() error) error { return work() }
