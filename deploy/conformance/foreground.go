//go:build unix

package conformance

import (
	"runtime"
	"strings"
	"unicode/utf8"
)

// escapees leave the process group, the session and their parent.
const escapees = `(sleep 600 &); perl -e 'use POSIX; fork and exit; setsid; fork and exit; sleep 600' 2>/dev/null; (setsid sleep 600 2>/dev/null &); `

var foreground = []check{
	{"keeps the order of stdout and stderr", func(w *world) {
		w.Exec("echo one; echo two >&2; printf ' three \\n\\n'; exit 3").Exited(3, "one\ntwo\n three \n\n")
	}},
	{"fails on 126 and 127", func(w *world) {
		w.Exec("no-such-program-here").Ended("failed", "exit")
		w.Exec("/dev/null").Ended("failed", "exit")
	}},
	{"names the signal", func(w *world) {
		reply := w.Exec("echo before; kill -USR1 $$").Ended("failed", "signal")
		reply.Check(reply.ExitSignal == "SIGUSR1" && reply.Aggregated == "before\n" && strings.Contains(reply.Text, "effects"), "the signal and the output before it")
	}},
	{"gives an empty stdin or the input", func(w *world) {
		w.Exec("cat; echo done").Exited(0, "done\n")
		w.Exec("wc -c | tr -d ' '", args{"input": strings.Repeat("x", 3<<20)}).Exited(0, "3145728\n")
		w.Exec("echo unread", args{"input": strings.Repeat("x", 3<<20)}).Exited(0, "unread\n")
	}},
	{"takes env literally and turns pagers off", func(w *world) {
		w.Exec(`echo "$OPENCLAW_SHELL|$A|${PAGER-unset}|${GIT_PAGER-unset}"`, args{"env": args{"A": "$(b) 'c'", "PAGER": "cat"}}).Exited(0, "exec|$(b) 'c'||\n")
	}},
	{"starts workdir at the workspace", func(w *world) {
		w.Write("a dir/file", "here")
		reply := w.Exec("cat file", args{"workdir": "a dir"}).Exited(0, "here")
		reply.Check(strings.HasSuffix(reply.Cwd, "/a dir"), "the directory in cwd")
		w.Exec("true", args{"workdir": "absent"}).Refused(400, "absent", "does not exist on")
		w.Exec("true", args{"workdir": "a dir/file"}).Refused(400, "not a directory")
		w.Exec("true", args{"workdir": "~"}).Refused(400, "~ is not expanded")
	}},
	{"runs a command above the kernel's argument limit", func(w *world) {
		w.Exec("x='"+strings.Repeat("y", 900_000)+"'; echo ${#x}; cat; exit 4", args{"input": "in"}).Exited(4, "900000\nin")
	}},
	{"reads a leading dash as a command", func(w *world) {
		w.Exec("-x 2>/dev/null; echo $?").Exited(0, "127\n")
	}},
	{"makes text of any bytes", func(w *world) {
		w.Exec(`printf '\344'; sleep .1; printf '\270\255 a\377b \033[1;31mred\033[0m\033]0;title\007\r\n'`).Exited(0, "中 a\uFFFDb red\r\n")
	}},
	{"keeps head and tail within the budget", func(w *world) {
		reply := w.Exec("echo FIRST; seq 1 200000; echo LAST", args{"maxOutputChars": 500}).Ended("completed", "exit")
		text := reply.Aggregated
		reply.Check(reply.Truncated && reply.TotalBytes == 1288906 && utf8.RuneCountInString(text) <= 500 &&
			strings.HasPrefix(text, "FIRST\n1\n") && strings.HasSuffix(text, "200000\nLAST\n") && strings.Contains(text, "bytes omitted"), "both ends")
	}},
	{"starts clean", func(w *world) {
		w.Exec("for fd in 3 4 5 6 7 8 9; do if (: >&$fd) 2>/dev/null; then echo $fd; fi; done").Exited(0, "")
		if runtime.GOOS == "linux" {
			w.Exec("exec grep -c -E '^Sig(Blk|Ign):.0*$' /proc/self/status").Exited(0, "2\n")
		}
	}},
	{"ends the whole tree at the deadline", func(w *world) {
		witness := w.NewWitness()
		reply := w.Exec(witness.Hold+escapees+"echo before; sleep 600", args{"timeoutSeconds": 2}).Ended("failed", "overall-timeout")
		reply.Check(reply.TimedOut && reply.Aggregated == "before\n", "timedOut and the output before")
		witness.Gone()
	}},
	{"kills what ignores TERM", func(w *world) {
		witness := w.NewWitness()
		reply := w.Exec(witness.Hold+"trap '' TERM; sleep 600", args{"timeoutSeconds": 1}).Ended("failed", "overall-timeout")
		reply.Check(reply.ExitSignal == "SIGKILL", "SIGKILL")
		witness.Gone()
	}},
	{"ends what a command leaves running", func(w *world) {
		witness := w.NewWitness()
		w.Exec(witness.Hold+escapees+"echo hi").Exited(0, "hi\n").Warned("background")
		witness.Gone()
	}},
	{"runs a key once", func(w *world) {
		key := args{"idempotencyKey": "once"}
		first := w.Exec("echo x >> once; echo ran", key).Exited(0, "ran\n")
		again := w.Exec("echo x >> once; echo ran", key).Exited(0, "ran\n")
		again.Check(again.RunID == first.RunID && w.Read("once") == "x\n", "the first run")
		w.Exec("echo other", key).Refused(409, "idempotencyKey")
	}},
	{"frees the key of a refused start", func(w *world) {
		later := args{"idempotencyKey": "later", "workdir": "later"}
		w.Exec("cat f", later).Refused(400, "later")
		w.Write("later/f", "now")
		w.Exec("cat f", later).Exited(0, "now")
	}},
}
