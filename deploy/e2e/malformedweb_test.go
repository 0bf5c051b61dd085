//go:build unix

package e2e

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/chatfake"
	"github.com/reins/reins/deploy/harness"
)

// toolFields and consoleFields are in the notation of Mischief.JSON.
var toolFields = map[string]string{
	"exec":        "command workdir env{ input yieldMs# background? timeoutSeconds# timeout# pty? cols# rows# maxOutputChars# title host node security ask elevated? idempotencyKey",
	"process":     "action sessionId timeout# waitFor cursor# offset# limit# data eof? text literal hex[ keys[ bracketed? cols# rows# signal maxOutputChars#",
	"apply_patch": "input",
	"nodes":       "node action",
}

var consoleFields = map[string]string{
	"/api/approvals/{id}":    "decision reason scope seconds#",
	"/api/stop/conversation": "agentId sessionKey",
	"/api/stop/agent":        "agentId",
	"/api/invitations":       "name labels[ reusable?",
	"/api/nodes/{id}":        "draining? revoke?",
	"/api/policy/check":      "command workdir agent node",
	"/api/policy/revoke":     "node agent list rule",
}

// routesIn finds the patterns of routes in source files, so that a new one is tried too. One without a method gets each.
func routesIn(w *harness.World, files ...string) (routes []string) {
	for _, file := range files {
		source, err := os.ReadFile("../../" + file)
		w.Must(err)
		found := regexp.MustCompile(`(?:Handle\(|HandleFunc\(|\t\{)"(GET |POST )?(/[^"]*)"`).FindAllStringSubmatch(string(source), -1)
		if len(found) == 0 {
			w.T.Fatalf("%s has no routes", file)
		}
		for _, match := range found {
			if match[1] != "" {
				routes = append(routes, match[1]+match[2])
			} else {
				routes = append(routes, "GET "+match[2], "POST "+match[2], "DELETE "+match[2])
			}
		}
	}
	return routes
}

func malformedForm(m *harness.Mischief, fields string) string {
	form := url.Values{}
	for field := range strings.FieldsSeq(fields) {
		if m.Gives(field) {
			form.Set(field, m.Bytes(field))
		}
	}
	return form.Encode() + m.Pick("", "", "", "&%", ";")
}

// malformedCall returns the members of a tool call, whose arguments go by the given name.
func malformedCall(m *harness.Mischief, arguments string) []string {
	tool := m.Pick("exec", "exec", "process", "process", "process", "apply_patch", "nodes")
	return []string{fmt.Sprintf(`"name":%q`, tool), fmt.Sprintf("%q:%s", arguments, m.JSON(toolFields[tool]))}
}

// pesterRoute sends malformed requests to a route. Prepare gives each its credentials and returns its body.
func pesterRoute(w *harness.World, client *http.Client, base, route, role string, sound harness.Sound, rounds int, prepare func(*harness.Mischief, http.Header) string) {
	m, reported := harness.NewMischief(*malformedSeed, role+route, sound), map[string]bool{}
	method, pattern, _ := strings.Cut(route, " ")
	streams := method == http.MethodGet && regexp.MustCompile(`/(events|output|screen|frames|mcp)$`).MatchString(pattern)
	for range rounds {
		m.Next()
		header := http.Header{}
		for name := range strings.FieldsSeq("Idempotency-Key X-Openclaw-Message-Channel Traceparent Last-Event-Id Mcp-Protocol-Version Range Cookie") {
			if value := m.Bytes(name); m.IntN(8) == 0 && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' }) {
				header.Set(name, value)
			}
		}
		body := m.Spoil(prepare(m, header))
		target := regexp.MustCompile(`\{\w+\}`).ReplaceAllLiteralString(pattern, url.PathEscape(m.Bytes("id"))) +
			"?" + malformedForm(m, "sessionKey agent cursor host kind node run session status text")
		patience := hung
		if streams {
			patience = glance
		}
		ctx, cancel := context.WithTimeout(w.T.Context(), patience)
		request, err := http.NewRequestWithContext(ctx, method, base+target, strings.NewReader(body))
		w.Must(err)
		request.Header = header
		var answer []byte
		response, err := client.Do(request)
		if err == nil {
			answer, err = io.ReadAll(response.Body)
			_ = response.Body.Close()
		}
		if streams && ctx.Err() != nil {
			err = nil
		}
		cancel()
		failed := err != nil || response != nil && response.StatusCode == http.StatusInternalServerError || strings.Contains(string(answer), `"type":"internal"`)
		if said := fmt.Sprintf("%.60s", answer); failed && !reported[said] {
			reported[said] = true
			w.T.Errorf("%s %.300s as %s: %.300v %.300s\nfor %.300v %.600q", method, target, role, err, answer, header, body)
		}
	}
}

