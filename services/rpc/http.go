package rpc

import (
	"bytes"
	"context"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/services/seats"
)

// HTTPStatus returns the status with which an error is sent over HTTP, and the name of its type.
func HTTPStatus(err error) (code int, kind string) {
	switch status.Code(err) {
	case codes.InvalidArgument:
		return http.StatusBadRequest, "invalid_request"
	case codes.Unauthenticated:
		return http.StatusUnauthorized, "unauthorized"
	case codes.PermissionDenied:
		return http.StatusForbidden, "denied"
	case codes.NotFound:
		return http.StatusNotFound, "not_found"
	case codes.FailedPrecondition:
		return http.StatusConflict, "conflict"
	case codes.OutOfRange:
		return http.StatusRequestEntityTooLarge, "too_large"
	case codes.ResourceExhausted:
		return http.StatusTooManyRequests, "too_many"
	case codes.Unavailable:
		return http.StatusServiceUnavailable, "unavailable"
	}
	return http.StatusInternalServerError, "internal"
}

const (
	headerPatience = 10 * time.Second
	// TransferPatience bounds reading a request and each write of a reply, but not the call between them.
	TransferPatience = time.Minute
	idlePatience     = 2 * time.Minute
)

type connKey struct{}

// NewWebServer returns an HTTP server that a slow client holds up only for a while.
func NewWebServer(handler http.Handler, logger hclog.Logger) *http.Server {
	return &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler.ServeHTTP(impatientWriter{w}, r) }),
		ReadHeaderTimeout: headerPatience, ReadTimeout: TransferPatience, IdleTimeout: idlePatience, MaxHeaderBytes: 64 << 10,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		ErrorLog: log.New(webLog{logger}, "", 0),
	}
}

// webLog keeps panics in sight, and what any stranger can cause out of it.
type webLog struct{ logger hclog.Logger }

func (l webLog) Write(line []byte) (int, error) {
	level := hclog.Debug
	if bytes.Contains(line, []byte("panic serving")) {
		level = hclog.Error
	}
	l.logger.Log(level, string(bytes.TrimSpace(line)))
	return len(line), nil
}

// Serving counts a request, and its connection, toward a caller's share. Unless it fails, call open.End afterwards.
func Serving(r *http.Request, open *seats.Calls, caller string) error {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	if seats.Claim(conn, caller); !open.Begin(caller, seats.PerCaller) {
		return errTooManyCalls
	}
	return nil
}

// impatientWriter drops a client that has stopped reading, and lets a stream be quiet for any time.
type impatientWriter struct{ http.ResponseWriter }

func (w impatientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w impatientWriter) Write(data []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(TransferPatience))
	return w.ResponseWriter.Write(data)
}

func (w impatientWriter) Flush() { _ = w.FlushError() }

func (w impatientWriter) FlushError() error {
	control := http.NewResponseController(w.ResponseWriter)
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	return control.Flush()
}
