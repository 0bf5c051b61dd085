package chatfake

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

type slackElement struct {
	Type, Value, URL string
	// Text is a string or an object.
	Text     json.RawMessage
	Elements []slackElement
}

func (s *Server) readSlack(message *Message, elements []slackElement, literal bool) {
	for _, element := range elements {
		var text string
		var nested slackElement
		if json.Unmarshal(element.Text, &text) != nil && json.Unmarshal(element.Text, &nested) == nil {
			_ = json.Unmarshal(nested.Text, &text)
		}
		s.require(len(element.Text) == 0 || text != "" && len([]rune(text)) <= 3000, "a text has 1 to 3,000 characters")
		s.require(element.Type != "button" || len([]rune(text)) <= 75 && len(element.Value) <= 2000 && len(element.URL) <= 3000,
			"a button has at most 75 characters of text, 2,000 of value and 3,000 of URL")
		s.require(element.Type != "actions" || len(element.Elements) <= 25, "a row has at most 25 buttons")
		switch {
		case element.Type == "button" && element.Value != "":
			message.Buttons[text] = element.Value
		case literal && element.Type == "text":
			message.Literal += text + "\n"
		default:
			message.Markup += text + "\n"
		}
		s.readSlack(message, element.Elements, element.Type == "rich_text_preformatted")
	}
}

func (s *Server) slackMessage(place, text string, blocks []byte) Message {
	message := Message{Place: place, Markup: text + "\n", Buttons: map[string]string{}, raw: blocks}
	var elements []slackElement
	s.require(json.Unmarshal(blocks, &elements) == nil && len(elements) <= 50, "a message has at most 50 blocks")
	s.readSlack(&message, elements, false)
	return message
}

// Slack serves the Web API and Socket Mode.
func Slack(t *testing.T) *Server {
	s := serve(t, &Server{
		Channel: "slack", Token: "xoxb-" + rand.Text(), AppToken: "xapp-" + rand.Text(),
		Users: [3]string{"U0ANN", "U0BOB", "U0EVE"}, Places: [2]string{"C0OPS", "C0DEV"},
	})
	const epoch = "1700000000."
	method := func(name, token string, handle http.HandlerFunc) {
		s.routes.HandleFunc("POST /"+name, func(w http.ResponseWriter, r *http.Request) {
			if cmp.Or(r.PostFormValue("token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) != token {
				answer(w, http.StatusOK, object{"ok": false, "error": "invalid_auth"})
				return
			}
			handle(w, r)
		})
	}
	write := func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(strings.TrimPrefix(r.FormValue("ts"), epoch))
		s.require(id > 0 || r.FormValue("unfurl_links") == "false" && r.FormValue("unfurl_media") == "false", "links would be previewed")
		switch result := s.write(r, id, s.slackMessage(r.FormValue("channel"), r.FormValue("text"), []byte(r.FormValue("blocks")))); {
		case result.down:
			badGateway(w)
		case result.retryAfter > 0:
			w.Header().Set("Retry-After", strconv.Itoa(result.retryAfter))
			answer(w, http.StatusTooManyRequests, object{"ok": false, "error": "ratelimited"})
		case result.closed:
			answer(w, http.StatusOK, object{"ok": false, "error": "edit_window_closed"})
		case result.gone:
			answer(w, http.StatusOK, object{"ok": false, "error": "message_not_found"})
		default:
			answer(w, http.StatusOK, object{"ok": true, "channel": r.FormValue("channel"), "ts": fmt.Sprintf("%s%06d", epoch, result.id)})
		}
	}
	method("chat.postMessage", s.Token, write)
	method("chat.update", s.Token, write)
	method("auth.test", s.Token, func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, object{"ok": true, "user_id": "U0BOT", "bot_id": "B0BOT"})
	})
	method("chat.postEphemeral", s.Token, func(w http.ResponseWriter, r *http.Request) {
		s.reply(s.slackMessage("", "", []byte(r.FormValue("blocks"))).Literal)
		answer(w, http.StatusOK, object{"ok": true, "message_ts": epoch + "999999"})
	})
	method("conversations.history", s.Token, func(w http.ResponseWriter, r *http.Request) {
		var history []object
		for i, message := range s.Messages() {
			if !message.Deleted && message.Place == r.FormValue("channel") {
				history = append(history, object{"type": "message", "bot_id": "B0BOT", "ts": fmt.Sprintf("%s%06d", epoch, i+1), "blocks": message.raw})
			}
		}
		answer(w, http.StatusOK, object{"ok": true, "messages": history})
	})
	method("apps.connections.open", s.AppToken, func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, object{"ok": true, "url": s.socketURL()})
	})
	s.routes.HandleFunc("/socket/", func(w http.ResponseWriter, r *http.Request) {
		s.connect(w, r, func(conn *websocket.Conn) bool {
			go func() {
				for conn.WriteControl(websocket.PingMessage, nil, time.Time{}) == nil {
					time.Sleep(time.Second)
				}
			}()
			return conn.WriteJSON(object{"type": "hello", "num_connections": 1}) == nil
		}, func(frame []byte) {
			var ack struct {
				EnvelopeID string `json:"envelope_id"`
				Payload    struct{ Blocks json.RawMessage }
			}
			if s.require(json.Unmarshal(frame, &ack) == nil && ack.EnvelopeID != "", "an acknowledgement names its envelope"); ack.Payload.Blocks != nil {
				s.reply(s.slackMessage("", "", ack.Payload.Blocks).Literal)
			}
		})
	})
	s.send = func(user, words string, button bool) {
		kind, payload := "slash_commands", object{
			"command": "/approve", "user_id": user, "user_name": "ann", "channel_id": s.Places[0], "is_enterprise_install": "false",
			"text": strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(words),
		}
		if button {
			kind, payload = "interactive", object{
				"type": "block_actions", "user": object{"id": user, "name": "ann"}, "container": object{"type": "message", "channel_id": s.Places[0]},
				"actions": []object{{"type": "button", "block_id": "b", "action_id": "a", "value": words}},
			}
		}
		s.push(object{"type": kind, "envelope_id": rand.Text(), "accepts_response_payload": !button, "payload": payload})
	}
	return s
}