func TestMalformedRequestsAtTheGateway(t *testing.T) {
	w := newWorld(t)
	sound := soundValues(w)
	sound["action!"] = strings.Fields("list poll poll log log write send-keys submit paste screen resize kill clear")
	sound["method!"] = strings.Fields("initialize ping tools/list tools/call logging/setLevel notifications/cancelled resources/read completion/complete")
	tokens := map[string]string{"a stranger": "a", "an agent": w.Token("main"), "a bound agent": w.CLI("token", "create", "--agent", "main", "--session", "kept")}
	for _, role := range slices.Sorted(maps.Keys(tokens)) {
		addRuns(w, sound)
		session := openMCPSession(w, tokens[role]).Header.Get("Mcp-Session-Id")
		for _, route := range routesIn(w, "gateway/httpdoor/door.go") {
			rounds := *malformedRounds
			if role != "a stranger" && (route == "POST /mcp" || route == "POST /tools/invoke") {
				rounds *= 10
			}
			pesterRoute(w, w.HTTP, w.URL(), route, role, sound, rounds, func(m *harness.Mischief, header http.Header) string {
				header.Set("Authorization", "Bearer "+tokens[role])
				if !strings.HasSuffix(route, "/mcp") {
					return m.JSON("sessionKey idempotencyKey requestId senderId", malformedCall(m, "args")...)
				}
				setMCPHeaders(header, m.Pick(session, session, session, session, session, "", "a"))
				if m.IntN(4) == 0 {
					return m.JSON("method id#", `"jsonrpc":"2.0"`, `"params":`+m.JSON("protocolVersion capabilities{ level requestId cursor name _meta{"))
				}
				return m.JSON("", `"jsonrpc":"2.0","id":1,"method":"tools/call"`, `"params":`+m.JSON("_meta{", malformedCall(m, "arguments")...))
			})
		}
	}
	stillWorks(w)
}

func setMCPHeaders(header http.Header, session string) {
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, text/event-stream")
	header.Set("Mcp-Session-Id", session)
}

func postMCP(w *harness.World, token, session, message string) harness.Answer {
	w.T.Helper()
	visitor := w.Visit(w.URL())
	request := visitor.Request(http.MethodPost, "/mcp", message)
	request.Header.Set("Authorization", "Bearer "+token)
	setMCPHeaders(request.Header, session)
	return visitor.Send(request)
}

func openMCPSession(w *harness.World, token string) harness.Answer {
	w.T.Helper()
	return postMCP(w, token, "", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
}

func TestMalformedRequestsAtTheConsole(t *testing.T) {
	room := newChatRoom(newWorld(t), "webhook")
	w := room.World
	w.Config(`{approvals: {exec: {targets: [` + room.target(0) + `]}}}`)
	w.Up()
	w.Pair("spare", "--allow-remote-policy")
	base, sound := w.State().Approver.HTTP, soundValues(w)
	routes := routesIn(w, "approver/console/console.go", "approver/signin/guard.go")
	for _, level := range []string{"", "viewer", "approver", "admin"} {
		visitor := w.Visit(base)
		if level != "" {
			visitor = w.SignIn("--level", level)
		}
		addRuns(w, sound)
		sound["id!"] = append(sound["id!"], "spare")
		for _, route := range routes {
			pesterRoute(w, visitor.Client, base, route, "the level "+level, sound, *malformedRounds, func(m *harness.Mischief, header http.Header) string {
				header.Set("Reins-Proof", visitor.Proof)
				if strings.Contains(route, "/signin") {
					header.Set("Content-Type", m.Pick("application/x-www-form-urlencoded", "multipart/form-data; boundary=a"))
					return malformedForm(m, "secret pending iss state error error_description code")
				}
				header.Set("Content-Type", "application/json")
				return m.JSON(consoleFields[strings.Fields(route)[1]])
			})
		}
	}

	addRuns(w, sound)
	sound["user!"] = []string{room.Users[chatfake.Ann]}
	m := harness.NewMischief(*malformedSeed, "callback", sound)
	room.Approver = func() string { return base }
	for range 5 * *malformedRounds {
		m.Next()
		callback := room.Callback("", "")
		callback.Body = []byte(m.Spoil(m.JSON("timestamp", `"type":"exec.approval.decide"`, `"data":`+m.JSON("id decision reason user"))))
		if code := room.Server.Call(callback); code >= http.StatusInternalServerError {
			t.Errorf("%d for the callback %.600q", code, callback.Body)
		}
	}
	stillWorks(w)
}
