// Package signals knows the names of the signals that a caller may send. Names
// travel between machines; numbers differ among them.
package signals

import (
	"fmt"
	"slices"
	"strings"
)

// Term and Kill end a process tree; other signals are only delivered.
const (
	Term = "SIGTERM"
	Kill = "SIGKILL"
)

var sendable = []string{
	"HUP", "INT", "QUIT", "ABRT", "KILL", "USR1", "USR2", "PIPE", "ALRM", "TERM", "CONT", "STOP", "TSTP", "WINCH",
}

// portable lists the numbers that POSIX fixes.
var portable = [...][2]string{{"1", "HUP"}, {"2", "INT"}, {"3", "QUIT"}, {"6", "ABRT"}, {"9", "KILL"}, {"14", "ALRM"}, {"15", "TERM"}}

// Parse turns "int", "SIGINT" or "2" into "SIGINT".
func Parse(text string) (string, error) {
	name := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), "SIG")
	for _, pair := range portable {
		if name == pair[0] {
			name = pair[1]
		}
	}
	if !slices.Contains(sendable, name) {
		return "", fmt.Errorf("unknown signal %.40q: use one of %s", text, strings.Join(sendable, ", "))
	}
	return "SIG" + name, nil
}
