//go:build unix

package conformance

import (
	"strings"
)

var sessions = []check{
	{"yields and goes on", func(w *world) {
		reply := w.Exec("echo early; until [ -e go-on ]; do sleep .02; done; echo late; exit 7", args{"yieldMs": 50, "timeoutSeconds": 600})
		session := reply.Running()
		reply.Check(strings.Contains(reply.Text, "deadline") && strings.Contains(reply.Text, session), "the deadline and the session in the text")
		first := w.Process("poll", session, args{"timeout": 30000})
		first.Check(first.Output == "early\n" && first.Cursor == 6, "the first line")
		w.Write("go-on", "")
		last := w.Process("poll", session, args{"waitFor": "never"}).Exited(7, "early\nlate\n")
		last.Check(last.Output == "late\n" && !last.Matched, "only what is new")
		again := w.Process("poll", session, args{"cursor": 0})
		again.Check(again.Output == "early\nlate\n", "everything from cursor 0")
	}},
	{"keeps its deadline after a yield", func(w *world) {
		w.Finish(w.Exec("sleep 600", args{"yieldMs": 0, "timeoutSeconds": 2}).Running()).Ended("failed", "overall-timeout")
	}},
	{"writes to stdin in order", func(w *world) {
		session := w.Start("tr a-z A-Z")
		w.Process("write", session, args{"data": "one "}).OK()
		for range 2 {
			w.Send(w.Token("main"), args{"tool": "process", "action": "write", "idempotencyKey": "w", "args": args{"sessionId": session, "data": "two "}}).OK()
		}
		w.Process("write", session, args{"data": "three", "eof": true}).OK()
		w.Finish(session).Exited(0, "ONE TWO THREE")
		w.Process("write", session, args{"data": "x"}).Refused(409, "ended")
	}},
	{"refuses a write that can't arrive", func(w *world) {
		closed := w.Start("sleep 600", args{"input": ""})
		w.Process("write", closed, args{"data": "x"}).Refused(409, "stdin is closed")
		deaf := w.Start("sleep 600")
		w.Process("write", deaf, args{"data": strings.Repeat("x", 5<<20)}).OK()
		w.Process("write", deaf, args{"data": strings.Repeat("x", 5<<20)}).Refused(429, "limits.inputBytes")
		w.Process("kill", deaf).Ended("completed", "manual-cancel")
	}},
	{"waits for a pattern across writes", func(w *world) {
		session := w.Start("seq 1 100000; printf listen; sleep .2; echo 'ing on 8080'; seq 1 100000; sleep 600")
		reply := w.Process("poll", session, args{"waitFor": `^listening on \d+$`})
		reply.Check(reply.Matched && reply.Status == "running" && strings.Contains(reply.Text, `"listening on 8080"`), "a match")
	}},
	{"holds back half a character", func(w *world) {
		session := w.Start(`printf 'a\344\270'; read -r _; printf '\255'`)
		first := w.Process("poll", session, args{"timeout": 30000})
		w.Process("write", session, args{"data": "\n"}).OK()
		rest := w.Process("poll", session, args{"timeout": 30000})
		rest.Check(first.Output == "a" && rest.Output == "中", "the character whole, after "+first.Output)
	}},
	{"lasts until the whole tree has gone", func(w *world) {
		w.Finish(w.Start("(sleep .5; echo child) & echo parent")).Exited(0, "parent\nchild\n")
	}},
	{"pages the log", func(w *world) {
		session := w.Start("seq 1 500000")
		w.Finish(session)
		for want, page := range map[string]args{
			"250001\n250002\n": {"offset": 250000, "limit": 2}, "499999\n500000\n": {"limit": 2}, "500000\n": {"offset": 499999}, "": {"offset": 500000},
		} {
			reply := w.Process("log", session, page)
			reply.Check(reply.Output == want && reply.TotalLines == 500000, want)
		}
		last := w.Process("log", session)
		last.Check(strings.HasPrefix(last.Output, "499801\n") && strings.Count(last.Output, "\n") == 200, "the last 200 lines")
	}},
	{"pages one long line by cursor", func(w *world) {
		run := w.Exec("seq 1 40000 | tr '\\n' ' '").OK()
		var whole string
		for cursor := int64(0); cursor < run.TotalBytes; {
			page := w.Call("process", args{"action": "log", "runId": run.RunID, "cursor": cursor}).OK()
			whole, cursor = whole+page.Output, page.Check(page.Cursor > cursor, "progress").Cursor
		}
		run.Check(int64(len(whole)) == run.TotalBytes && len(strings.Fields(whole)) == 40000, "all of the line")
	}},
	{"kills the whole tree", func(w *world) {
		witness := w.NewWitness()
		session := w.Start(witness.Hold + escapees + "echo ready; sleep 600")
		w.See(session, "ready")
		reply := w.Process("kill", session).Ended("completed", "manual-cancel")
		reply.Check(reply.ExitSignal == "SIGTERM" && strings.Contains(reply.Aggregated, "ready\n"), "SIGTERM and the output")
		witness.Gone()
	}},
	{"delivers other signals", func(w *world) {
		session := w.Start("trap 'echo reloaded' HUP; echo ready; while :; do read -r _; done")
		w.See(session, "ready")
		w.Process("kill", session, args{"signal": "hup"}).Running()
		w.Process("write", session, args{"data": "\n"}).OK()
		w.See(session, "reloaded")
		w.Process("kill", session, args{"signal": "USR2"}).OK()
		reply := w.Finish(session).Ended("completed", "manual-cancel")
		reply.Check(reply.ExitSignal == "SIGUSR2", "SIGUSR2")
	}},
	{"clears and removes", func(w *world) {
		witness := w.NewWitness()
		session := w.Start(witness.Hold + "echo ready; sleep 600")
		w.See(session, "ready")
		w.Process("clear", session).Refused(409, "still running")
		w.Process("remove", session).Ended("completed", "manual-cancel")
		witness.Gone()
		w.Process("poll", session).Refused(404, "not found")
		w.Process("log", session).Refused(404, "not found")
	}},
}
