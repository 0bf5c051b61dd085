//go:build unix

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins/deploy/harness"
)

func crashGateway(w *harness.World) {
	w.T.Helper()
	w.Signal(w.State().Gateway.Pid, os.Kill)
}

func TestSessionsSurviveAGatewayCrash(t *testing.T) {
	w := newWorld(t)
	url := w.URL()
	witness, finishing := w.NewWitness(), w.NewWitness()
	going := w.Start("echo one; read -r _; echo two")
	ending := w.Start(finishing.Hold + "echo before; until [ -e crashed ]; do sleep .02; done; seq 1 100000; exit 7")
	timed := w.Start(witness.Hold+"echo up; sleep 600", args{"timeoutSeconds": 4})
	w.See(timed, "up")
	w.See(ending, "before")
	w.Process("poll", going, args{"timeout": 30000}).OK()

	crashGateway(w)
	w.Write("crashed", "")
	w.Await("the host to enforce the deadline by itself", func() bool { return !witness.Alive() && !finishing.Alive() })
	if w.Up(); w.URL() != url {
		t.Errorf("the gateway moved from %s to %s", url, w.URL())
	}

	w.Finish(timed).Ended("failed", "overall-timeout")
	ended := w.Finish(ending).Ended("completed", "exit")
	ended.Check(*ended.ExitCode == 7 && ended.TotalBytes == 588902, "code 7 and all output")
	w.Process("write", going, args{"data": "\n"}).OK()
	last := w.Process("poll", going, args{"waitFor": "never"}).Exited(0, "one\ntwo\n")
	last.Check(last.Output == "two\n", "the poll's cursor to have survived")
}

func TestForegroundCommandsAfterAGatewayCrash(t *testing.T) {
	w := newWorld(t)
	plain := w.NewWitness()
	keyed := args{"tool": "exec", "idempotencyKey": "k", "args": args{"command": "echo x >> count; until [ -e back ]; do sleep .02; done; echo done", "yieldMs": 60000}}
	token := w.Token("main")
	var callers sync.WaitGroup
	for _, body := range []args{keyed, {"tool": "exec", "args": args{"command": plain.Hold + "sleep 600", "yieldMs": 60000}}} {
		callers.Go(func() {
			if reply, err := w.Post(t.Context(), token, body.JSON()); err == nil {
				t.Errorf("a crashed gateway answered %v", reply)
			}
		})
	}
	w.Await("both commands", func() bool { return plain.Alive() && w.Read("count") != "" })
	crashGateway(w)
	callers.Wait()
	w.Up()
	w.Await("the command without a key to be ended", func() bool { return !plain.Alive() })
	w.Write("back", "")
	w.Send(token, keyed).Exited(0, "done\n")
	w.CLI("down")
	w.Up()
	if w.Send(token, keyed).Exited(0, "done\n"); w.Read("count") != "x\n" {
		t.Errorf("it ran %q", w.Read("count"))
	}
}

func TestPipeRidesOutGatewayCrashes(t *testing.T) {
	w := newWorld(t)
	const lines = 600_000
	cmd := w.Command("exec", "--", "echo x >> count; cat")
	stdin, err := cmd.StdinPipe()
	w.Must(err)
	stdout, err := cmd.StdoutPipe()
	w.Must(err)
	cmd.Stderr = os.Stderr
	w.Must(cmd.Start())
	go func() {
		defer stdin.Close()
		buffered := bufio.NewWriter(stdin)
		for i := range lines {
			fmt.Fprintf(buffered, "%040d\n", i)
		}
		_ = buffered.Flush()
	}()
	seen := 0
	for scanner := bufio.NewScanner(stdout); scanner.Scan(); seen++ {
		if want := fmt.Sprintf("%040d", seen); scanner.Text() != want {
			t.Fatalf("got %q, want %q", scanner.Text(), want)
		}
		if seen == 10 || seen == lines/2 {
			w.Up()
			crashGateway(w)
		}
	}
	if err := cmd.Wait(); err != nil || seen != lines || w.Read("count") != "x\n" {
		t.Errorf("%v after %d lines and the runs %q", err, seen, w.Read("count"))
	}
}

