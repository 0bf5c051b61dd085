//go:build linux

package main

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
)

// firstID gives all numbers that are printed nine digits.
const firstID = 100_000_000

const lineBytes = 10

// numbers is what a command prints: so many lines, which count up from its id.
type numbers struct{ id, lines int }

func (n numbers) size() int { return n.lines * lineBytes }

// at returns up to so many bytes from an offset on.
func (n numbers) at(offset, size int) []byte {
	size = max(0, min(size, n.size()-offset))
	skip := offset % lineBytes
	data := make([]byte, 0, size+2*lineBytes)
	for line := offset / lineBytes; len(data) < skip+size; line++ {
		data = append(strconv.AppendInt(data, int64(n.id+line), 10), '\n')
	}
	return data[skip : skip+size]
}

// match compares bytes that are said to lie at an offset.
func (n numbers) match(offset int, data []byte) error {
	want := n.at(offset, len(data))
	if bytes.Equal(data, want) {
		return nil
	}
	same := 0
	for same < len(want) && data[same] == want[same] {
		same++
	}
	return fmt.Errorf("at byte %d of %d it has %.40q in place of %.40q", offset+same, n.size(), data[same:], want[same:])
}

var omission = regexp.MustCompile(`\[\.\.\. (\d+) bytes omitted \.\.\.\]\n`)

// matchText compares text that is said to cover the bytes between two offsets, and may have a note of a gap.
func (n numbers) matchText(from, to int, text []byte) (gap int, err error) {
	head, tail := text, []byte(nil)
	if at := omission.FindSubmatchIndex(text); at != nil {
		head, tail = text[:at[0]], text[at[1]:]
		gap, _ = strconv.Atoi(string(text[at[2]:at[3]]))
		// The note starts a line, if need be with a newline of its own.
		if (from+len(head))%lineBytes != 0 || len(head)+gap+len(tail) == to-from+1 {
			head = bytes.TrimSuffix(head, []byte("\n"))
		}
	}
	if covered := len(head) + gap + len(tail); covered != to-from {
		return gap, fmt.Errorf("%d bytes and a gap of %d are given for bytes %d to %d", len(head)+len(tail), gap, from, to)
	} else if err := n.match(from, head); err != nil {
		return gap, err
	}
	return gap, n.match(to-len(tail), tail)
}
