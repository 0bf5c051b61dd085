package main

import (
	"bytes"
	"fmt"
	"io"

	"github.com/reins/reins/services/runview"
)

const (
	// streamedEnds is how much of each end of a stream is compared. The middle of
	// a flood is only counted, since comparing it would slow the floor.
	streamedEnds = 256 << 10
	// capturedEnds is how much of each end a truncated result must hold.
	capturedEnds = 10_000
)

// job is a command, and the output that it must have.
type job struct {
	command     string
	stdin, want content
}

// newJob learns a command's output by running it locally. It must be the same each time.
func newJob(r *rig, command string, stdin content) (job, error) {
	cmd := r.shell(command)
	cmd.Stdin = stdin.reader()
	output, err := cmd.CombinedOutput()
	if err != nil {
		return job{}, fmt.Errorf("%q fails locally: %w: %.300s", command, err, output)
	}
	return job{command, stdin, content{output, int64(len(output))}}, nil
}

func checkExit(run runview.Details) error {
	switch {
	case run.ExitCode == nil:
		return fmt.Errorf("the run has no exit code: its status is %q", run.Status)
	case *run.ExitCode != 0:
		return fmt.Errorf("exit code %d", *run.ExitCode)
	}
	return nil
}

func (j job) checkCaptured(result runview.Result) error {
	if err := checkExit(result.Details); err != nil {
		return fmt.Errorf("%w: %.200q", err, result.Aggregated)
	}
	text := []byte(result.Aggregated)
	right := int64(len(text)) == j.want.size && j.want.has(0, text)
	if result.Truncated {
		right = len(text) >= 2*capturedEnds && j.want.has(0, text[:capturedEnds]) &&
			j.want.has(j.want.size-capturedEnds, text[len(text)-capturedEnds:])
	}
	if !right || result.TotalBytes != j.want.size {
		return fmt.Errorf("wrong output (%d bytes, want %d): %.200q", result.TotalBytes, j.want.size, text)
	}
	return nil
}

// checker is a writer that compares a stream with what it should be, and keeps none of it.
type checker struct {
	want  content
	seen  int64
	wrong error
}

func (c *checker) Write(data []byte) (int, error) {
	atAnEnd := c.seen < streamedEnds || c.seen+int64(len(data)) > c.want.size-streamedEnds
	if c.wrong == nil && atAnEnd && !c.want.has(c.seen, data) {
		c.wrong = fmt.Errorf("wrong output after byte %d: %.200q", c.seen, data)
	}
	c.seen += int64(len(data))
	return len(data), nil
}

func (c *checker) result() error {
	if c.wrong == nil && c.seen != c.want.size {
		return fmt.Errorf("%d bytes of output, want %d", c.seen, c.want.size)
	}
	return c.wrong
}

// content is a block repeated up to a size, so that a gigabyte takes no memory.
type content struct {
	block []byte
	size  int64
}

// has reports whether data is what lies at an offset.
func (c content) has(offset int64, data []byte) bool {
	if offset < 0 || offset+int64(len(data)) > c.size {
		return false
	}
	for len(data) > 0 {
		rest := c.block[offset%int64(len(c.block)):]
		size := min(len(rest), len(data))
		if !bytes.Equal(rest[:size], data[:size]) {
			return false
		}
		offset, data = offset+int64(size), data[size:]
	}
	return true
}

// reader returns nil for no content, which leaves a command without stdin.
func (c content) reader() io.Reader {
	if c.size == 0 {
		return nil
	}
	var blocks []io.Reader
	for left := c.size; left > 0; left -= int64(len(c.block)) {
		blocks = append(blocks, bytes.NewReader(c.block[:min(left, int64(len(c.block)))]))
	}
	return io.MultiReader(blocks...)
}
