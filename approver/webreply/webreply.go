// Package webreply writes the JSON that the pages of the console and of sign-in read.
package webreply

import (
	"encoding/json"
	"net/http"

	"google.golang.org/grpc/status"

	"github.com/reins/reins/services/rpc"
)

// Failure is an error as a page gets it.
type Failure struct {
	Code    int    `json:"-"`
	Type    string `json:"type"`
	Message string `json:"message"`
}

// FailureOf words a gRPC status for a person.
func FailureOf(err error) Failure {
	code, kind := rpc.HTTPStatus(err)
	if rpc.IsDisconnect(err) {
		return Failure{code, kind, "the gateway can't be reached: see `reins status`"}
	}
	return Failure{code, kind, status.Convert(err).Message()}
}

// Fail answers with an error.
func Fail(w http.ResponseWriter, err error) {
	failure := FailureOf(err)
	_ = write(w, failure.Code, struct {
		Error Failure `json:"error"`
	}{failure})
}

// OK answers with a value. If that can't be encoded, it writes nothing and says why.
func OK[T any](w http.ResponseWriter, value T) error { return write(w, http.StatusOK, value) }

func write[T any](w http.ResponseWriter, code int, value T) error {
	body, err := json.Marshal(value)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = w.Write(body)
	}
	return err
}
