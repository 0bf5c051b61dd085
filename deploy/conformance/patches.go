//go:build unix

package conformance

import (
	"os"
)

var patches = []check{
	{"applies a patch byte for byte", func(w *world) {
		w.Write("p1/a.txt", "\uFEFFone\r\ntwo\r\nthree")
		w.Write("p1/old.txt", "x\n")
		reply := w.Patch(nil, "*** Add File: p1/d/new.txt", "+hi", "*** Update File: p1/a.txt", "*** Move to: p1/b.txt", "@@", " one", "-two", "+2", "*** Delete File: p1/old.txt").OK()
		reply.Check(w.Read("p1/d/new.txt") == "hi\n" && w.Read("p1/b.txt") == "\uFEFFone\r\n2\r\nthree", "the new files")
		reply.Check(reply.Text == "A p1/d/new.txt\nD p1/old.txt\nR p1/a.txt -> p1/b.txt\n[Patch applied.]", "a summary")
		w.Absent("p1/a.txt")
		w.Absent("p1/old.txt")
	}},
	{"applies all of a patch or nothing", func(w *world) {
		w.Write("p2/b.txt", "the second line\n")
		w.Patch(nil, "*** Add File: p2/a.txt", "+a", "*** Update File: p2/b.txt", "-the secnod line", "+x").Refused(409, "p2/b.txt", "the second line")
		w.Patch(nil, "*** Add File: p2/a.txt", "+a", "*** Bogus").Refused(400, "line")
		w.Absent("p2/a.txt")
	}},
	{"keeps a patch in the workspace", func(w *world) {
		w.Must(os.Symlink(w.UserHome, w.Path("p3")))
		w.Patch(nil, "*** Add File: p3/out.txt", "+x").Refused(403, "workspace")
		w.Patch(nil, "*** Add File: ../out.txt", "+x").Refused(403, "workspace")
		w.Absent("p3/out.txt")
		w.Absent("../out.txt")
	}},
	{"applies a keyed patch once", func(w *world) {
		w.Write("p4.txt", "a\n")
		key := args{"idempotencyKey": "p4"}
		for range 2 {
			reply := w.Patch(key, "*** Update File: p4.txt", " a", "+b").OK()
			reply.Check(w.Read("p4.txt") == "a\nb\n", "one more line")
		}
		w.Patch(key, "*** Delete File: p4.txt").Refused(409, "idempotencyKey")
	}},
}
