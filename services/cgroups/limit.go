package cgroups

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
)

// Mount is where a container finds its own cgroups.
const Mount = "/sys/fs/cgroup"

// The controllers that take a limit.
const (
	Memory = "memory"
	Pids   = "pids"
	CPU    = "cpu"
)

// CPUPeriod is the kernel's default, in microseconds. A limit on CPU is a share of it.
const CPUPeriod = 100_000

// Limit bounds one controller, in bytes, tasks or microseconds.
type Limit struct {
	Controller string
	Value      int64
	// Swap is what memory may go beyond Value. A negative one is no limit.
	Swap int64
}

// file names what holds the limit, in v2 or v1.
func (l Limit) file(unified bool) string {
	switch {
	case !unified && l.Controller == Memory:
		return "memory.limit_in_bytes"
	case !unified && l.Controller == CPU:
		return "cpu.cfs_quota_us"
	}
	return l.Controller + ".max"
}

// Set puts the limit on a cgroup.
func (l Limit) Set(dir string, unified bool) error {
	if err := Write(dir, l.file(unified), l.Value); err != nil || l.Controller != Memory || l.Swap < 0 {
		return err
	}
	file, value := "memory.memsw.limit_in_bytes", l.Value+l.Swap
	if unified {
		file, value = "memory.swap.max", l.Swap
	}
	// A kernel that has no swap has no such file.
	if err := Write(dir, file, value); !errors.Is(err, fs.ErrNotExist) || l.Swap > 0 {
		return err
	}
	return nil
}

// InForce reports whether the cgroups of a container, below mount, hold the limit. An engine may drop one with only a warning.
func (l Limit) InForce(mount string) bool {
	for _, file := range []string{l.file(true), path.Join(l.Controller, l.file(false))} {
		text, _ := os.ReadFile(path.Join(mount, file))
		first, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
		if value, err := strconv.ParseInt(first, 10, 64); err == nil && value > 0 && value <= l.Value {
			return true
		}
	}
	return false
}

// Write sets one of a cgroup's files.
func Write(dir, name string, value any) error {
	file, err := os.OpenFile(path.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(file, value)
	return errors.Join(err, file.Close())
}
