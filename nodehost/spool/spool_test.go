package spool

import (
	"bytes"
	"os"
	"testing"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/output"
)

const unit = output.MinStorage

func open(t *testing.T, dir string) *Spool {
	t.Helper()
	spool, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return spool
}

func write(spool *Spool, id string, size int) *File {
	file := spool.Create(id, Limits{Run: 4 * unit, Host: 6 * unit})
	file.log.Append(bytes.Repeat([]byte("1234567\n"), size/8), false)
	return file
}

// stored returns how many bytes of a run can be read, and how many it is known to have written.
func stored(t *testing.T, spool *Spool, id string) (kept int, total int64) {
	t.Helper()
	file := spool.Find(id)
	if file == nil {
		return 0, 0
	}
	log, err := file.Log()
	if err != nil {
		t.Fatal(err)
	}
	excerpt, err := log.Read(t.Context(), &pb.OutputQuery{HeadBytes: 1 << 30, TailBytes: 1 << 30})
	if err != nil {
		t.Fatal(err)
	}
	for _, span := range excerpt.Spans {
		kept += len(span.Data)
	}
	return kept, excerpt.TotalBytes
}

func TestFinishedRunsMakeRoomFirst(t *testing.T) {
	spool := open(t, t.TempDir())
	for _, id := range []string{"held", "old"} {
		file := write(spool, id, 2*unit)
		file.Hold(id == "held")
		file.Close()
		spool.Retire(file)
	}
	defer write(spool, "running", 3*unit).Close()
	defer write(spool, "squeezed", 3*unit).Close()
	defer write(spool, "starved", 3*unit).Close()
	for id, want := range map[string]int{"held": 2 * unit, "old": 0, "running": 3 * unit, "squeezed": unit, "starved": unit} {
		if kept, _ := stored(t, spool, id); kept != want {
			t.Errorf("%s keeps %d bytes, want %d", id, kept, want)
		}
	}
}

func TestOutputOutlivesTheProcess(t *testing.T) {
	dir := t.TempDir()
	spool := open(t, dir)
	write(spool, "small", 80).Close()
	if entries, _ := os.ReadDir(dir); len(entries) != 0 {
		t.Errorf("a small output touched the disk: %v", entries)
	}
	for id, size := range map[string]int{"finished": 9 * unit, "crashed": 80, "crashedring": 9 * unit} {
		file := write(open(t, t.TempDir()), id, size)
		if file.Persist(); id == "finished" {
			file.Close()
		}
		if err := os.CopyFS(dir, os.DirFS(file.spool.dir)); err != nil {
			t.Fatal(err)
		}
	}
	spool = open(t, dir)
	for id, want := range map[string][2]int{"finished": {4 * unit, 9 * unit}, "crashed": {80, 80}, "crashedring": {2 * unit, 2 * unit}} {
		if kept, total := stored(t, spool, id); kept != want[0] || total != int64(want[1]) {
			t.Errorf("%s keeps %d of %d bytes, want %v", id, kept, total, want)
		}
	}
	spool.Expire(time.Now().Add(time.Minute))
	if entries, _ := os.ReadDir(dir); len(entries) != 0 || spool.used != 0 {
		t.Errorf("after expiry: %v, %d bytes", entries, spool.used)
	}
}
