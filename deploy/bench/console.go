package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
)

// openInbox signs in as a page does, and opens the stream of requests.
func openInbox(ctx context.Context, r *rig) (*http.Response, error) {
	link, err := r.Reins("console", "--print-url")
	if err != nil {
		return nil, err
	}
	base, secret, _ := strings.Cut(link, "/signin#")
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar}
	signedIn, err := browser.PostForm(base+"/signin/link", url.Values{"secret": {secret}})
	if err != nil {
		return nil, err
	}
	defer signedIn.Body.Close()
	var session struct{ Proof string }
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/api/approvals/events", nil)
	if err = errors.Join(err, json.NewDecoder(signedIn.Body).Decode(&session)); err != nil {
		return nil, err
	}
	request.Header.Set("Reins-Proof", session.Proof)
	return browser.Do(request)
}

// requestToConsole times a command that must ask, from the agent's call until the whole request is on an open console's stream.
func requestToConsole(ctx context.Context, r *rig) ([]row, error) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	inbox, err := openInbox(ctx, r)
	if err != nil {
		return nil, err
	}
	defer inbox.Body.Close()
	events := bufio.NewScanner(inbox.Body)
	var taken timings
	for i := range r.few(200) {
		command, stopped, start := fmt.Sprintf("echo request-%d-", i), make(chan error, 1), time.Now()
		seen := make(chan struct{})
		go func() {
			run, err := r.grpc.Run(ctx, &pb.ExecRequest{Command: command, Ask: "always", Background: true})
			if err != nil {
				// No event will come.
				giveUp()
			} else {
				<-seen
				_, err = r.grpc.Process.Kill(ctx, &pb.KillRequest{SessionId: run.SessionId})
			}
			stopped <- err
		}()
		shown := false
		for !shown && events.Scan() {
			shown = strings.Contains(events.Text(), command)
		}
		taken = append(taken, time.Since(start))
		close(seen)
		if err := <-stopped; err != nil {
			return nil, err
		} else if !shown {
			return nil, fmt.Errorf("the console's stream ended: %s", inbox.Status)
		}
	}
	return []row{{through: "gRPC Run, to the inbox's stream", measure: percentiles.measure, figures: percentiles.figures(taken)}}, nil
}
