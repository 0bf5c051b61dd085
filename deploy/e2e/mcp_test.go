//go:build unix

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins/reins/deploy/harness"
)

// mcpNoYield keeps a call in the foreground for longer than any test.
const mcpNoYield = 600_000

// mcpDoor is a transport.
type mcpDoor struct {
	name string
	// dial takes a conversation, or "" for none.
	dial func(w *harness.World, conversation string) mcp.Transport
	// dir is where its commands run, within the agent's workspace.
	dir string
}

var (
	mcpStdio = mcpDoor{name: "stdio", dir: "project", dial: func(w *harness.World, conversation string) mcp.Transport {
		return &mcp.CommandTransport{Command: mcpServer(w, "--session="+conversation)}
	}}
	mcpHTTP = mcpDoor{name: "http", dir: ".", dial: func(w *harness.World, conversation string) mcp.Transport {
		return &mcp.StreamableClientTransport{
			Endpoint: w.URL() + "/mcp?sessionKey=" + conversation, HTTPClient: &http.Client{Transport: mcpBearer(w.Token("main"))},
		}
	}}
)

// mcpServer returns `reins mcp`, launched in a folder that is not the agent's workspace.
func mcpServer(w *harness.World, flags ...string) *exec.Cmd {
	cmd := w.Command(append([]string{"mcp"}, flags...)...)
	cmd.Dir, cmd.Stderr = w.Path("project"), os.Stderr
	w.Must(os.MkdirAll(cmd.Dir, 0o755))
	return cmd
}

type mcpBearer string

func (token mcpBearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(request)
}

// mcpClient is a connection, and the notifications that it has had.
type mcpClient struct {
	*mcp.ClientSession
	w *harness.World

	mu       sync.Mutex
	progress []*mcp.ProgressNotificationParams
	exits    []mcpExit
}

type mcpExit struct {
	harness.Details
	SessionKey string
}

func mcpConnect(w *harness.World, transport mcp.Transport) *mcpClient {
	w.T.Helper()
	c := &mcpClient{w: w}
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, note *mcp.ProgressNotificationClientRequest) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.progress = append(c.progress, note.Params)
		},
		//nolint:staticcheck // Deprecated only in revisions that Reins does not offer.
		LoggingMessageHandler: func(_ context.Context, note *mcp.LoggingMessageRequest) {
			c.mu.Lock()
			defer c.mu.Unlock()
			if note.Params.Logger == "exec.exited" {
				c.exits = append(c.exits, mcpDecode[mcpExit](w.T, note.Params.Data))
			}
		},
	})
	var err error
	c.ClientSession, err = client.Connect(w.T.Context(), transport, nil)
	w.Must(err)
	w.T.Cleanup(func() { _ = c.Close() })
	return c
}

func mcpDecode[T any](t *testing.T, value any) (decoded T) {
	data, err := json.Marshal(value)
	if err := errors.Join(err, json.Unmarshal(data, &decoded)); err != nil {
		t.Error(err)
	}
	return decoded
}

type mcpResult struct {
	harness.Details
	text, whole string
	failed      bool
}

// begin starts a call, and returns a function that waits for its result.
func (c *mcpClient) begin(ctx context.Context, params *mcp.CallToolParams) func() (mcpResult, error) {
	wait := sync.OnceValues(func() (mcpResult, error) {
		result, err := c.CallTool(ctx, params)
		if err != nil {
			return mcpResult{}, err
		}
		var text string
		for _, part := range result.Content {
			text += part.(*mcp.TextContent).Text
		}
		whole, err := json.Marshal(result)
		return mcpResult{mcpDecode[harness.Details](c.w.T, result.Meta["reins/details"]), text, string(whole), result.IsError}, err
	})
	go func() { _, _ = wait() }()
	return wait
}

func mcpForeground(command, key string) *mcp.CallToolParams {
	arguments := args{"command": command, "yieldMs": mcpNoYield}
	if key != "" {
		arguments["idempotencyKey"] = key
	}
	return &mcp.CallToolParams{Name: "exec", Arguments: arguments}
}

func (c *mcpClient) call(tool string, arguments args) mcpResult {
	c.w.T.Helper()
	result, err := c.begin(c.w.T.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})()
	c.w.Must(err)
	return result
}

// run requires a command to succeed, and returns the text.
func (c *mcpClient) run(command string) string {
	c.w.T.Helper()
	result := c.call("exec", args{"command": command, "yieldMs": mcpNoYield})
	if result.failed || result.ExitCode == nil || *result.ExitCode != 0 {
		c.w.T.Fatalf("%s: %s", command, result.whole)
	}
	return result.text
}

func (c *mcpClient) refused(word, tool string, arguments args) {
	c.w.T.Helper()
	if result := c.call(tool, arguments); !result.failed || !strings.Contains(result.text, word) {
		c.w.T.Errorf("want a tool error with %q, got %.500s", word, result.whole)
	}
}

