package chatfake

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

func (s *Server) telegramMessage(r *http.Request) Message {
	message, text := Message{Place: r.FormValue("chat_id"), Buttons: map[string]string{}}, units(r.FormValue("text"))
	s.require(len(text) > 0 && len(text) <= 4096, "a message has 1 to 4,096 characters")
	s.require(r.FormValue("parse_mode") == "" && strings.Contains(r.FormValue("link_preview_options"), `"is_disabled":true`), "text would be parsed or previewed")
	var entities []struct {
		Type           string
		Offset, Length int
	}
	_ = json.Unmarshal([]byte(r.FormValue("entities")), &entities)
	done := 0
	for _, entity := range entities {
		if entity.Type == "pre" || entity.Type == "code" {
			message.Markup += string(utf16.Decode(text[done:entity.Offset]))
			done = entity.Offset + entity.Length
			message.Literal += string(utf16.Decode(text[entity.Offset:done])) + "\n"
		}
	}
	message.Markup += string(utf16.Decode(text[done:]))
	var markup struct {
		Rows [][]struct {
			Text string
			Data string `json:"callback_data"`
		} `json:"inline_keyboard"`
	}
	_ = json.Unmarshal([]byte(r.FormValue("reply_markup")), &markup)
	for _, button := range slices.Concat(markup.Rows...) {
		s.require(button.Data != "" && len(button.Data) <= 64, "a button's data has 1 to 64 bytes")
		message.Buttons[button.Text] = button.Data
	}
	return message
}

// Telegram serves the Bot API.
func Telegram(t *testing.T) *Server {
	s := serve(t, &Server{Channel: "telegram", Token: "110201543:" + rand.Text(), Users: [3]string{"1001", "1002", "6660"}, Places: [2]string{"-1001234", "-1005678"}})
	works := func(w http.ResponseWriter, result any) {
		answer(w, http.StatusOK, object{"ok": true, "result": result})
	}
	fails := func(w http.ResponseWriter, code int, why string, parameters object) {
		answer(w, code, object{"ok": false, "error_code": code, "description": why, "parameters": parameters})
	}
	// The server's lock guards these. Updates are numbered from 1.
	var updates []object
	var confirmed, polls int
	poll := func(w http.ResponseWriter, r *http.Request) {
		offset, _ := strconv.Atoi(r.FormValue("offset"))
		s.mu.Lock()
		defer s.mu.Unlock()
		polls++
		confirmed, s.polling = max(confirmed, offset-1), true
		for mine := polls; len(updates) == confirmed && r.Context().Err() == nil; {
			s.mu.Unlock()
			time.Sleep(10 * time.Millisecond)
			if s.mu.Lock(); polls != mine {
				fails(w, http.StatusConflict, "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running", nil)
				return
			}
		}
		works(w, updates[confirmed:])
	}
	s.routes.HandleFunc("/{bot}/{method}", func(w http.ResponseWriter, r *http.Request) {
		switch method := r.PathValue("method"); {
		case r.PathValue("bot") != "bot"+s.Token:
			fails(w, http.StatusUnauthorized, "Unauthorized", nil)
		case method == "getMe":
			works(w, object{"id": 110201543, "is_bot": true, "first_name": "Reins", "username": "reins_bot"})
		case method == "getUpdates":
			poll(w, r)
		case method == "answerCallbackQuery":
			s.require(len(units(r.FormValue("text"))) <= 200, "an alert has at most 200 characters")
			s.reply(r.FormValue("text"))
			works(w, true)
		case method == "sendMessage" && r.FormValue("reply_parameters") != "":
			s.reply(s.telegramMessage(r).Literal)
			works(w, object{"message_id": 9999, "date": 1})
		case method == "sendMessage" || method == "editMessageText":
			id, _ := strconv.Atoi(r.FormValue("message_id"))
			switch result := s.write(r, id, s.telegramMessage(r)); {
			case result.down:
				badGateway(w)
			case result.retryAfter > 0:
				fails(w, http.StatusTooManyRequests, fmt.Sprint("Too Many Requests: retry after ", result.retryAfter), object{"retry_after": result.retryAfter})
			case result.unchanged:
				fails(w, http.StatusBadRequest, "Bad Request: message is not modified: specified new message content and reply markup are exactly the same as a current content and reply markup of the message", nil)
			case result.gone:
				fails(w, http.StatusBadRequest, "Bad Request: message to edit not found", nil)
			default:
				works(w, object{"message_id": result.id, "date": 1})
			}
		default:
			fails(w, http.StatusNotFound, "Not Found", nil)
		}
	})
	s.send = func(user, words string, button bool) {
		from := object{"id": json.Number(user), "first_name": "Ann", "username": "ann"}
		update := object{"callback_query": object{"id": rand.Text(), "from": from, "data": words}}
		if !button {
			update = object{"message": object{
				"message_id": 5000, "date": time.Now().Unix(), "from": from, "chat": object{"id": json.Number(s.Places[0]), "type": "supergroup"}, "text": "/approve@reins_bot " + words,
			}}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		update["update_id"] = len(updates) + 1
		updates = append(updates, update)
	}
	return s
}
