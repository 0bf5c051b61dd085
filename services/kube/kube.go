// Package kube is a small client of the Kubernetes API, for a service that runs in a pod. Callers
// declare the fields that they use. client-go would cost every gateway, in a cluster or not, far more memory.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	// callPatience bounds every call but a watch.
	callPatience  = 30 * time.Second
	minRetryPause = 100 * time.Millisecond
	pingEvery     = 30 * time.Second
)

// ErrNotInCluster is InCluster's error outside a pod.
var ErrNotInCluster = errors.New("this process does not run in a Kubernetes pod")

// Client calls one API server as one service account. It is safe for concurrent use.
type Client struct {
	// Namespace is the service account's own.
	Namespace string

	server, tokenFile string
	http              *http.Client
}

// InCluster returns a client with the credentials of this pod.
func InCluster() (*Client, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, ErrNotInCluster
	}
	return Open("https://"+net.JoinHostPort(host, port), cmp.Or(os.Getenv("REINS_KUBE_ACCOUNT_DIR"), accountDir))
}

// Open returns a client with the credentials in a folder: token, ca.crt and namespace.
func Open(server, dir string) (*Client, error) {
	authority, rootsErr := os.ReadFile(filepath.Join(dir, "ca.crt"))
	namespace, err := os.ReadFile(filepath.Join(dir, "namespace"))
	if err = cmp.Or(rootsErr, err); err != nil {
		return nil, fmt.Errorf("this pod has no service account mounted: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("%s holds no certificate", filepath.Join(dir, "ca.crt"))
	}
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}, TLSHandshakeTimeout: callPatience,
		// Pings end a watch whose server has vanished.
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: pingEvery}, IdleConnTimeout: 3 * pingEvery,
	}
	return &Client{Namespace: string(bytes.TrimSpace(namespace)), server: server, tokenFile: filepath.Join(dir, "token"), http: &http.Client{Transport: transport}}, nil
}

// Error is the API server's refusal.
type Error struct {
	Code    int    `json:"code"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return "Kubernetes: " + e.Message }

// Code returns the HTTP status of a refusal, and 0 for any other error. 409 is for what exists
// already or has changed meanwhile, and 410 for a watch that must list again.
func Code(err error) int {
	if refusal, refused := errors.AsType[*Error](err); refused {
		return refusal.Code
	}
	return 0
}

// send returns the body of a successful response, for the caller to close.
func (c *Client) send(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	// The kubelet replaces the token before it expires.
	token, err := os.ReadFile(c.tokenFile)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+string(bytes.TrimSpace(token)))
	request.Header.Set("User-Agent", "reins")
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("the Kubernetes API can't be reached: %w", err)
	} else if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	// A busy server sheds load this way, before the request has had any effect.
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 8); err == nil && response.StatusCode == http.StatusTooManyRequests {
		if deadline, bounded := ctx.Deadline(); bounded && time.Until(deadline) > time.Duration(seconds+1)*time.Second {
			select {
			case <-time.After(max(time.Duration(seconds)*time.Second, minRetryPause)):
				return c.send(ctx, method, path, body)
			case <-ctx.Done():
			}
		}
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	refusal := &Error{}
	if json.Unmarshal(text, refusal) != nil || refusal.Message == "" {
		refusal.Message = strings.TrimSpace(fmt.Sprintf("%s %.200s", response.Status, text))
	}
	refusal.Code = response.StatusCode
	return nil, refusal
}

func (c *Client) call[T any](ctx context.Context, method, path string, body any) (*T, error) {
	var encoded []byte
	if body != nil {
		var err error
		if encoded, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	response, err := c.send(ctx, method, path, encoded)
	if err != nil {
		return nil, err
	}
	defer response.Close()
	result := new(T)
	if err := json.NewDecoder(response).Decode(result); err != nil {
		return nil, fmt.Errorf("reading Kubernetes's answer to %s %s: %w", method, path, err)
	}
	return result, nil
}
