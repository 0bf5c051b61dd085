package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// Args is a JSON object, well-formed or not.
type Args map[string]any

// Details is what any tool's details may hold.
type Details struct {
	Status, RunID, SessionID, Host, Cwd, Command, ApprovalID, DenyReason string
	ExitCode                                                             *int
	ExitSignal, ExitReason                                               string
	TimedOut, Truncated, Matched, WaitingForInput                        bool
	Aggregated, Tail, Output, Screen                                     string
	Pid, CursorRow, CursorCol                                            int
	TotalBytes, TotalLines, Cursor, DroppedBytes                         int64
	Warnings                                                             []string
	Sessions                                                             []Details
}

// Reply is an answer of the HTTP door.
type Reply struct {
	Details
	Code                int
	Text, Type, Message string
	Header              http.Header

	t   *testing.T
	raw []byte
}

func (r Reply) String() string { return fmt.Sprintf("%d %.900s", r.Code, r.raw) }

// Check fails the test, showing the reply, unless ok.
func (r Reply) Check(ok bool, want string) Reply {
	r.t.Helper()
	if !ok {
		r.t.Fatalf("want %s, got %v", want, r)
	}
	return r
}

// OK requires that the call was not refused.
func (r Reply) OK() Reply {
	r.t.Helper()
	return r.Check(r.Code == http.StatusOK, "200")
}

// Exited requires a completed run with this code and output.
func (r Reply) Exited(code int, output string) Reply {
	r.t.Helper()
	r.Ended("completed", "exit")
	return r.Check(r.ExitCode != nil && *r.ExitCode == code && r.Aggregated == output, fmt.Sprintf("exit code %d and %.200q", code, output))
}

// Ended requires a status and an exit reason.
func (r Reply) Ended(status, reason string) Reply {
	r.t.Helper()
	return r.Check(r.Status == status && r.ExitReason == reason && (r.ExitCode != nil) == (reason == "exit"), status+" by "+reason)
}

// Running requires a running session, and returns its id.
func (r Reply) Running() string {
	r.t.Helper()
	return r.Check(r.Status == "running" && r.SessionID != "" && r.Pid > 0, "a running session").SessionID
}

// Pending requires a session that waits for approval.
func (r Reply) Pending() Reply {
	r.t.Helper()
	return r.Check(r.Status == "approval-pending" && r.SessionID != "" && r.ApprovalID != "" && strings.Contains(r.Text, r.ApprovalID), "a pending approval")
}

// Denied requires a run that was denied after waiting, for a reason with the word.
func (r Reply) Denied(word string) {
	r.t.Helper()
	r.Ended("failed", "denied").Check(strings.Contains(r.DenyReason, word) && strings.Contains(r.Text, word), fmt.Sprintf("a reason with %q", word))
}

// Refused requires an HTTP status, and a message with each of the words.
func (r Reply) Refused(code int, words ...string) {
	r.t.Helper()
	r.Check(r.Code == code, fmt.Sprint(code))
	for _, word := range words {
		r.Check(strings.Contains(r.Message, word), fmt.Sprintf("a message with %q", word))
	}
}

// Warned requires a warning with the word, in the details and in the text.
func (r Reply) Warned(word string) Reply {
	r.t.Helper()
	return r.Check(strings.Contains(strings.Join(r.Warnings, "\n"), word) && strings.Contains(r.Text, word), fmt.Sprintf("a warning with %q", word))
}

// Post sends a body to /tools/invoke. Headers are pairs of name and value.
func (w *World) Post(ctx context.Context, token string, body []byte, headers ...string) (Reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL()+"/tools/invoke", bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	request.Close = !w.KeepAlive
	request.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := w.HTTP.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	reply := Reply{Code: response.StatusCode, Header: response.Header, t: w.T}
	if reply.raw, err = io.ReadAll(response.Body); err != nil {
		return reply, err
	}
	var parsed struct {
		Result struct {
			Content []struct{ Text string }
			Details Details
		}
		Error struct{ Type, Message string }
	}
	err = json.Unmarshal(reply.raw, &parsed)
	reply.Details, reply.Type, reply.Message = parsed.Result.Details, parsed.Error.Type, parsed.Error.Message
	for _, part := range parsed.Result.Content {
		reply.Text += part.Text
	}
	return reply, err
}

// JSON encodes arguments.
func (a Args) JSON() []byte {
	data, err := json.Marshal(a)
	if err != nil {
		panic(err)
	}
	return data
}

// Send posts an envelope with a token.
func (w *World) Send(token string, envelope Args, headers ...string) Reply {
	w.T.Helper()
	ctx, cancel := context.WithTimeout(w.T.Context(), 4*patience)
	defer cancel()
	reply, err := w.Post(ctx, token, envelope.JSON(), headers...)
	w.Must(err)
	return reply
}

// Call calls a tool as the agent main.
func (w *World) Call(tool string, args ...Args) Reply {
	w.T.Helper()
	merged := Args{}
	for _, part := range args {
		maps.Copy(merged, part)
	}
	return w.Send(w.Token("main"), Args{"tool": tool, "args": merged})
}

// Exec calls exec on the world's host.
func (w *World) Exec(command string, args ...Args) Reply {
	w.T.Helper()
	return w.Call("exec", append([]Args{w.Placement, {"command": command}}, args...)...)
}

// Start runs a command in the background and returns its session.
func (w *World) Start(command string, args ...Args) string {
	w.T.Helper()
	return w.Exec(command, append(args, Args{"background": true})...).Running()
}

// Process calls an action on a session.
func (w *World) Process(action, session string, args ...Args) Reply {
	w.T.Helper()
	return w.Call("process", append(args, Args{"action": action, "sessionId": session})...)
}

// Finish polls until a session has ended.
func (w *World) Finish(session string) (last Reply) {
	w.T.Helper()
	w.Await("the session's end", func() bool {
		last = w.Process("poll", session, Args{"timeout": 1000}).OK()
		return last.ExitReason != ""
	})
	return last
}

// See waits until a session's log has the text, without moving its cursor.
func (w *World) See(session, text string) {
	w.T.Helper()
	w.Await(fmt.Sprintf("%q in the log", text), func() bool { return strings.Contains(w.Process("log", session).OK().Output, text) })
}

// Waiting waits until the list says that a session waits for input.
func (w *World) Waiting(session string) {
	w.T.Helper()
	w.Await("the session to wait for input", func() bool {
		return slices.ContainsFunc(w.Call("process", Args{"action": "list"}).Sessions, func(s Details) bool { return s.SessionID == session && s.WaitingForInput })
	})
}

// Patch applies the lines as a patch. Envelope may be nil.
func (w *World) Patch(envelope Args, lines ...string) Reply {
	w.T.Helper()
	call := Args{"tool": "apply_patch", "args": Args{"input": "*** Begin Patch\n" + strings.Join(lines, "\n") + "\n*** End Patch"}}
	maps.Copy(call, envelope)
	return w.Send(w.Token("main"), call)
}
