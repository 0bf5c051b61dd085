//go:build unix

package conformance

import (
	"strings"
)

var pty = args{"pty": true}

var foregroundTerminals = []check{
	{"gives a terminal of the right size", func(w *world) {
		w.Exec("test -t 0 && test -t 1 && test -t 2 && : </dev/tty && stty size && echo $TERM", pty).Exited(0, "30 120\nxterm-256color\n")
		w.Exec("stty size", pty, args{"cols": 40, "rows": 10}).Exited(0, "10 40\n")
		w.Exec("true", pty, args{"cols": 0, "rows": 0}).Refused(400, "cols")
	}},
	{"shows a progress bar once", func(w *world) {
		w.Exec(`i=0; while [ $i -le 100 ]; do printf '\r%s%%' $i; i=$((i+1)); done; echo`, pty).Exited(0, "100%\n")
	}},
	{"keeps what lies between progress bars", func(w *world) {
		const bar = `seq 1 9000 | sed 's/$/ downloading ##############################/' | tr '\n' '\r'; echo; `
		for _, kind := range []args{pty, nil} {
			reply := w.Exec(bar+"echo ERROR; "+bar, kind, args{"yieldMs": 60000})
			reply.Check(!reply.Truncated && strings.Contains(reply.Aggregated, "\nERROR\n") && len(reply.Aggregated) < 200, "three short lines")
		}
	}},
	{"keeps a terminal's last output", func(w *world) {
		reply := w.Exec("seq 1 50000; exit 3", pty, args{"yieldMs": 60000}).Ended("completed", "exit")
		reply.Check(reply.TotalBytes == 338894 && strings.HasSuffix(reply.Aggregated, "\n50000\n"), "all of it")
	}},
	{"passes a long line and EOF to a terminal", func(w *world) {
		reply := w.Exec("wc -c >long-line", pty, args{"input": strings.Repeat("x", 20000), "yieldMs": 60000}).Ended("completed", "exit")
		reply.Check(strings.TrimSpace(w.Read("long-line")) == "20000", "20000 bytes, not "+w.Read("long-line"))
	}},
	{"ends a terminal's whole tree", func(w *world) {
		witness := w.NewWitness()
		w.Exec(witness.Hold+"trap '' HUP; "+escapees+"sleep 600", pty, args{"timeoutSeconds": 2}).Ended("failed", "overall-timeout")
		witness.Gone()
	}},
}

// record starts a raw terminal that stores what is typed in a file.
func record(w *world, setUp, file string) (session string, expect func(string)) {
	session = w.Start("stty raw -echo; printf '"+setUp+"ready'; cat >"+file, pty)
	w.See(session, "ready")
	var all string
	return session, func(more string) {
		w.T.Helper()
		all += more
		if w.Await("the input", func() bool { return len(w.Read(file)) >= len(all) }); w.Read(file) != all {
			w.T.Fatalf("the program got %q, want %q", w.Read(file), all)
		}
	}
}

var sessionTerminals = []check{
	{"answers a query for the cursor", func(w *world) {
		w.Exec(`stty raw -echo; printf '\033[5;7H\033[6n'; dd bs=1 count=6 2>/dev/null >cursor`, pty).Exited(0, "")
		if got := w.Read("cursor"); got != "\x1b[5;7R" {
			w.T.Errorf("the answer was %q", got)
		}
	}},
	{"sends keys and pastes plainly", func(w *world) {
		session, expect := record(w, "", "plain-keys")
		w.Process("send-keys", session, args{"literal": "a", "keys": []string{"C-Bogus"}}).Refused(400, "C-Bogus")
		w.Process("send-keys", session, args{"literal": "a", "hex": []string{"zz"}}).Refused(400, "zz")
		w.Process("submit", session, args{"data": "a"}).Refused(400, "nothing was sent")
		w.Process("send-keys", session, args{"keys": []string{"up", "C-c", "M-x", "F1"}, "hex": []string{"00"}, "literal": "é"}).OK()
		expect("é\x00\x1b[A\x03\x1bx\x1bOP")
		w.Process("paste", session, args{"text": "a\nb"}).OK()
		w.Process("submit", session).OK()
		expect("a\rb\r")
		w.Process("paste", session, args{"text": "c", "bracketed": true}).OK()
		expect("\x1b[200~c\x1b[201~")
	}},
	{"follows the program's modes", func(w *world) {
		session, expect := record(w, `\033[?1h\033[?2004h`, "mode-keys")
		w.Process("send-keys", session, args{"keys": []string{"Up", "C-Up"}}).OK()
		expect("\x1bOA\x1b[1;5A")
		w.Process("submit", session, args{"text": ":wq\n"}).OK()
		w.Process("paste", session, args{"text": "x", "bracketed": false}).OK()
		w.Process("submit", session, args{"text": "a\nb"}).OK()
		expect(":wq\rx\x1b[200~a\rb\x1b[201~\r")
		w.Process("paste", session, args{"text": "a\x1b[201~b"}).OK()
		w.Await("the paste", func() bool { return strings.HasSuffix(w.Read("mode-keys"), "b\x1b[201~") })
		if closes := strings.Count(w.Read("mode-keys"), "\x1b[201~"); closes != 2 {
			w.T.Errorf("two pastes closed %d times", closes)
		}
	}},
	{"shows and resizes the screen", func(w *world) {
		session := w.Start(`printf 'gone\033[2J\033[Htop\033[3;5Hhere'; read -r _; stty size`, pty)
		w.See(session, "here")
		reply := w.Process("screen", session)
		reply.Check(strings.TrimRight(reply.Screen, "\n") == "top\n\n    here" && reply.CursorRow == 2 && reply.CursorCol == 8, "the screen and its cursor")
		w.Process("resize", session, args{"cols": 0, "rows": 0}).Refused(400, "cols")
		w.Process("resize", session, args{"cols": 50}).OK()
		w.Process("submit", session).OK()
		w.Finish(session)
		last := w.Process("screen", session).Ended("completed", "exit")
		last.Check(strings.Contains(last.Screen, "here\n30 50"), "the last screen")
		w.Process("send-keys", session, args{"keys": []string{"Enter"}}).Refused(409, "ended")
	}},
	{"yields at a prompt and waits for the next", func(w *world) {
		session := w.Exec(`while printf '> '; read -r x; do sleep .3; echo "got $x"; done`, pty).Running()
		w.Process("submit", session, args{"text": "it"}).OK()
		reply := w.Process("poll", session, args{"waitFor": "> "})
		reply.Check(strings.HasSuffix(reply.Output, "got it\n> "), "the answer and a new prompt")
	}},
	{"interrupts with Ctrl-C", func(w *world) {
		session := w.Start("echo ready; exec cat", pty)
		w.Waiting(session)
		w.Process("send-keys", session, args{"keys": []string{"C-c"}}).OK()
		reply := w.Finish(session).Ended("failed", "signal")
		reply.Check(reply.ExitSignal == "SIGINT", "SIGINT")
	}},
	{"knows when a command waits for input", func(w *world) {
		for _, kind := range []args{pty, nil} {
			session := w.Start("read -r _; echo busy; sleep 600", kind)
			w.Waiting(session)
			w.Process("submit", session).OK()
			w.See(session, "busy")
			reply := w.Process("poll", session)
			reply.Check(!reply.WaitingForInput, "no waiting in sleep")
		}
	}},
	{"refuses terminal actions on a pipe", func(w *world) {
		session := w.Start("sleep 600")
		w.Process("screen", session).Refused(409, "no terminal")
		w.Process("send-keys", session, args{"keys": []string{"C-c"}}).Refused(409, "no terminal")
	}},
}
