package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// ModelKey is the key that a Model takes.
const ModelKey = "test-key-0123456789"

// Model serves OpenAI's chat completions and Anthropic's messages, with their checks and their forms of error.
type Model struct {
	*httptest.Server

	mu        sync.Mutex
	reply     Completion
	questions []string
}

// Completion is what a Model does with a call that it accepts.
type Completion struct {
	Text string
	// Status, if set, makes Text the message of an error.
	Status int
	// Cut says that the reply ran out of tokens.
	Cut bool
	// Silent holds the call until the caller leaves.
	Silent bool
}

// NewModel starts a server that knows one model, "small".
func NewModel(t *testing.T) *Model {
	m, mux := &Model{}, http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) { m.serve(w, r, false) })
	mux.HandleFunc("POST /v1/messages", func(w http.ResponseWriter, r *http.Request) { m.serve(w, r, true) })
	m.Server = httptest.NewServer(mux)
	t.Cleanup(func() {
		m.CloseClientConnections()
		m.Close()
	})
	return m
}

// Reply sets what later calls get.
func (m *Model) Reply(reply Completion) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reply = reply
}

// Decide sets a well-formed answer.
func (m *Model) Decide(decision, reason string) {
	m.Reply(Completion{Text: string(Args{"decision": decision, "reason": reason}.JSON())})
}

// Questions returns the user's message of each accepted call.
func (m *Model) Questions() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.questions)
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request, anthropic bool) {
	type message struct{ Role, Content string }
	var call struct {
		Model, System string
		Messages      []message
		MaxTokens     int `json:"max_tokens"`
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	key, err := r.Header.Get("Authorization"), decoder.Decode(&call)
	if anthropic {
		key = "Bearer " + r.Header.Get("X-Api-Key")
	}
	hasSystemRole := slices.ContainsFunc(call.Messages, func(m message) bool { return m.Role == "system" })
	var reply Completion
	switch {
	case key != "Bearer "+ModelKey:
		reply = Completion{Status: http.StatusUnauthorized, Text: fmt.Sprintf("Incorrect API key provided: %s", key[min(len(key), len("Bearer ")):])}
	case err != nil || len(call.Messages) == 0 || r.Header.Get("Content-Type") != "application/json",
		anthropic && (r.Header.Get("Anthropic-Version") != "2023-06-01" || call.MaxTokens < 1 || hasSystemRole), !anthropic && call.System != "":
		reply = Completion{Status: http.StatusBadRequest, Text: "invalid request"}
	case call.Model != "small":
		reply = Completion{Status: http.StatusNotFound, Text: "no such model"}
	default:
		m.mu.Lock()
		reply, m.questions = m.reply, append(m.questions, call.Messages[len(call.Messages)-1].Content)
		m.mu.Unlock()
	}
	if reply.Silent {
		<-r.Context().Done()
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(max(http.StatusOK, reply.Status))
	_, _ = w.Write(reply.body(anthropic).JSON())
}

func (c Completion) body(anthropic bool) Args {
	stopReason, finishReason := "end_turn", "stop"
	if c.Cut {
		stopReason, finishReason = "max_tokens", "length"
	}
	switch {
	case c.Status != 0 && anthropic:
		return Args{"type": "error", "error": Args{"type": "api_error", "message": c.Text}, "request_id": "req_1"}
	case c.Status != 0:
		return Args{"error": Args{"type": "invalid_request_error", "message": c.Text, "param": nil, "code": nil}}
	case anthropic:
		return Args{
			"id": "msg_1", "type": "message", "role": "assistant", "model": "small", "stop_reason": stopReason, "stop_sequence": nil,
			"content": []Args{{"type": "thinking", "thinking": "Let me see.", "signature": "s"}, {"type": "text", "text": c.Text}},
		}
	}
	return Args{"id": "chatcmpl-1", "object": "chat.completion", "model": "small", "choices": []Args{
		{"index": 0, "finish_reason": finishReason, "message": Args{"role": "assistant", "content": c.Text, "refusal": nil}},
	}}
}