func (c *mcpClient) offers(want ...string) {
	c.w.T.Helper()
	list, err := c.ListTools(c.w.T.Context(), nil)
	c.w.Must(err)
	var names []string
	for _, tool := range list.Tools {
		if schema := mcpDecode[struct{ Type string }](c.w.T, tool.InputSchema); schema.Type != "object" || tool.Description == "" {
			c.w.T.Errorf("%s lacks a schema or a description", tool.Name)
		}
		names = append(names, tool.Name)
	}
	if slices.Sort(names); !slices.Equal(names, want) {
		c.w.T.Errorf("the tools are %v, want %v", names, want)
	}
}

func (c *mcpClient) heard() []mcpExit {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.exits)
}

// startReader starts a session that waits for a line.
func (c *mcpClient) startReader() string {
	c.w.T.Helper()
	return c.call("exec", args{"command": "read -r _; exit 3", "background": true}).SessionID
}

// endReader ends such a session through another door, and waits for the notification.
func (c *mcpClient) endReader(session string) mcpExit {
	c.w.T.Helper()
	c.w.Process("write", session, args{"data": "\n"}).OK()
	index := -1
	c.w.Await("the exit's notification", func() bool {
		index = slices.IndexFunc(c.heard(), func(exit mcpExit) bool { return exit.RunID == session })
		return index >= 0
	})
	return c.heard()[index]
}

// mcpHold returns a command that runs until it is stopped, from any directory.
func mcpHold(w *harness.World) (string, *harness.Witness) {
	witness := w.NewWitness()
	return "cd '" + w.Workspace + "'; " + witness.Hold + "sleep 600", witness
}

