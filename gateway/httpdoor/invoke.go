package httpdoor

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/strictjson"
)

type envelope struct {
	Tool           string          `json:"tool"`
	Name           string          `json:"name"`
	Action         string          `json:"action"`
	Args           json.RawMessage `json:"args"`
	SessionKey     string          `json:"sessionKey"`
	IdempotencyKey string          `json:"idempotencyKey"`
	RequestID      string          `json:"requestId"`
	SenderID       string          `json:"senderId"`
}

func (d *Door) invoke(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r, d.Settings().Limits.RequestBytes)
	if err != nil {
		return err
	}
	var call envelope
	if err := strictjson.DecodeArgs(body, &call); err != nil {
		return rpc.Invalid("the request's body: %v", err)
	}
	if call.Tool != "" && call.Name != "" && call.Tool != call.Name {
		return rpc.Invalid("tool and name differ: give only one")
	}
	returned, err := nearGateway{d}.Invoke(r.Context(), &pb.InvokeRequest{
		Tool: cmp.Or(call.Tool, call.Name), Action: call.Action, ArgsJson: string(call.Args),
		Envelope: &pb.Envelope{
			SessionKey: call.SessionKey, IdempotencyKey: cmp.Or(call.IdempotencyKey, r.Header.Get("Idempotency-Key")),
			RequestId: call.RequestID, SenderId: call.SenderID, Channel: channel(r),
		},
	})
	if err == nil {
		reply(w, http.StatusOK, response{OK: true, Result: runview.NewToolResult(returned.Text, json.RawMessage(returned.DetailsJson))})
	}
	return err
}

func channel(r *http.Request) string { return rpc.Text(r.Header.Get("X-Openclaw-Message-Channel")) }

func readBody(w http.ResponseWriter, r *http.Request, limit int) ([]byte, error) {
	control := http.NewResponseController(w)
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(limit)))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		// Many clients read no reply until they have sent everything.
		_ = control.SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.Copy(io.Discard, r.Body)
		return nil, rpc.TooLarge("the request", "requestBytes", limit)
	} else if err != nil {
		return nil, rpc.Invalid("the request's body did not arrive: %v", err)
	}
	return body, control.SetReadDeadline(time.Time{})
}
