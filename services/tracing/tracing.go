// Package tracing exports the gateway's and the approver's spans over OTLP. Hosts and the CLI must not
// link it: the gateway records a host's spans. A nil Tracer does nothing.
package tracing

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/hashicorp/go-hclog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/traceparent"
	"github.com/reins/reins/services/version"
)

// flushPatience is all that a collector can add to a shutdown.
const flushPatience = 250 * time.Millisecond

// Tracer makes spans.
type Tracer struct {
	own, hosts trace.Tracer
	batches    sdk.SpanProcessor
}

// Open returns nil unless the environment names a collector. It does not wait for that.
func Open(ctx context.Context, service daemon.Service, log hclog.Logger) *Tracer {
	if setting("ENDPOINT") == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return nil
	}
	// These variables may be meant for other programs, so they are no reason not to start.
	if protocol := cmp.Or(setting("PROTOCOL"), "grpc"); protocol != "grpc" {
		log.Error("traces are off: OTEL_EXPORTER_OTLP_PROTOCOL must be grpc", "found", protocol)
		return nil
	}
	seldom := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		seldom.Do(func() { log.Warn("could not export spans", "error", err) })
	}))
	otel.SetLogger(funcr.New(func(_, text string) { log.Warn("an OTEL_ variable is wrong", "detail", text) },
		// The arguments may quote a header.
		funcr.Options{RenderArgsHook: func([]any) []any { return nil }}))
	exporter, err := otlptracegrpc.New(ctx, otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{}))
	if err != nil {
		log.Error("traces are off: check OTEL_EXPORTER_OTLP_ENDPOINT", "error", err)
		return nil
	}
	t := &Tracer{batches: sdk.NewBatchSpanProcessor(exporter)}
	t.own, t.hosts = t.tracerOf(service), t.tracerOf(daemon.Host)
	return t
}

func setting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func (t *Tracer) tracerOf(service daemon.Service) trace.Tracer {
	named := resource.NewSchemaless(attribute.String("service.name", string(service)), attribute.String("service.version", version.String()))
	return sdk.NewTracerProvider(sdk.WithSpanProcessor(t.batches), sdk.WithResource(named), sdk.WithIDGenerator(ids{})).Tracer("reins")
}

// Close sends the last spans, if that is quick.
func (t *Tracer) Close() {
	if t != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushPatience)
		defer cancel()
		_ = t.batches.Shutdown(ctx)
	}
}

// Current returns the span of the call that ctx belongs to.
func (t *Tracer) Current(ctx context.Context) traceparent.Value {
	if t == nil {
		return ""
	}
	return traceparent.From(ctx)
}

// Span is a part of a run that is over.
type Span struct {
	Name       string
	ID, Parent traceparent.Value
	// OnHost makes it a span of reins-node.
	OnHost     bool
	Start, End time.Time
	Attributes []attribute.KeyValue
	// Failure is empty or one word. Errors' messages stay out of spans, since they quote commands.
	Failure string
}

// Record exports a span.
func (t *Tracer) Record(s Span) {
	tracer := t.own
	if s.OnHost {
		tracer = t.hosts
	}
	ctx := context.Background()
	id := trace.SpanContextFromContext(below(ctx, s.ID)).SpanID()
	_, span := tracer.Start(context.WithValue(below(ctx, s.Parent), chosenID{}, id), s.Name, trace.WithTimestamp(s.Start), trace.WithAttributes(s.Attributes...))
	if s.Failure != "" {
		span.SetStatus(codes.Error, s.Failure)
	}
	// A host's figures may not quite fit the gateway's.
	span.End(trace.WithTimestamp(s.Start.Add(max(0, s.End.Sub(s.Start)))))
}

func below(ctx context.Context, parent traceparent.Value) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceparent.Key: string(parent)})
}

type chosenID struct{}

// ids are random, unless the context has chosen one.
type ids struct{}

func (ids) NewIDs(context.Context) (traceID trace.TraceID, spanID trace.SpanID) {
	_, _ = rand.Read(traceID[:])
	_, _ = rand.Read(spanID[:])
	return traceID, spanID
}

func (ids) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	id, chosen := ctx.Value(chosenID{}).(trace.SpanID)
	if !chosen {
		_, _ = rand.Read(id[:])
	}
	return id
}
