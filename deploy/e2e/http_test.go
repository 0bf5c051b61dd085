//go:build unix

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/harness"
)

func TestBadInputStartsNothing(t *testing.T) {
	w := newWorld(t)
	exec := func(more string) string { return `{"tool":"exec","args":{"command":"touch marker",` + more + `}}` }
	process := func(more string) string { return `{"tool":"process","args":{` + more + `}}` }
	for _, row := range []struct {
		body string
		code int
		word string
	}{
		{`{"tool":"exec","args":{"command":"touch marker"`, 400, "body"},
		{`[]`, 400, "object"},
		{``, 400, "tool is required"},
		{`{"tool":"exce"}`, 404, `"exec"`},
		{`{"tool":"exec","arg":{}}`, 400, `"args"`},
		{`{"tool":"exec","args":{"command":" "}}`, 400, "command is required"},
		{`{"tool":"exec","args":{"command":["touch","marker"]}}`, 400, "command"},
		{`{"tool":"exec","args":{"command":"touch marker\u0000"}}`, 400, "NUL"},
		{exec(`"wrkdir":"x"`), 400, `"workdir"`},
		{exec(`"background":"maybe"`), 400, "background"},
		{exec(`"timeoutSeconds":-1`), 400, "timeoutSeconds"},
		{exec(`"timeoutSeconds":1e300`), 400, "timeoutSeconds"},
		{exec(`"timeout":1,"timeoutSeconds":2`), 400, "differ"},
		{exec(`"yieldMs":-1`), 400, "yieldMs"},
		{exec(`"maxOutputChars":200001`), 400, "200000"},
		{exec(`"workdir":"a\u0000"`), 400, "NUL"},
		{exec(`"env":{"PATH":"/tmp"}`), 400, "PATH"},
		{exec(`"env":{"A=B":"c"}`), 400, "name"},
		{exec(`"env":{"PAGER":"less"}`), 400, "PAGER"},
		{exec(`"env":{"BIG":"` + strings.Repeat("x", 3<<20) + `"}`), 413, "env"},
		{exec(`"host":"build-01"`), 400, "sandbox"},
		{exec(`"host":"sandbox"`), 503, "sandbox"},
		{exec(`"host":"node"`), 503, "node"},
		{exec(`"node":"laptop"`), 503, "node"},
		{exec(`"security":"allowlist"`), 403, "the call"},
		{exec(`"ask":"sometimes"`), 400, "on-miss"},
		{exec(`"input":"` + strings.Repeat("x", 8<<20+1) + `"`), 413, "limits.inputBytes"},
		{exec(`"input":"` + strings.Repeat("x", 17<<20) + `"`), 413, "limits.requestBytes"},
		{`{"tool":"exec","args":{"command":"touch marker #` + strings.Repeat("x", 1<<20) + `"}}`, 413, "limits.commandBytes"},
		{process(`"action":"pol"`), 400, `"poll"`},
		{process(`"action":"poll"`), 400, "sessionId"},
		{process(`"action":"poll","sessionId":"nope"`), 404, "nope"},
		{process(`"action":"poll","sessionId":"x","waitFor":"("`), 400, "waitFor"},
		{process(`"action":"log","sessionId":"x","offset":-1`), 400, "offset"},
		{process(`"action":"kill","sessionId":"x","signal":"SIGFOO"`), 400, "SIGFOO"},
	} {
		reply, err := w.Post(t.Context(), w.Token("main"), []byte(row.body))
		if err != nil || reply.Code != row.code || !strings.Contains(reply.Message, row.word) || reply.Type == "" {
			t.Errorf("%.90s: want %d with %q, got %v, %v", row.body, row.code, row.word, reply, err)
		}
	}
	w.Absent("marker")
	if running := w.State().Running; running != 0 {
		t.Errorf("%d runs are left", running)
	}
}

