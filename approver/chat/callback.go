package chat

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rpc"
)

const (
	// CallbackPath is where the approver's listener takes signed answers.
	CallbackPath = "/chat/webhook"
	maxCallback  = 16 << 10
)

// ServeHTTP takes a signed answer.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := h.callback(r)
	code := http.StatusOK
	if err != nil {
		reply = refusal(err)
		code, _ = rpc.HTTPStatus(err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(struct {
		OK      bool   `json:"ok"`
		Message string `json:"message"`
	}{err == nil, reply})
}

func (h *Hub) callback(r *http.Request) (string, error) {
	from := &pb.Actor{Channel: config.Webhook, Address: r.RemoteAddr}
	refuse := func(err error) (string, error) {
		h.Refused(from, CallbackPath, refusal(err))
		return "", err
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxCallback))
	if err != nil {
		return refuse(rpc.Invalid("a callback must come whole, in at most %d bytes", maxCallback))
	}
	signer, callback, err := h.verify(r.Header, body)
	if errors.Is(err, ErrUnsigned) {
		return refuse(status.Error(codes.Unauthenticated, err.Error()))
	} else if err != nil {
		return refuse(rpc.Invalid("%v", err))
	}
	from.SenderId = callback.Sender
	if fresh, err := h.table.claim(fmt.Sprintf("%x", sha256.Sum256([]byte(callback.ID)))); err != nil {
		return "", err
	} else if !fresh {
		return refuse(rpc.Conflict("this callback is a replay: its webhook-id was used before"))
	}
	return signer.answer(r.Context(), from, callback.Words)
}

// verify finds the bot that signed a callback.
func (h *Hub) verify(header http.Header, body []byte) (signer *bot, callback Callback, err error) {
	<-h.loaded
	h.mu.Lock()
	bots := slices.Collect(maps.Values(h.bots))
	h.mu.Unlock()
	err = ErrUnsigned
	for _, signer = range bots {
		if verifier, ok := signer.service.(Verifier); ok {
			if callback, err = verifier.Verify(header, body); !errors.Is(err, ErrUnsigned) {
				break
			}
		}
	}
	return signer, callback, err
}