func TestMCP(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *harness.World, mcpDoor, *mcpClient){
		"tools": func(t *testing.T, w *harness.World, _ mcpDoor, c *mcpClient) {
			if revision := c.InitializeResult().ProtocolVersion; revision != "2025-11-25" {
				t.Errorf("the revision is %s", revision)
			}
			c.offers("apply_patch", "exec", "nodes", "process")
			w.Config(`{tools: {deny: ["process", "nodes"]}}`)
			c.offers("apply_patch", "exec")
			c.refused("tools.deny", "process", args{"action": "list"})
		},
		"output comes once": func(t *testing.T, _ *harness.World, _ mcpDoor, c *mcpClient) {
			ended := c.call("exec", args{"command": "echo $((6*7))-out; exit 3", "yieldMs": mcpNoYield})
			if ended.failed || ended.Status != "completed" || *ended.ExitCode != 3 {
				t.Errorf("got %s", ended.whole)
			}
			session := c.call("exec", args{"command": "echo $((6*7))-out; sleep 600", "background": true, "pty": true}).SessionID
			for _, result := range []mcpResult{
				ended,
				c.call("process", args{"action": "poll", "sessionId": session, "waitFor": "out", "timeout": 30000}),
				c.call("process", args{"action": "log", "sessionId": session}),
				c.call("process", args{"action": "screen", "sessionId": session}),
			} {
				if !strings.Contains(result.text, "42-out") || strings.Count(result.whole, "42-out") != 1 {
					t.Errorf("want the output once, in the text: %s", result.whole)
				}
			}
		},
		"refusals": func(_ *testing.T, w *harness.World, _ mcpDoor, c *mcpClient) {
			c.refused("command", "exec", nil)
			c.refused("workdir", "exec", args{"command": "true", "workdri": "."})
			c.refused("sessionKey", "exec", args{"command": "true", "sessionKey": "other"})
			c.refused("nowhere", "exec", args{"command": "true", "workdir": "nowhere"})
			c.refused("nosuch", "process", args{"action": "poll", "sessionId": "nosuch"})
			c.refused("exce", "exce", args{"command": "true"})
			w.Config(`{tools: {deny: ["exec"]}}`)
			c.refused("tools.deny", "exec", args{"command": "touch " + w.Path("ran")})
			w.Absent("ran")
		},
		"oversized call": func(_ *testing.T, w *harness.World, _ mcpDoor, c *mcpClient) {
			c.refused("requestBytes", "exec", args{"command": "touch " + w.Path("ran"), "input": strings.Repeat("x", 17<<20)})
			c.run("true")
			w.Absent("ran")
		},
		"progress": func(t *testing.T, w *harness.World, _ mcpDoor, c *mcpClient) {
			params := mcpForeground("until [ -e "+w.Path("go")+" ]; do sleep .02; done", "")
			params.SetProgressToken("mine")
			wait := c.begin(t.Context(), params)
			var notes []*mcp.ProgressNotificationParams
			w.Await("progress", func() bool {
				c.mu.Lock()
				defer c.mu.Unlock()
				notes = slices.Clone(c.progress)
				return len(notes) >= 2
			})
			if notes[0].ProgressToken != "mine" || notes[1].Progress <= notes[0].Progress {
				t.Errorf("got %+v, then %+v", notes[0], notes[1])
			}
			w.Write("go", "")
			if result, err := wait(); err != nil || result.Status != "completed" {
				t.Errorf("got %s, %v", result.whole, err)
			}
		},
		"cancelling": func(t *testing.T, w *harness.World, _ mcpDoor, c *mcpClient) {
			for _, key := range []string{"", "keyed"} {
				command, witness := mcpHold(w)
				ctx, cancel := context.WithCancel(t.Context())
				c.begin(ctx, mcpForeground(command, key))
				w.Await("the command", witness.Alive)
				cancel()
				w.Await(fmt.Sprintf("the command with the key %q to stop", key), func() bool { return !witness.Alive() })
			}
			c.run("true")
		},
		"exits": func(t *testing.T, _ *harness.World, _ mcpDoor, c *mcpClient) {
			session := c.startReader()
			if exit := c.endReader(session); exit.ExitCode == nil || *exit.ExitCode != 3 {
				t.Errorf("got %+v", exit)
			}
			if text := c.run("true"); strings.Count(text, session) != 1 || !strings.Contains(text, "Exit code 3") {
				t.Errorf("want one mention of %s: %s", session, text)
			}
			if text := c.run("true"); strings.Contains(text, session) {
				t.Errorf("mentioned again: %s", text)
			}
			polled := c.startReader()
			c.endReader(polled)
			if text := c.call("process", args{"action": "poll", "sessionId": polled}).text + c.run("true"); strings.Contains(text, "Meanwhile") {
				t.Errorf("mentioned although polled: %s", text)
			}
			if exits := c.heard(); len(exits) != 2 {
				t.Errorf("want two notifications, got %+v", exits)
			}
		},
		"conversations": func(t *testing.T, w *harness.World, door mcpDoor, first *mcpClient) {
			second, named, twin := mcpConnect(w, door.dial(w, "")), mcpConnect(w, door.dial(w, "review")), mcpConnect(w, door.dial(w, "review"))
			one, two := first.endReader(first.startReader()), second.endReader(second.startReader())
			if one.SessionKey == two.SessionKey || one.SessionKey == "main" {
				t.Errorf("the conversations are %q and %q", one.SessionKey, two.SessionKey)
			}
			if shared := twin.endReader(named.startReader()); shared.SessionKey != "review" {
				t.Errorf("the named conversation is %q", shared.SessionKey)
			}
			if len(second.heard()) != 1 || len(twin.heard()) != 1 {
				t.Errorf("exits crossed conversations: %+v, %+v", second.heard(), twin.heard())
			}
			stopped, inNamed := mcpHold(w)
			spared, inFirst := mcpHold(w)
			wait := named.begin(t.Context(), mcpForeground(stopped, ""))
			first.begin(t.Context(), mcpForeground(spared, ""))
			w.Await("both commands", func() bool { return inNamed.Alive() && inFirst.Alive() })
			w.CLI("directive", "--session", "review", "/stop")
			if result, err := wait(); err != nil || result.ExitReason != "manual-cancel" || !inFirst.Alive() {
				t.Errorf("/stop gave %s, %v; the other conversation's command runs: %t", result.whole, err, inFirst.Alive())
			}
		},
		"directory": func(t *testing.T, w *harness.World, door mcpDoor, c *mcpClient) {
			patch := func(name string) args {
				return args{"input": "*** Begin Patch\n*** Add File: " + name + "\n+patched\n*** End Patch\n"}
			}
			if result := c.call("apply_patch", patch("new.txt")); w.Read(door.dir+"/new.txt") != "patched\n" {
				t.Errorf("no file after %s", result.whole)
			}
			c.run("grep -q patched new.txt")
			c.refused("workspace", "apply_patch", patch("../outside.txt"))
			w.Absent(door.dir + "/../outside.txt")
		},
	} {
		for _, door := range []mcpDoor{mcpStdio, mcpHTTP} {
			t.Run(name+"/"+door.name, func(t *testing.T) {
				w := newWorld(t)
				test(t, w, door, mcpConnect(w, door.dial(w, "")))
			})
		}
	}
}

func TestMCPStdioRidesOutAGatewayCrash(t *testing.T) {
	w := newWorld(t)
	c := mcpConnect(w, mcpStdio.dial(w, ""))
	session := c.startReader()
	wait := c.begin(t.Context(), mcpForeground("echo x >> count; until [ -e crashed ]; do sleep .02; done; echo survived", ""))
	w.Await("the command", func() bool { return w.Read("project/count") != "" })
	crashGateway(w)
	w.Write("project/crashed", "")
	if result, err := wait(); err != nil || !strings.HasPrefix(result.text, "survived\n") || w.Read("project/count") != "x\n" {
		t.Fatalf("got %s, %v after the runs %q", result.whole, err, w.Read("project/count"))
	}
	c.endReader(session)
}

