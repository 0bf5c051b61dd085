package registry

import (
	"testing"
	"time"
)

// Any cursor has a time, and the bound made from a time sorts as that time does.
func FuzzCursor(f *testing.F) {
	f.Add("zzzz\xff", int64(1_700_000_000_000), int64(-1))
	f.Fuzz(func(t *testing.T, cursor string, first, second int64) {
		for _, at := range []time.Time{TimeOf(cursor), time.UnixMilli(first & (1<<44 - 1))} {
			if back := TimeOf(idsFrom(at)); !back.Equal(at) {
				t.Fatalf("%v became %v", at, back)
			}
		}
		if early, late := idsFrom(time.UnixMilli(min(first, second))), idsFrom(time.UnixMilli(max(first, second))); early > late {
			t.Fatalf("%q sorts after %q", early, late)
		}
	})
}
