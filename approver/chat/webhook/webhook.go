// Package webhook connects package chat to a program of the operator's, by events and callbacks
// that are signed as Standard Webhooks describes.
package webhook

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/reins/reins/approver/chat"
	"github.com/reins/reins/services/approvalview"
	"github.com/reins/reins/services/strictjson"
)

const (
	maxText = 16 << 10
	// minSecret is the standard's 24 bytes, in base64.
	minSecret = 32
	// decideType keeps an event of ours, which has a good signature, from passing for a callback.
	decideType = "exec.approval.decide"
)

type service struct {
	signer *standard.Webhook
	client *http.Client
}

// New returns a sender that signs with the account's token.
func New(account chat.Account) (chat.Service, error) {
	signer, err := standard.NewWebhook(account.Token)
	if err != nil || len(strings.TrimPrefix(account.Token, "whsec_")) < minSecret {
		return nil, errors.New("the token must be at least 24 random bytes in base64: make one with `openssl rand -base64 32`")
	}
	return service{signer, &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}, nil
}

type event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      request   `json:"data"`
}

type request struct {
	ID        string    `json:"id"`
	RunID     string    `json:"runId"`
	AgentID   string    `json:"agentId"`
	ExpiresAt time.Time `json:"expiresAt"`
	Title     string    `json:"title"`
	Text      string    `json:"text"`
	Note      string    `json:"note,omitempty"`
	Link      string    `json:"consoleUrl,omitempty"`
	Choices   []string  `json:"choices"`
	Decision  string    `json:"decision,omitempty"`
	DecidedBy string    `json:"decidedBy,omitempty"`
}

func eventOf(message chat.Message) event {
	approval := message.Request
	data := request{
		ID: approval.Id, RunID: approval.Subject.RunId, AgentID: approval.Subject.AgentId, ExpiresAt: approval.ExpiresAt.AsTime(),
		Title: message.Title, Text: strings.Join(message.Blocks, "\n\n"), Note: message.Note, Link: message.Link, Choices: []string{},
	}
	for _, choice := range message.Choices {
		data.Choices = append(data.Choices, approvalview.Decision(choice.Decision))
	}
	at := approval.CreatedAt
	if resolution := approval.Resolution; resolution != nil {
		at, data.Decision, data.DecidedBy = resolution.DecidedAt, approvalview.Decision(resolution.Decision), resolution.DecidedBy
	}
	return event{approvalview.EventName(approval.Resolution), at.AsTime(), data}
}

func (service) Fits(message chat.Message) bool {
	return len(strings.Join(message.Blocks, "")) <= maxText
}

func (s service) Post(ctx context.Context, place chat.Place, message chat.Message) (string, error) {
	return message.Request.Id, s.Update(ctx, place, "", message)
}

// Update sends an event, whose id is the same on each try.
func (s service) Update(ctx context.Context, place chat.Place, _ string, message chat.Message) error {
	body, err := json.Marshal(eventOf(message))
	if err != nil {
		return err
	}
	id, now := fmt.Sprintf("msg_%s_%s_%.4x", message.Request.Id, chat.Stage(message.Request), sha256.Sum256([]byte(place.To))), time.Now()
	signature, signErr := s.signer.Sign(id, now, body)
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, place.To, bytes.NewReader(body))
	if err != nil || signErr != nil {
		return errors.Join(err, signErr)
	}
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set(standard.HeaderWebhookID, id)
	post.Header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	post.Header.Set(standard.HeaderWebhookSignature, signature)
	response, err := s.client.Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	wait := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(wait, 10, 31); err == nil {
		return chat.RetryAfter(time.Duration(seconds) * time.Second)
	} else if until, err := http.ParseTime(wait); err == nil {
		return chat.RetryAfter(time.Until(until))
	}
	return fmt.Errorf("the receiver answered with status %d", response.StatusCode)
}

// Find says that the first event arrived, so that the latest is sent. Each stands alone, and the receiver drops a repeat by its id.
func (service) Find(_ context.Context, _ chat.Place, message chat.Message) (string, error) {
	return message.Request.Id, nil
}

// Listen has nothing to keep open: answers come to the approver's own listener.
func (service) Listen(ctx context.Context, inbox chat.Inbox) error {
	inbox.Report(nil)
	<-ctx.Done()
	return ctx.Err()
}

func (s service) Verify(header http.Header, body []byte) (chat.Callback, error) {
	if err := s.signer.Verify(body, header); err != nil {
		return chat.Callback{}, fmt.Errorf("%w: %w", chat.ErrUnsigned, errors.Unwrap(err))
	}
	var callback struct {
		Type      string `json:"type"`
		Timestamp string `json:"timestamp"`
		Data      struct {
			ID       string `json:"id"`
			Decision string `json:"decision"`
			Reason   string `json:"reason"`
			User     string `json:"user"`
		} `json:"data"`
	}
	data := &callback.Data
	if err := strictjson.DecodeArgs(body, &callback); err != nil {
		return chat.Callback{}, err
	} else if callback.Type != decideType || len(strings.Fields(data.ID)) != 1 || len(strings.Fields(data.Decision)) != 1 || data.User == "" {
		return chat.Callback{}, fmt.Errorf("a callback has the type %s, and data with id, decision and user", decideType)
	}
	return chat.Callback{ID: header.Get(standard.HeaderWebhookID), Sender: data.User, Words: data.ID + " " + data.Decision + " " + data.Reason}, nil
}