func TestMCPStdioLeavesStoppedServicesAlone(t *testing.T) {
	w := newWorld(t)
	idle := mcpConnect(w, mcpStdio.dial(w, ""))
	idle.run("true")
	w.CLI("down")
	// Nothing shows that the server has tried to watch again, which it does every second.
	time.Sleep(3 * time.Second)
	if pid := w.State().Gateway.Pid; pid != 0 {
		t.Errorf("a gateway is running again, as %d", pid)
	}
	idle.run("true")
}

func TestMCPStdioEndsWithItsInput(t *testing.T) {
	w := newWorld(t)
	server := mcpServer(w)
	stdin, err := server.StdinPipe()
	w.Must(err)
	stdout, err := server.StdoutPipe()
	w.Must(err)
	w.Must(server.Start())
	t.Cleanup(func() { _ = server.Process.Kill() })
	c := mcpConnect(w, &mcp.IOTransport{Reader: io.NopCloser(stdout), Writer: stdin})
	background := c.startReader()
	command, witness := mcpHold(w)
	c.begin(t.Context(), mcpForeground(command, ""))
	w.Await("the command", witness.Alive)
	w.Must(stdin.Close())
	w.Await("the command to stop", func() bool { return !witness.Alive() })
	w.Must(server.Wait())
	w.Process("poll", background, args{"timeout": 0}).Running()
}

// mcpPost calls exec in a session without the SDK, and returns the status and the body.
func mcpPost(w *harness.World, session, token, origin, command string) (int, string) {
	w.T.Helper()
	body := args{"jsonrpc": "2.0", "id": "raw", "method": "tools/call", "params": args{"name": "exec", "arguments": args{"command": command, "yieldMs": mcpNoYield}}}
	request, err := http.NewRequestWithContext(w.T.Context(), http.MethodPost, w.URL()+"/mcp", strings.NewReader(string(body.JSON())))
	w.Must(err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session}}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if origin != "" {
		request.Header.Set("Origin", origin)
	}
	response, err := http.DefaultClient.Do(request)
	w.Must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	w.Must(err)
	return response.StatusCode, string(text)
}

func TestMCPOverHTTPIsGuarded(t *testing.T) {
	w := newWorld(t)
	c, token := mcpConnect(w, mcpHTTP.dial(w, "")), w.Token("main")
	expect := func(what, token, origin string, want int) {
		t.Helper()
		code, body := mcpPost(w, c.ID(), token, origin, "touch "+w.Path(what))
		if _, err := os.Stat(w.Path(what)); code != want || (err == nil) != (want == http.StatusOK) {
			t.Errorf("%s: want %d, got %d %s; its file: %v", what, want, code, body, err)
		}
	}
	expect("no-token", "", "", http.StatusUnauthorized)
	expect("foreign-origin", token, "https://elsewhere.example", http.StatusForbidden)
	expect("another-agent", w.Token("other"), "", http.StatusForbidden)
	expect("bound-elsewhere", w.CLI("token", "create", "--session", "narrow"), "", http.StatusForbidden)
	expect("owner", token, "", http.StatusOK)

	command, witness := mcpHold(w)
	c.begin(t.Context(), mcpForeground(command, ""))
	w.Await("the command", witness.Alive)
	w.CLI("token", "revoke", token)
	expect("revoked", token, "", http.StatusUnauthorized)
	w.Await("the revoked token's command to stop", func() bool { return !witness.Alive() })
}

func TestMCPWithTheTypeScriptClient(t *testing.T) {
	t.Parallel()
	node := harness.Need(t, "node")
	dir, err := filepath.Abs("testdata/mcp-client")
	if _, missing := os.Stat(dir + "/node_modules/@modelcontextprotocol/client"); cmp.Or(err, missing) != nil {
		t.Skip("needs the TypeScript SDK: run `npm install` in deploy/e2e/testdata/mcp-client")
	}
	for name, target := range map[string]func(*harness.World) []string{
		"stdio": func(w *harness.World) []string { return []string{filepath.Join(w.Bin, "reins")} },
		"http":  func(w *harness.World) []string { return []string{w.URL() + "/mcp", w.Token("main")} },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Config(`{limits: {requestBytes: 100000}}`)
			script := exec.CommandContext(t.Context(), node, append([]string{dir + "/client.js", name}, target(w)...)...)
			script.Env, script.Dir = w.Env, w.Workspace
			if output, err := script.CombinedOutput(); err != nil || !strings.HasSuffix(string(output), "passed\n") {
				t.Errorf("%v:\n%s", err, output)
			}
		})
	}
}
