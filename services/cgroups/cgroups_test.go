package cgroups

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestLocateAControllerOfV1(t *testing.T) {
	const membership = "3:cpuset:/other\n2:cpu,cpuacct:/a/b\n0::/c\n"
	const mounts = "1 0 0:1 /a /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n2 0 0:2 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
	if got, err := Locate(CPU, membership, mounts); got != "/cg/cpu,cpuacct/b" {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := Locate(Memory, membership, mounts); err == nil {
		t.Errorf("got %q for an absent controller", got)
	}
}

func TestInForce(t *testing.T) {
	for _, c := range []struct {
		controller, file, content string
		want                      bool
	}{
		{Memory, "memory.max", "4096\n", true},
		{Memory, "memory.max", "max\n", false},
		{Memory, "memory/memory.limit_in_bytes", "9223372036854771712\n", false},
		{CPU, "cpu.max", "5000 100000\n", true},
		{CPU, "cpu/cpu.cfs_quota_us", "-1\n", false},
		{Pids, "pids/pids.max", "5000\n", true},
		{Pids, "other", "1\n", false},
	} {
		mount := t.TempDir()
		file := filepath.Join(mount, c.file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(c.content), 0o644)); err != nil {
			t.Fatal(err)
		}
		if got := (Limit{Controller: c.controller, Value: 5000}).InForce(mount); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
