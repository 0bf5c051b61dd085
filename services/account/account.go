// Package account is the user that tools.exec.runAs names. A nil *User is the host's own.
package account

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
)

// User is another user of this machine.
type User struct {
	Name, Home string
	UID, GID   uint32
	Groups     []uint32
}

// ErrUnknown is Lookup's error for a name that this machine does not have.
var ErrUnknown = errors.New("there is no user")

// Lookup finds a user by name or number. It returns nil for "" and for the host's own user.
func Lookup(name string) (*User, error) {
	if name == "" {
		return nil, nil
	}
	found, err := user.Lookup(name)
	if err != nil {
		if found, err = user.LookupId(name); err != nil {
			return nil, fmt.Errorf("%w %q", ErrUnknown, name)
		}
	}
	u := &User{Name: found.Username, Home: found.HomeDir, UID: number(found.Uid), GID: number(found.Gid)}
	if int(u.UID) == os.Geteuid() {
		return nil, nil
	} else if !canSwitch() {
		return nil, fmt.Errorf("only a host that runs as root on Linux can become %q", name)
	}
	groups, err := found.GroupIds()
	for _, group := range groups {
		u.Groups = append(u.Groups, number(group))
	}
	return u, err
}

// number gives nobody's id for what is none, never root's.
func number(text string) uint32 {
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 65534
	}
	return uint32(id)
}

// Environment replaces what describes the host's own user.
func (u *User) Environment(pairs []string) []string {
	if u == nil {
		return pairs
	}
	pairs = slices.DeleteFunc(slices.Clone(pairs), func(pair string) bool {
		return slices.ContainsFunc([]string{"HOME=", "USER=", "LOGNAME=", "MAIL=", "XDG_", "SSH_AUTH_SOCK=", "DBUS_", "SUDO_", "REINS_HOME="},
			func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
	return append(pairs, "HOME="+u.Home, "USER="+u.Name, "LOGNAME="+u.Name)
}

// Give makes a file the user's, so that a command can open it again, as /dev/stdout for instance.
func (u *User) Give(file *os.File) error {
	if u == nil || file == nil {
		return nil
	}
	return file.Chown(int(u.UID), int(u.GID))
}
