// Package traceparent handles W3C trace context as text, for the code that only passes it on. It must not import OpenTelemetry.
package traceparent

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"google.golang.org/grpc/metadata"
)

// Key names the value in HTTP headers, gRPC metadata and MCP's _meta.
const Key = "traceparent"

// Value is "00-TRACE-SPAN-FLAGS", or empty.
type Value string

// Parse returns nothing for a malformed text, which begins a new trace.
func Parse(text string) Value {
	if len(text) != 55 || !strings.HasPrefix(text, "00-") || text[35] != '-' || text[52] != '-' || strings.Trim(text[3:35]+text[36:52]+text[53:], "0123456789abcdef") != "" {
		return ""
	} else if strings.Trim(text[3:35], "0") == "" || strings.Trim(text[36:52], "0") == "" {
		return ""
	}
	return Value(text)
}

// TraceID is for logs.
func (v Value) TraceID() string {
	if v == "" {
		return ""
	}
	return string(v[3:35])
}

// Child names a span below v. The same names give the same span in any process, so it can have children before it is recorded.
func (v Value) Child(runID, name string) Value {
	if v == "" {
		return ""
	}
	id := sha256.Sum256([]byte(runID + "/" + name))
	return v[:36] + Value(hex.EncodeToString(id[:8])) + v[52:]
}

// The names of a run's spans.
const (
	Run      = "run"
	Judge    = "judge"
	Approval = "approval"
	Execute  = "execute"
)

// Into returns a context whose gRPC calls carry v, unless that is empty.
func (v Value) Into(ctx context.Context) context.Context {
	if v == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, Key, string(v))
}

// From returns the last value that was put into a context.
func From(ctx context.Context) Value {
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	return last(outgoing[Key])
}

// Received returns the value that came with a gRPC call.
func Received(ctx context.Context) Value { return last(metadata.ValueFromIncomingContext(ctx, Key)) }

func last(texts []string) Value {
	if len(texts) == 0 {
		return ""
	}
	return Parse(texts[len(texts)-1])
}

// LogFields puts a run's id, and its trace's if it has one, before other fields of a log line.
func (v Value) LogFields(runID string, more ...any) []any {
	if v == "" {
		return append([]any{"run", runID}, more...)
	}
	return append([]any{"run", runID, "trace_id", v.TraceID()}, more...)
}