func TestKilledHostLosesItsRuns(t *testing.T) {
	for _, cgroup := range []string{"1", "0"} {
		t.Run("REINS_CGROUP="+cgroup, func(t *testing.T) {
			w := newWorld(t)
			w.Env = append(w.Env, "REINS_CGROUP="+cgroup)
			witness := w.NewWitness()
			session := w.Start(witness.Hold + "trap '' TERM; (sleep 600 &); echo before; sleep 600")
			w.See(session, "before")
			w.Await("the output to reach the disk", func() bool { return diskUse(w) > 0 })
			w.Signal(w.State().Host.Pid, os.Kill)
			w.Finish(session).Ended("failed", "lost").Warned("died").Warned("missing")
			w.Await("the tree to end", func() bool { return !witness.Alive() })
			w.Exec("touch marker").Refused(503, "reins up")
			w.Absent("marker")

			w.Up()
			reply := w.Process("poll", session).Ended("failed", "lost")
			reply.Check(reply.Aggregated == "before\n", "the output that the dead host left")
			w.Exec("echo again").Exited(0, "again\n")
		})
	}
}

func TestRestartedHostLosesItsRuns(t *testing.T) {
	w := newWorld(t)
	key := args{"idempotencyKey": "k", "background": true}
	session := w.Exec("echo x >> count; echo up; sleep 600", key).Running()
	w.See(session, "up")
	w.Signal(w.State().Host.Pid, os.Kill)
	w.Up()
	w.Finish(session).Ended("failed", "lost")
	if w.Exec("echo x >> count; echo up; sleep 600", key).Ended("failed", "lost"); w.Read("count") != "x\n" {
		t.Errorf("it ran %q", w.Read("count"))
	}
}

func TestHostEndsItsRunsWhenTheLeaseEnds(t *testing.T) {
	w := newWorld(t)
	w.Config(`{gateway: {hostGraceSeconds: 3}}`)
	witness := w.NewWitness()
	session := w.Start(witness.Hold + "echo before; sleep 600")
	w.See(session, "before")
	crashGateway(w)
	w.Await("the lease to end", func() bool { return !witness.Alive() })
	w.Up()
	reply := w.Finish(session).Ended("failed", "lost").Warned("hostGraceSeconds")
	reply.Check(reply.Aggregated == "before\n", "the output")
}

func TestSilentHostIsLostAndItsLateResultAttached(t *testing.T) {
	w := newWorld(t)
	w.Config(`{gateway: {hostGraceSeconds: 3}}`)
	session := w.Start("echo before; sleep 600")
	w.See(session, "before")
	host := w.State().Host.Pid
	w.Signal(host, syscall.SIGSTOP)
	resume := sync.OnceFunc(func() { w.Signal(host, syscall.SIGCONT) })
	defer resume()
	w.Finish(session).Ended("failed", "lost").Warned("silent")
	resume()
	w.Await("the late result", func() bool { return strings.Contains(w.Process("poll", session).Text, "came back later") })
	reply := w.Process("poll", session).Ended("failed", "lost")
	reply.Check(reply.Aggregated == "before\n", "the output")
}

func TestDownEndsCommandsAndKeepsTheirOutput(t *testing.T) {
	w := newWorld(t)
	witness := w.NewWitness()
	session := w.Start(witness.Hold + "seq 1 200000; echo end; sleep 600")
	w.See(session, "end")
	w.CLI("down")
	witness.Gone()
	if state := w.State(); state.Gateway.Pid+state.Host.Pid+state.Approver.Pid != 0 {
		t.Errorf("after down: %+v", state)
	}
	w.Up()
	w.Finish(session).Ended("failed", "lost").Warned("shut down")
	page := w.Process("log", session, args{"offset": 99999, "limit": 1})
	page.Check(page.Output == "100000\n", "a line from the middle")
}

func TestDroppedConnection(t *testing.T) {
	w := newWorld(t)
	plain, keyed := w.NewWitness(), w.NewWitness()
	token := w.Token("main")
	withKey := args{"tool": "exec", "args": args{"command": keyed.Hold + "sleep 600", "yieldMs": 60000, "idempotencyKey": "k"}}
	ctx, hangUp := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	callers.Go(func() { _, _ = w.Post(ctx, token, withKey.JSON()) })
	callers.Go(func() {
		_, _ = w.Post(ctx, token, args{"tool": "exec", "args": args{"command": plain.Hold + "sleep 600", "yieldMs": 60000}}.JSON())
	})
	w.Await("both commands", func() bool { return plain.Alive() && keyed.Alive() })
	hangUp()
	callers.Wait()
	w.Await("the command without a key to end", func() bool { return w.State().Running == 1 })
	plain.Gone()
	w.Await("the command with a key to be listed", func() bool { return len(w.Call("process", args{"action": "list"}).Sessions) == 1 })
	w.Exec(keyed.Hold+"sleep 600", args{"idempotencyKey": "k", "yieldMs": 0}).Running()
}