func TestLenientInput(t *testing.T) {
	w := newWorld(t)
	w.Exec("echo ok", args{"timeout": "30", "background": "false", "workdir": nil, "host": "Gateway", "security": "full"}).Exited(0, "ok\n")
	w.Exec("true", args{"host": "gateway", "node": "laptop"}).Exited(0, "").Warned("node was ignored")
	w.Send(w.Token("main"), args{"name": "process", "action": "list", "args": args{"limit": 3}}).OK().Warned("limit was ignored")
	w.Exec("true", args{"pty": false, "cols": 0, "rows": 0}).Exited(0, "")
}

func TestTokens(t *testing.T) {
	w := newWorld(t)
	call := args{"tool": "exec", "args": args{"command": "touch marker"}}
	w.Send("wrong", call).Refused(401, "token")
	w.Send("", call).Refused(401, "Authorization")
	w.Send(w.Token("main"), call, "Origin", "https://example.com").Refused(403, "origin")
	w.Send(w.CLI("token", "create", "--ttl", "1ns"), call).Refused(401, "expired")

	revoked := w.CLI("token", "create", "--agent", "temp")
	var listed []struct{ ID, AgentID string }
	w.Must(json.Unmarshal([]byte(w.CLI("token", "list", "--json")), &listed))
	witness, answered := w.NewWitness(), make(chan harness.Reply)
	go func() {
		reply, _ := w.Post(t.Context(), revoked, args{"tool": "exec", "args": args{"command": witness.Hold + "sleep 600", "yieldMs": 60000}}.JSON())
		answered <- reply
	}()
	w.Await("the command", witness.Alive)
	w.CLI("token", "revoke", listed[len(listed)-1].ID)
	(<-answered).Refused(401, "revoked")
	w.Await("its command to end", func() bool { return !witness.Alive() })
	w.CLI("down")
	w.Up()
	w.Send(revoked, call).Refused(401, "revoked")
	w.Absent("marker")
}

func TestNoSecretIsStored(t *testing.T) {
	w := newWorld(t)
	w.UseSQLite()
	w.Exec("true", args{"env": args{"A": "env-value-1234"}, "input": "input-value-1234", "idempotencyKey": "k", "title": "stored-title"}).Exited(0, "")
	var stored []byte
	w.Must(filepath.WalkDir(w.Home, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		stored = append(stored, data...)
		return err
	}))
	for text, want := range map[string]bool{"stored-title": true, "env-value-1234": false, "input-value-1234": false, w.Token("main"): false} {
		if bytes.Contains(stored, []byte(text)) != want {
			t.Errorf("%q stored: want %v", text, want)
		}
	}
}

func TestSessionsArePrivate(t *testing.T) {
	w := newWorld(t)
	session := w.Start("sleep 600", args{"idempotencyKey": "k"})
	bound := w.CLI("token", "create", "--agent", "main", "--session", "elsewhere")
	for _, token := range []string{w.Token("other"), bound} {
		for _, action := range []string{"poll", "log", "kill", "clear", "remove"} {
			w.Send(token, args{"tool": "process", "args": args{"action": action, "sessionId": session}}).Refused(404, "not found")
		}
		w.Send(token, args{"tool": "process", "args": args{"action": "write", "sessionId": session, "data": "x"}}).Refused(404, "not found")
		list := w.Send(token, args{"tool": "process", "action": "list"}).OK()
		list.Check(len(list.Sessions) == 0, "no sessions")
	}
	w.Send(bound, args{"tool": "exec", "sessionKey": "main", "args": args{"command": "true"}}).Refused(403, "bound")
	w.Send(w.Token("other"), args{"tool": "exec", "args": args{"command": "echo own", "idempotencyKey": "k"}}).Exited(0, "own\n")
	list := w.Call("process", args{"action": "list"})
	list.Check(len(list.Sessions) == 1 && list.Sessions[0].SessionID == session && list.Sessions[0].Status == "running" && list.Sessions[0].Command == "sleep 600", "the session")
}

