package runner

import "testing"

func TestWhoOverdrawsADisk(t *testing.T) {
	// Each look has the MiB that are free and that the run has written. Only the last may end it.
	for name, test := range map[string]struct {
		looks [][2]int64
		ended bool
	}{
		"a large writer with room":          {[][2]int64{{90000, 0}, {1100, 88900}}, false},
		"a runaway":                         {[][2]int64{{9000, 0}, {1100, 7900}, {700, 8300}, {500, 8500}}, true},
		"a runaway before the first look":   {[][2]int64{{30, 70}}, true},
		"one of three runaways":             {[][2]int64{{1100, 0}, {500, 200}, {200, 300}}, true},
		"a runaway whose orphans end":       {[][2]int64{{900, 0}, {600, 300}, {590, 0}, {400, 190}}, true},
		"a small build on a low disk":       {[][2]int64{{300, 0}, {250, 50}, {200, 100}}, false},
		"one that rewrites its files":       {[][2]int64{{300, 0}, {290, 5000}, {295, 9000}}, false},
		"an old writer beside a runaway":    {[][2]int64{{9000, 0}, {2000, 7000}, {100, 7010}}, false},
		"a clean-up of a disk that is full": {[][2]int64{{0, 1}, {500, 2}}, false},
	} {
		var share diskShare
		for i, look := range test.looks {
			if got := share.overdrawn(space{size: 100 << 30, free: look[0] << 20}, look[1]<<20); got != (test.ended && i == len(test.looks)-1) {
				t.Errorf("%s: look %d gives %v", name, i, got)
			}
		}
	}
}