func TestConcurrentRetriesRunOnce(t *testing.T) {
	w := newWorld(t)
	token, _ := w.Token("main"), w.URL()
	var callers sync.WaitGroup
	for i := range 60 {
		callers.Go(func() {
			command := fmt.Sprintf("echo x >> count%d; echo %[1]d", i%6)
			reply, err := w.Post(t.Context(), token, args{"tool": "exec", "idempotencyKey": fmt.Sprint(i % 6), "args": args{"command": command}}.JSON())
			if err != nil || reply.Aggregated != fmt.Sprintln(i%6) {
				t.Errorf("%v, %v", reply, err)
			}
		})
	}
	callers.Wait()
	for i := range 6 {
		if got := w.Read(fmt.Sprint("count", i)); got != "x\n" {
			t.Errorf("key %d ran %q", i, got)
		}
	}
}

func TestSlowReaderHoldsTheCommandBack(t *testing.T) {
	w := newWorld(t)
	const size = 100_000_000
	cmd := w.Command("exec", "--", fmt.Sprintf("head -c %d /dev/zero; touch written", size))
	stdout, err := cmd.StdoutPipe()
	w.Must(err)
	w.Must(cmd.Start())
	_, err = io.ReadFull(stdout, make([]byte, 1))
	w.Must(err)
	last := int64(-1)
	w.Await("the output to stall", func() bool {
		time.Sleep(200 * time.Millisecond)
		before := last
		last = diskUse(w)
		return last == before
	})
	w.Absent("written")
	w.Exec("echo others go on").Exited(0, "others go on\n")
	if rest, err := io.Copy(io.Discard, stdout); err != nil || rest != size-1 || cmd.Wait() != nil {
		t.Errorf("read %d more bytes: %v", rest, err)
	}
}

// stuckReader starts `reins exec` on a long output, and returns once the first byte has come.
func stuckReader(w *harness.World, size int, flags ...string) (finish func() (int64, error)) {
	cmd := w.Command(append(append([]string{"exec"}, flags...), "--", fmt.Sprintf("head -c %d /dev/zero", size))...)
	stdout, err := cmd.StdoutPipe()
	w.Must(err)
	w.Must(cmd.Start())
	_, err = io.ReadFull(stdout, make([]byte, 1))
	w.Must(err)
	return func() (int64, error) {
		rest, _ := io.Copy(io.Discard, stdout)
		return rest + 1, cmd.Wait()
	}
}

func TestStuckReaderRejoinsAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	const size = 150_000_000
	w.Config(`{limits: {runOutputBytes: 64000000}}`)
	for _, flags := range [][]string{nil, {"--idempotency-key", "k"}} {
		finish := stuckReader(w, size, flags...)
		before := w.State().Gateway.Pid
		crashGateway(w)
		w.Await("the stuck client to bring the gateway back", func() bool { state := w.State(); return state.Host.Ready && state.Gateway.Pid != before })
		if read, err := finish(); read != size || err != nil {
			t.Errorf("%q: read %d bytes: %v", flags, read, err)
		}
	}
}

func TestDownIsNotUndoneByACallInProgress(t *testing.T) {
	w := newWorld(t)
	finish := stuckReader(w, 100_000_000)
	w.CLI("down")
	if _, err := finish(); err == nil || w.State().Gateway.Pid != 0 {
		t.Errorf("%v, with %+v", err, w.State())
	}
}

func TestYieldDoesNotWaitForAStoppedHost(t *testing.T) {
	w := newWorld(t)
	w.Exec("true").OK()
	host := w.State().Host.Pid
	w.Signal(host, syscall.SIGSTOP)
	resume := sync.OnceFunc(func() { w.Signal(host, syscall.SIGCONT) })
	defer resume()
	good := w.Exec("echo ran", args{"background": true}).Warned("not confirmed")
	bad := w.Exec("true", args{"background": true, "workdir": "absent"}).Warned("not confirmed")
	resume()
	w.Finish(good.SessionID).Exited(0, "ran\n")
	w.Finish(bad.SessionID).Denied("absent")
}

func TestARepeatedPollLosesNoOutput(t *testing.T) {
	w := newWorld(t)
	session := w.Start("echo one; sleep 600")
	poll := args{"tool": "process", "idempotencyKey": "p", "args": args{"action": "poll", "sessionId": session, "timeout": 5000}}
	for range 2 {
		reply := w.Send(w.Token("main"), poll)
		reply.Check(reply.Output == "one\n", "the output")
		crashGateway(w)
		w.Up()
	}
}
