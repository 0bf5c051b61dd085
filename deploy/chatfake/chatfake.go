// Package chatfake has local stand-ins for the chat services. Each follows the part of its service's
// published API that Reins uses, with its limits and error replies, and shares no code with its client library.
package chatfake

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/gorilla/websocket"
)

// The users. Tests list the first two as approvers.
const (
	Ann = iota
	Bob
	Stranger
)

// Message is a posted message, as people see it now.
type Message struct {
	Place string
	// Literal is the text that the service shows as it is. Markup is the rest, in which it looks for formatting, mentions and links.
	Literal, Markup string
	// Buttons has what each sends, by its label.
	Buttons map[string]string
	Deleted bool

	raw json.RawMessage
}

// Faults are ways in which calls that post or edit go wrong.
type Faults struct {
	// Down answers with a server's error, and Hang never.
	Down, Hang bool
	// Limit refuses the next call, and asks for a pause of that many seconds.
	Limit int
	// LoseReply takes the next new message, but hangs up in place of an answer. It then sets Down.
	LoseReply bool
	// NoEdits refuses edits, as a Slack workspace's settings can.
	NoEdits bool
	// Refuse fails the calls whose text holds this.
	Refuse string
}

// Server is one service, with one bot.
type Server struct {
	// Channel is the service's name in the settings.
	Channel string
	// Token is the bot's. AppToken is Slack's second one.
	Token, AppToken string
	// Users has the id of each user, and Places those of two channels.
	Users  [3]string
	Places [2]string
	URL    string
	// Approver returns the base URL for callbacks.
	Approver func() string

	t      *testing.T
	routes *http.ServeMux
	// send passes on what a user does: the press of a button, or else the words of /approve.
	send func(user, words string, button bool)

	mu         sync.Mutex
	messages   []Message
	replies    []string
	faults     Faults
	failed     int
	quietUntil time.Time
	socket     *websocket.Conn
	polling    bool
}

func serve(t *testing.T, s *Server) *Server {
	s.t, s.routes = t, http.NewServeMux()
	server := httptest.NewServer(s.routes)
	s.URL = server.URL
	t.Cleanup(func() {
		s.HangUp()
		server.CloseClientConnections()
		server.Close()
	})
	return s
}

// Messages returns all that was posted, oldest first.
func (s *Server) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

// Replies returns what users were told in answer.
func (s *Server) Replies() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.replies)
}

// Fail replaces the faults.
func (s *Server) Fail(faults Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faults
}

// Failed counts the calls that met a fault.
func (s *Server) Failed() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed
}

// Delete removes a message, as a moderator would.
func (s *Server) Delete(index int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages[index].Deleted = true
}

// Listening reports whether the bot would get an answer.
func (s *Server) Listening() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.socket != nil || s.polling || s.Channel == "webhook"
}

// HangUp breaks the bot's WebSocket, if it has one.
func (s *Server) HangUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.socket != nil {
		_ = s.socket.Close()
		s.socket = nil
	}
}

// Press presses a button that sends these words.
func (s *Server) Press(user int, words string) { s.send(s.Users[user], words, true) }

// Say types /approve and these words.
func (s *Server) Say(user int, words string) { s.send(s.Users[user], words, false) }

func (s *Server) reply(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies = append(s.replies, text)
}

// outcome is how a call that posts or edits went.
type outcome struct {
	// id counts messages from 1. It is 0 unless the call worked.
	id         int
	down, gone bool
	// unchanged is an edit that left the message as it was, and closed one that Faults.NoEdits refused.
	unchanged, closed bool
	retryAfter        int
}

// write posts a message, or with an id replaces that one.
func (s *Server) write(r *http.Request, id int, message Message) outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.quietUntil) {
		s.t.Errorf("%s was called before its retry-after had passed", s.Channel)
	}
	s.failed++
	switch faults := &s.faults; {
	case faults.Hang:
		s.mu.Unlock()
		<-r.Context().Done()
		s.mu.Lock()
		return outcome{down: true}
	case faults.Down || faults.Refuse != "" && strings.Contains(message.Literal, faults.Refuse):
		return outcome{down: true}
	case id > 0 && faults.NoEdits:
		return outcome{closed: true}
	case faults.Limit > 0:
		limited := outcome{retryAfter: faults.Limit}
		s.quietUntil, faults.Limit = time.Now().Add(time.Duration(faults.Limit)*time.Second), 0
		return limited
	case id == 0 && faults.LoseReply:
		s.messages, s.faults = append(s.messages, message), Faults{Down: true}
		panic(http.ErrAbortHandler)
	}
	s.failed--
	if id == 0 {
		s.messages = append(s.messages, message)
		return outcome{id: len(s.messages)}
	} else if id > len(s.messages) || s.messages[id-1].Deleted || s.messages[id-1].Place != message.Place {
		return outcome{gone: true}
	}
	unchanged := reflect.DeepEqual(s.messages[id-1], message)
	s.messages[id-1] = message
	return outcome{id: id, unchanged: unchanged}
}

// require fails the test on a call that the service would refuse, or that would let users' text act.
func (s *Server) require(holds bool, what string) {
	if !holds {
		s.t.Errorf("%s: %s", s.Channel, what)
	}
}

// connect makes a WebSocket the bot's, after greet, and passes on its frames until it ends.
func (s *Server) connect(w http.ResponseWriter, r *http.Request, greet func(*websocket.Conn) bool, handle func(frame []byte)) {
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	if !greet(conn) {
		return
	}
	s.mu.Lock()
	s.socket = conn
	s.mu.Unlock()
	for {
		_, frame, err := conn.ReadMessage()
		if err != nil {
			break
		}
		handle(frame)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.socket == conn {
		s.socket = nil
	}
}

func (s *Server) push(frame object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.socket != nil {
		_ = s.socket.WriteJSON(frame)
	}
}

func (s *Server) socketURL() string { return "ws" + strings.TrimPrefix(s.URL, "http") + "/socket/" }

type object = map[string]any

func answer(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func badGateway(w http.ResponseWriter) {
	w.WriteHeader(http.StatusBadGateway)
	_, _ = fmt.Fprint(w, "<html><h1>502 Bad Gateway</h1></html>")
}

func units(text string) []uint16 { return utf16.Encode([]rune(text)) }
