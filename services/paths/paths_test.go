package paths

import "testing"

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		folder, path   string
		exact, anyCase bool
	}{
		{"/a/b", "/a/b", true, true},
		{"/a/b", "/a/b/c", true, true},
		{"/a/b/", "/a//b", true, true},
		{"/a/b", "/a/b/..c", true, true},
		{"/a/b", "/a/c/../b/d", true, true},
		{"/", "/a", true, true},
		{"/a/b", "/A/B/c", false, true},
		{"/a/b", "/a/bc", false, false},
		{"/a/b", "/a", false, false},
		{"/a/b", "/a/b/../c", false, false},
		{"/a", "a", false, false},
		{"/", "", false, false},
		{"", "/a", false, false},
		{"", "", false, false},
	} {
		if exact, anyCase := Within(c.folder, c.path), WithinAnyCase(c.folder, c.path); exact != c.exact || anyCase != c.anyCase {
			t.Errorf("%q in %q: %t, and in any case %t", c.path, c.folder, exact, anyCase)
		}
	}
}
