package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins/reins/services/runview"
)

// RoundTrip adds the token, for clients that make their own requests.
func (c *httpClient) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+c.token)
	return c.Transport.RoundTrip(request)
}

// stdioSession and httpSession connect on first use, so that idle figures don't count them.
func (r *rig) stdioSession(ctx context.Context) (*mcp.ClientSession, error) {
	return r.mcpSession(ctx, "stdio", func() mcp.Transport { return &mcp.CommandTransport{Command: r.Command("mcp")} })
}

func (r *rig) httpSession(ctx context.Context) (*mcp.ClientSession, error) {
	return r.mcpSession(ctx, "http", func() mcp.Transport {
		return &mcp.StreamableClientTransport{Endpoint: r.http.url + "/mcp", HTTPClient: &http.Client{Transport: r.http}}
	})
}

func (r *rig) mcpSession(ctx context.Context, name string, transport func() mcp.Transport) (*mcp.ClientSession, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.mcp[name] == nil {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(ctx, transport(), nil)
		if err != nil {
			return nil, err
		}
		r.mcp[name] = session
	}
	return r.mcp[name], nil
}

func viaMCP(connect func(*rig, context.Context) (*mcp.ClientSession, error)) func(context.Context, *rig, string, job) error {
	return func(ctx context.Context, r *rig, host string, j job) error {
		session, err := connect(r, ctx)
		if err != nil {
			return err
		}
		reply, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "exec", Arguments: execArgs{j.command, host, neverYield(host)}})
		if err != nil {
			return err
		}
		text := reply.Content[0].(*mcp.TextContent).Text
		var result runview.Result
		details, _ := json.Marshal(reply.Meta["reins/details"])
		if reply.IsError || json.Unmarshal(details, &result) != nil {
			return fmt.Errorf("refused: %.300s", text)
		}
		// The text is the output, then a closing line.
		result.Aggregated = text[:strings.LastIndexByte(text, '\n')+1]
		return j.checkCaptured(result)
	}
}
