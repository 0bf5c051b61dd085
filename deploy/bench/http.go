package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// httpClient keeps its connections to the HTTP door alive.
type httpClient struct {
	http.Client
	url, token string
}

func newHTTPClient(url, token string) *httpClient {
	// With the default of two idle connections, parallel callers would keep dialling.
	return &httpClient{http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}, url, token}
}

// invoke calls a tool and returns the details of its result.
func (c *httpClient) invoke[Details any](ctx context.Context, tool string, args any) (Details, error) {
	var reply struct{ Result struct{ Details Details } }
	err := c.post(ctx, "/tools/invoke", map[string]any{"tool": tool, "args": args}, &reply)
	return reply.Result.Details, err
}

func (c *httpClient) post(ctx context.Context, path string, call, reply any) error {
	body, err := json.Marshal(call)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// A connection is reused only once its body has been read to the end.
	if body, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %.300s", response.Status, body)
	}
	return json.Unmarshal(body, reply)
}
