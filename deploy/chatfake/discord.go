package chatfake

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gorilla/websocket"
)

type discordMessage struct {
	Content, Nonce string
	Flags          int
	Mentions       *struct{ Parse, Users, Roles []string } `json:"allowed_mentions"`
	Components     []struct {
		Components []struct {
			Label    string
			CustomID string `json:"custom_id"`
		}
	}
}

func (s *Server) discordMessage(place string, sent discordMessage) Message {
	const suppressEmbeds = 1 << 2
	s.require(len([]rune(sent.Content)) <= 2000 && len(sent.Nonce) <= 25, "a message has at most 2,000 characters, and a nonce 25")
	s.require(sent.Flags&suppressEmbeds != 0, "links would be previewed")
	s.require(sent.Mentions != nil && len(sent.Mentions.Parse)+len(sent.Mentions.Users)+len(sent.Mentions.Roles) == 0, "mentions would notify")
	message := Message{Place: place, Buttons: map[string]string{}}
	message.raw, _ = json.Marshal(sent.Content)
	for i, part := range strings.Split(sent.Content, "```") {
		if i%2 == 1 {
			message.Literal += part
		} else {
			message.Markup += part
		}
	}
	for _, row := range sent.Components {
		for _, button := range row.Components {
			s.require(button.CustomID != "" && len(button.CustomID) <= 100, "a button's id has 1 to 100 characters")
			message.Buttons[button.Label] = button.CustomID
		}
	}
	return message
}

// Discord serves the REST API and the gateway. It has forgotten each nonce at once, as the real one has after some minutes.
func Discord(t *testing.T) *Server {
	s := serve(t, &Server{
		Channel: "discord", Token: "MTk4." + rand.Text(),
		Users: [3]string{"80351110224678911", "80351110224678912", "80351110224678666"}, Places: [2]string{"1290000000000000001", "1290000000000000002"},
	})
	me := object{"id": "42", "username": "reins", "bot": true}
	route := func(method, path string, handle http.HandlerFunc) {
		s.routes.HandleFunc(method+" /v9"+path, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bot "+s.Token {
				answer(w, http.StatusUnauthorized, object{"message": "401: Unauthorized", "code": 0})
				return
			}
			handle(w, r)
		})
	}
	write := func(w http.ResponseWriter, r *http.Request) {
		var sent discordMessage
		s.require(json.NewDecoder(r.Body).Decode(&sent) == nil && sent.Components != nil, "an edit without components keeps the buttons")
		id, _ := strconv.Atoi(r.PathValue("message"))
		switch result := s.write(r, id, s.discordMessage(r.PathValue("channel"), sent)); {
		case result.down:
			badGateway(w)
		case result.retryAfter > 0:
			w.Header().Set("Retry-After", strconv.Itoa(result.retryAfter+1))
			// The header is in whole seconds, and the body exact.
			answer(w, http.StatusTooManyRequests, object{"message": "You are being rate limited.", "retry_after": float64(result.retryAfter) + 0.25, "global": false})
		case result.gone:
			answer(w, http.StatusNotFound, object{"message": "Unknown Message", "code": 10008})
		default:
			answer(w, http.StatusOK, object{"id": strconv.Itoa(result.id), "author": me})
		}
	}
	route("POST", "/channels/{channel}/messages", write)
	route("PATCH", "/channels/{channel}/messages/{message}", write)
	route("GET", "/channels/{channel}/messages", func(w http.ResponseWriter, r *http.Request) {
		history := []object{}
		for i, message := range s.Messages() {
			if !message.Deleted && message.Place == r.PathValue("channel") {
				history = append(history, object{"id": strconv.Itoa(i + 1), "author": me, "content": message.raw})
			}
		}
		answer(w, http.StatusOK, history)
	})
	for path, body := range map[string]object{"/users/@me": me, "/oauth2/applications/@me": {"id": "43"}, "/gateway": {"url": s.socketURL()}} {
		route("GET", path, func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, body) })
	}
	var registered atomic.Bool
	route("POST", "/applications/43/commands", func(w http.ResponseWriter, r *http.Request) {
		var command struct{ Name string }
		registered.Store(json.NewDecoder(r.Body).Decode(&command) == nil && command.Name == "approve")
		answer(w, http.StatusCreated, object{"id": "44", "name": command.Name})
	})
	route("POST", "/interactions/{id}/{token}/callback", func(w http.ResponseWriter, r *http.Request) {
		const ephemeral = 1 << 6
		var response struct{ Data discordMessage }
		s.require(json.NewDecoder(r.Body).Decode(&response) == nil && response.Data.Flags&ephemeral != 0, "everyone would see the reply")
		s.reply(s.discordMessage("", response.Data).Literal)
		w.WriteHeader(http.StatusNoContent)
	})
	const dispatch, heartbeat, identify, hello, heartbeatAck = 0, 1, 2, 10, 11
	s.routes.HandleFunc("/socket/", func(w http.ResponseWriter, r *http.Request) {
		s.connect(w, r, func(conn *websocket.Conn) bool {
			var login struct {
				Op int
				D  struct {
					Token   string
					Intents int
				}
			}
			if conn.WriteJSON(object{"op": hello, "d": object{"heartbeat_interval": 41250}}) != nil || conn.ReadJSON(&login) != nil {
				return false
			}
			s.require(login.Op == identify && strings.TrimPrefix(login.D.Token, "Bot ") == s.Token && login.D.Intents == 0, "the bot identifies itself, with no intents")
			return conn.WriteJSON(object{"op": dispatch, "s": 1, "t": "READY", "d": object{"v": 9, "session_id": "s", "user": me}}) == nil
		}, func(frame []byte) {
			var sent struct{ Op int }
			if json.Unmarshal(frame, &sent) == nil && sent.Op == heartbeat {
				s.push(object{"op": heartbeatAck})
			}
		})
	})
	s.send = func(user, words string, button bool) {
		kind, data := 3, object{"component_type": 2, "custom_id": words}
		if !button {
			s.require(registered.Load(), "/approve is not registered")
			var options []object
			for i, value := range strings.SplitN(words, " ", 3) {
				options = append(options, object{"type": 3, "name": []string{"id", "decision", "reason"}[i], "value": value})
			}
			kind, data = 2, object{"id": "44", "name": "approve", "options": options}
		}
		s.push(object{"op": dispatch, "s": 2, "t": "INTERACTION_CREATE", "d": object{
			"id": "45", "token": rand.Text(), "type": kind, "data": data, "channel_id": s.Places[0], "member": object{"user": object{"id": user, "username": "ann"}},
		}})
	}
	return s
}
