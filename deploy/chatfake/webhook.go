package chatfake

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func sign(secret, id, timestamp string, body []byte) string {
	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	mac := hmac.New(sha256.New, key)
	mac.Write(append([]byte(id+"."+timestamp+"."), body...))
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// Callback is a signed answer.
type Callback struct {
	Secret, ID string
	At         time.Time
	Body       []byte
}

// Callback returns a good answer, which a test may spoil.
func (s *Server) Callback(user, words string) Callback {
	parts := append(strings.SplitN(words, " ", 3), "", "")
	body, _ := json.Marshal(object{"type": "exec.approval.decide", "data": object{"id": parts[0], "decision": parts[1], "reason": parts[2], "user": user}})
	return Callback{s.Token, rand.Text(), time.Now(), body}
}

// Call sends a callback, and returns the status.
func (s *Server) Call(callback Callback) int {
	timestamp := strconv.FormatInt(callback.At.Unix(), 10)
	request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.Approver()+"/chat/webhook", bytes.NewReader(callback.Body))
	request.Header.Set("webhook-id", callback.ID)
	request.Header.Set("webhook-timestamp", timestamp)
	request.Header.Set("webhook-signature", sign(callback.Secret, callback.ID, timestamp, callback.Body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	var reply struct{ Message string }
	s.require(json.NewDecoder(response.Body).Decode(&reply) == nil, "the reply is JSON")
	s.reply(reply.Message)
	return response.StatusCode
}

// Webhook is a receiver that keeps one message for each request, with the latest event's text.
func Webhook(t *testing.T) *Server {
	s := serve(t, &Server{Channel: "webhook", Token: "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text())), Users: [3]string{"u-ann", "u-bob", "u-eve"}})
	s.Places = [2]string{s.URL + "/" + rand.Text(), s.URL + "/" + rand.Text()}
	s.routes.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("webhook-signature") != sign(s.Token, r.Header.Get("webhook-id"), r.Header.Get("webhook-timestamp"), body) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		var event struct {
			Type string
			Data struct {
				ID, Title, Text, Note, ConsoleURL, Decision string
				Choices                                     []string
			}
		}
		s.require(json.Unmarshal(body, &event) == nil && (event.Type == "exec.approval.resolved") == (event.Data.Decision != ""), "the type goes with the decision")
		data := event.Data
		message := Message{Place: s.URL + r.URL.Path, Literal: data.Text, Markup: data.Title + "\n" + data.Note + "\n" + data.ConsoleURL, Buttons: map[string]string{}}
		for _, choice := range data.Choices {
			message.Buttons[strings.ToUpper(choice[:1])+strings.ReplaceAll(choice[1:], "-", " ")] = data.ID + " " + choice
		}
		id := 1 + slices.IndexFunc(s.Messages(), func(other Message) bool {
			return !other.Deleted && other.Place == message.Place && strings.Contains(other.Markup, data.ID)
		})
		switch result := s.write(r, id, message); {
		case result.down:
			badGateway(w)
		case result.retryAfter > 0:
			w.Header().Set("Retry-After", strconv.Itoa(result.retryAfter))
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			w.WriteHeader(http.StatusNoContent)
		}
	})
	s.send = func(user, words string, _ bool) { s.Call(s.Callback(user, words)) }
	return s
}
