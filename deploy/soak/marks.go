//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// program names a copy of the script. Policy tells them apart.
type program string

const (
	allowed   program = "allowed"
	guarded   program = "guarded"
	forbidden program = "forbidden"
)

// script is every command. It prints numbers that count up from its id, which each of its processes has as an argument.
const script = `#!/bin/sh
id=$1 act=$2 last=$(($1 + $3 - 1))
echo "start $id" >>'MARKS'
case $act in
echo) echo $id ;;
print) seq $id $last ;;
drip) echo $id; sleep 0.02; seq $((id + 1)) $((last - 1)); sleep 0.05; echo $last ;;
copy) cat ;;
answer) read -r one; read -r two; read -r three; seq $((three + 1)) $last ;;
stray | stay | resist)
	[ $act = resist ] && trap '' TERM
	(setsid sleep $id &)
	sleep $id &
	echo $id
	[ $act = stray ] || wait
	;;
esac
echo "end $id" >>'MARKS'
exit $((id % 4))
`

// The words that begin a mark. The script writes the first two, and the soak the others.
const (
	markStart = "start"
	markEnd   = "end"
	// markAllow comes before an approval is given, and markOver after a run was reported as ended.
	markAllow = "allow"
	markOver  = "over"
)

// marks is a file to which commands and the soak append, so that it has the order in which things happened. Reins knows nothing of it.
type marks struct {
	file     *os.File
	programs string
}

func newMarks() (m *marks, err error) {
	m = &marks{programs: filepath.Join(os.TempDir(), "programs")}
	path := filepath.Join(os.TempDir(), "marks", "marks")
	err = errors.Join(os.Mkdir(m.programs, 0o700), os.Mkdir(filepath.Dir(path), 0o700))
	for _, name := range []program{allowed, guarded, forbidden} {
		err = errors.Join(err, os.WriteFile(m.program(name), []byte(strings.ReplaceAll(script, "MARKS", path)), 0o700))
	}
	if err == nil {
		m.file, err = os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	}
	return m, err
}

func (m *marks) program(name program) string { return filepath.Join(m.programs, string(name)) }

func (m *marks) add(word string, id int) error {
	_, err := fmt.Fprintln(m.file, word, id)
	return err
}

// read returns the words for each id, in order.
func (m *marks) read() (map[int][]string, error) {
	text, err := os.ReadFile(m.file.Name())
	byID := map[int][]string{}
	for line := range strings.Lines(string(text)) {
		var word string
		var id int
		if _, err := fmt.Sscan(line, &word, &id); err != nil {
			return nil, fmt.Errorf("the mark %q: %w", line, err)
		}
		byID[id] = append(byID[id], word)
	}
	return byID, err
}

func (m *marks) close() error { return m.file.Close() }
