package approvalsfile

import (
	"errors"
	"io/fs"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins/services/config"
)

func TestRecorder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const before = `{agents: {"*": {allowlist: ["ls", "id"]}, main: {allowlist: [{pattern: "ls", args: []}, {pattern: "ls"}]}}}`
		home := homeWith(t, before)
		r := NewRecorder(home, func(err error) { t.Error(err) })
		r.Note("main", config.Rule{Pattern: "ls"}, "/bin/ls", time.UnixMilli(7))
		r.Note("main", config.Rule{Pattern: "ls"}, "/older", time.UnixMilli(6))
		r.Note("main", config.Rule{Pattern: "removed"}, "/bin/removed", time.UnixMilli(7))
		if synctest.Wait(); textOf(t, home) != before {
			t.Error("Note wrote at once")
		}
		time.Sleep(recordDelay)
		if synctest.Wait(); textOf(t, home) == before {
			t.Error("nothing was written after the delay")
		}
		r.Note("ops", config.Rule{Pattern: "id"}, "/bin/id", time.UnixMilli(9))
		r.Note("main", config.Rule{Pattern: "id"}, "/older", time.UnixMilli(8))
		r.Close()
		r.Note("ops", config.Rule{Pattern: "ls"}, "/too/late", time.UnixMilli(10))
		time.Sleep(2 * recordDelay)
		const want = `{agents: {"*": {allowlist: ["ls", {"pattern": "id", "lastUsedAt": 9, "lastResolvedPath": "/bin/id"}]}, ` +
			`main: {allowlist: [{pattern: "ls", args: []}, {pattern: "ls", "lastUsedAt": 7, "lastResolvedPath": "/bin/ls"}]}}}`
		if got := textOf(t, home); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	})
}

func TestRecorderLeavesAReadOnlyFileAloneAndRevivesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		home := homeWith(t, `{agents: {main: {allowlist: ["ls"]}}}`)
		must(t, os.Chmod(fileIn(home), 0o400))
		reports := make(chan error, 9)
		r := NewRecorder(home, func(err error) { reports <- err })
		for range 3 {
			r.Note("main", config.Rule{Pattern: "ls"}, "/bin/ls", time.Now())
			time.Sleep(2 * recordDelay)
		}
		r.Note("main", config.Rule{Pattern: "ls"}, "/bin/ls", time.Now())
		must(t, os.Remove(fileIn(home)))
		r.Close()
		if len(reports) != 0 {
			t.Errorf("it tried to write: %v", <-reports)
		}
		if _, err := os.Stat(fileIn(home)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the file came back: %v", err)
		}
	})
}
