//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestHistorySearchesAndStops(t *testing.T) {
	w := newWorld(t)
	history := w.GRPC().History
	first := w.Exec("echo Héllo World").RunID
	failed := w.Send(w.Token("bot"), args{"tool": "exec", "args": args{"command": "no-such-program"}, "sessionKey": "chat"}).RunID
	background, yielded := w.Start("sleep 600"), w.Exec("sleep 601", args{"yieldMs": 0}).Running()
	got, err := history.GetRun(t.Context(), &pb.GetRunRequest{RunId: failed})
	if w.Must(err); got.Run.AgentId != "bot" || got.Run.Ruling.Verdict != pb.Verdict_VERDICT_ALLOW || got.Run.Run.GetExitCode() != 127 {
		t.Error(got)
	}
	for request, want := range map[*pb.SearchRunsRequest][]string{
		{}:                                    {yielded, background, failed, first},
		{Text: "world HÉLLO"}:                 {first},
		{Text: "gateway"}:                     nil,
		{AgentId: "bot"}:                      {failed},
		{SessionKey: "chat", Host: "gateway"}: {failed},
		{Host: "node"}:                        nil,
		{Status: pb.RunStatus_RUN_STATUS_RUNNING}:            {yielded, background},
		{Status: pb.RunStatus_RUN_STATUS_FAILED}:             {failed},
		{Since: got.Run.CreatedAt, Until: got.Run.CreatedAt}: {failed},
	} {
		var found []string
		paging := proto.CloneOf(request)
		for paging.Limit = 1; ; {
			page, err := history.SearchRuns(t.Context(), paging)
			w.Must(err)
			for _, run := range page.Runs {
				found = append(found, run.Run.RunId)
			}
			if paging.Cursor = page.Cursor; page.Cursor == "" {
				break
			}
		}
		if !slices.Equal(found, want) {
			t.Errorf("%v: found %v, want %v", request, found, want)
		}
	}

	stopped, err := history.StopConversation(t.Context(), &pb.StopConversationRequest{AgentId: "main"})
	if w.Must(err); stopped.Stopped != 1 || stopped.Spared != 1 {
		t.Error(stopped)
	}
	one, err := history.StopRun(t.Context(), &pb.StopRunRequest{RunId: w.Start("sleep 602"), Kill: true})
	if w.Must(err); one.Run.Run.ExitSignal != "SIGKILL" {
		t.Error(one)
	}
	rest, err := history.StopAgent(t.Context(), &pb.StopAgentRequest{AgentId: "main"})
	if w.Must(err); rest.Stopped != 1 {
		t.Error(rest)
	}
	w.Finish(background).Ended("completed", "manual-cancel")
	onlyEntry(w, "--kind run.stopped --run "+background, `"id":"operator/local"`)
}

func TestWatchingLeavesTheAgentItsOutput(t *testing.T) {
	w := newWorld(t)
	history := w.GRPC().History
	session := w.Start(`printf '\033[1mready\n'; read -r _; seq 200000`)
	read := func(request *pb.WatchOutputRequest, seen func(string)) (text string, skipped int64) {
		stream, err := history.WatchOutput(t.Context(), request)
		for w.Must(err); ; {
			message, err := stream.Recv()
			w.Must(err)
			text, skipped = text+message.Text, skipped+message.SkippedBytes
			if seen(text); message.Finished != nil {
				return text, skipped
			}
		}
	}
	whole, _ := read(&pb.WatchOutputRequest{RunId: session}, func(text string) {
		if text == "ready\n" {
			w.Process("write", session, args{"data": "\n"}).OK()
		}
	})
	if strings.Count(whole, "\n") != 200001 {
		t.Errorf("%d bytes", len(whole))
	}
	if tail, skipped := read(&pb.WatchOutputRequest{RunId: session, TailBytes: 17}, func(string) {}); tail != "199999\n200000\n" || skipped < 1e6 {
		t.Errorf("%q after %d bytes", tail, skipped)
	}
	polled := w.Process("poll", session)
	polled.Check(strings.HasPrefix(polled.Output, "ready\n1\n"), "the output from its start")
}

func TestATerminalIsWatchedAndRecorded(t *testing.T) {
	w := newWorld(t)
	session := w.Start(`stty -echo; printf '\033[31mone\033]52;c;eA==\a\n'; read -r _; sleep 0.3; echo two; read -r _`, args{"pty": true, "cols": 80, "rows": 24})
	screens, err := w.GRPC().History.WatchScreen(t.Context(), &pb.WatchScreenRequest{RunId: session})
	w.Must(err)
	await := func(holds func(*pb.WatchScreenResponse) bool) {
		for done := false; !done; {
			message, err := screens.Recv()
			w.Must(err)
			done = holds(message)
		}
	}
	await(func(m *pb.WatchScreenResponse) bool { return strings.Contains(m.Screen.Text, "one") })
	w.Process("resize", session, args{"cols": 100}).OK()
	w.Process("submit", session, args{"text": "typed-password"}).OK()
	await(func(m *pb.WatchScreenResponse) bool {
		return strings.Contains(m.Screen.Text, "two") && m.Screen.Size.Cols == 100
	})
	w.See(session, "two")
	live := w.CLI("audit", "cast", session)
	w.Process("submit", session).OK()
	await(func(m *pb.WatchScreenResponse) bool { return m.Finished != nil })
	// An agent can't remove the evidence.
	w.Process("clear", session).OK()
	w.CLI("down")

	cast := w.CLI("audit", "cast", session)
	header, events, _ := strings.Cut(cast, "\n")
	played, last := "", 0.0
	for line := range strings.Lines(events) {
		var code, data string
		before := last
		if w.Must(json.Unmarshal([]byte(line), &[]any{&last, &code, &data})); last < before {
			t.Errorf("time runs back:\n%s", cast)
		} else if code != "o" {
			data = fmt.Sprintf("<%s %s>", code, data)
		}
		played += data
	}
	if !strings.HasPrefix(header, `{"version":2,"width":80,"height":24,`) || last < 0.3 || !strings.Contains(live, "two") ||
		strings.ReplaceAll(played, "\r\n", "") != "\x1b[31mone<r 100x24>two" {
		t.Errorf("%s\nwhile it ran:\n%s", cast, live)
	}
	w.Up()
	refusedCLI(w, "no terminal", "audit", "cast", w.Exec("true").RunID)
}