func TestRunningLimits(t *testing.T) {
	w := newWorld(t)
	w.Config(`{limits: {runningPerAgent: 2, runningPerHost: 3}}`)
	other := func() harness.Reply {
		return w.Send(w.Token("other"), args{"tool": "exec", "args": args{"command": "sleep 600", "background": true}})
	}
	first, _ := w.Start("sleep 600"), w.Start("sleep 600", args{"idempotencyKey": "k"})
	w.Exec("true").Refused(429, "limits.runningPerAgent")
	w.Start("sleep 600", args{"idempotencyKey": "k"})
	other().Running()
	other().Refused(429, "limits.runningPerHost")
	w.Process("kill", first).OK()
	w.Exec("true").Exited(0, "")
}

func TestStopEndsOneConversation(t *testing.T) {
	w := newWorld(t)
	yielded := w.Exec("sleep 600", args{"yieldMs": 0}).Running()
	service := w.Start("sleep 600")
	elsewhere := w.Send(w.Token("main"), args{"tool": "exec", "sessionKey": "b", "args": args{"command": "sleep 600", "yieldMs": 0}}).Running()
	foreground := w.Command("exec", "--", "sleep 600")
	w.Must(foreground.Start())
	w.Await("the foreground command", func() bool { return w.State().Running == 4 })
	w.CLI("directive", "/stop")
	if _ = foreground.Wait(); foreground.ProcessState.ExitCode() != 143 {
		t.Errorf("reins exec ended with %v", foreground.ProcessState)
	}
	w.Process("poll", yielded).Ended("completed", "manual-cancel")
	w.Process("poll", service).Running()
	w.Process("poll", elsewhere).Running()
}

// eventStream reads server-sent events.
type eventStream struct {
	w     *harness.World
	lines *bufio.Scanner
	id    string
}

func openEvents(w *harness.World, lastID string) *eventStream {
	request, err := http.NewRequestWithContext(w.T.Context(), http.MethodGet, w.URL()+"/events", nil)
	w.Must(err)
	request.Header.Set("Authorization", "Bearer "+w.Token("main"))
	request.Header.Set("Last-Event-ID", lastID)
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // closed with the test
	w.Must(err)
	w.T.Cleanup(func() { _ = response.Body.Close() })
	return &eventStream{w: w, lines: bufio.NewScanner(response.Body)}
}

func (s *eventStream) expect(session, output string) {
	s.w.T.Helper()
	for s.lines.Scan() {
		if id, ok := strings.CutPrefix(s.lines.Text(), "id: "); ok {
			s.id = id
		} else if data, ok := strings.CutPrefix(s.lines.Text(), "data: "); ok {
			var event harness.Details
			if s.w.Must(json.Unmarshal([]byte(data), &event)); event.SessionID != session || event.Aggregated != output {
				s.w.T.Fatalf("want the end of %s with %q, got %s", session, output, data)
			}
			return
		}
	}
	s.w.T.Fatalf("the stream ended: %v", s.lines.Err())
}

func TestExitEvents(t *testing.T) {
	w := newWorld(t)
	events := openEvents(w, "")
	// None of these is an event: a foreground run, a killed session, a collected one, another agent's.
	w.Exec("echo foreground").OK()
	w.Process("kill", w.Start("sleep 600")).OK()
	w.Process("poll", w.Start("sleep 1"), args{"waitFor": "never"}).Exited(0, "")
	w.Send(w.Token("other"), args{"tool": "exec", "args": args{"command": "true", "background": true}}).Running()
	events.expect(w.Start("echo first"), "first\n")

	second := w.Start("echo second")
	w.Await("its end", func() bool { return w.State().Running == 0 })
	crashGateway(w)
	w.Up()
	resumed := openEvents(w, events.id)
	resumed.expect(second, "second\n")

	w.Config(`{tools: {exec: {notifyOnExit: false}}}`)
	w.Start("echo quiet")
	w.Await("its end", func() bool { return w.State().Running == 0 })
	w.Config(`{}`)
	resumed.expect(w.Start("echo third"), "third\n")
}
