package terminal

import (
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins/services/screen"
)

func TestTheEmulatorExistsOnlyInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := newTerminal(Size{Cols: 120, Rows: 30}, func([]byte) {})
		awake := func() bool {
			term.mu.Lock()
			defer term.mu.Unlock()
			return term.display.Awake()
		}
		term.Feed([]byte("\x1b[?1h\x1b[?2004h\x1b[c\x1b[32m$ "))
		if modes := term.Modes(); awake() || modes != (screen.Modes{ApplicationCursor: true, BracketedPaste: true}) {
			t.Errorf("after a prompt: awake %v, modes %+v", awake(), modes)
		}
		before := term.Screen()
		time.Sleep(2 * idleAfter)
		if awake() {
			t.Error("an idle terminal keeps its emulator")
		}
		last := term.Close()
		term.Feed([]byte("late"))
		if late := term.Screen(); !reflect.DeepEqual(last, before) || !reflect.DeepEqual(late, before) {
			t.Errorf("got %+v and %+v, want %+v", last, late, before)
		}
	})
}
