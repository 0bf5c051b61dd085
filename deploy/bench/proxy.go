package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/sandbox"
)

// proxiedDownload has curl fetch from a server on loopback: in a sandbox through its proxy, and on the gateway's host directly.
func proxiedDownload(ctx context.Context, r *rig) ([]row, error) {
	if sandbox.SystemProgram("bwrap") == "" || sandbox.SystemProgram("curl") == "" {
		return []row{{measure: "needs bwrap and curl"}}, nil
	}
	megabytes, block := r.few(500), make([]byte, megabyte)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/large" {
			for range megabytes {
				_, _ = w.Write(block)
			}
		}
	}))
	defer server.Close()
	if err := r.Configure(fmt.Sprintf(`{agents: {defaults: {sandbox: {mode: "non-main", allowHosts: [%q]}}}}`, server.Listener.Addr())); err != nil {
		return nil, err
	}
	compare := func(rounds int, path string, size int) ([]timings, error) {
		fetch := func(session, flags string) trial {
			command := "curl -sSf -o /dev/null -w '%{size_download}' " + flags + " " + server.URL + path
			return func(int) error {
				run, err := r.grpc.Run(ctx, &pb.ExecRequest{Command: command, YieldMs: new(int64(120_000)), Envelope: &pb.Envelope{SessionKey: session}})
				if err == nil && run.Aggregated != fmt.Sprint(size) {
					err = fmt.Errorf("%s: %s", command, run.Aggregated)
				}
				return err
			}
		}
		// CONNECT is what HTTPS uses.
		return interleave(ctx, 1, r.few(rounds), fetch("proxied", "--proxytunnel --noproxy ''"), fetch("main", "--noproxy '*'"))
	}
	large, err := compare(5, "/large", megabytes*len(block))
	if err != nil {
		return nil, err
	}
	empty, err := compare(100, "/", 0)
	if err != nil {
		return nil, err
	}
	speed := rate(fmt.Sprintf("%d MB against a direct download, MB/s", megabytes), float64(megabytes))
	return []row{
		{"curl", speed.measure, speed.figures(large[0]), speed.figures(large[1])},
		{"curl", "an empty page against a direct one, " + percentiles.measure, percentiles.figures(empty[0]), percentiles.figures(empty[1])},
	}, nil
}
