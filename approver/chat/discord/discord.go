// Package discord connects package chat to Discord: REST for messages, and the gateway for answers.
package discord

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/reins/reins/approver/chat"
	pb "github.com/reins/reins/proto/reins/v1"
)

// Discord's limits for a message, and for a page of history.
const (
	maxText    = 2000
	maxHistory = 100
)

// uneditable are the errors for a message that no retry can change. A new one reopens an archived thread.
var uneditable = []int{discordgo.ErrCodeUnknownMessage, discordgo.ErrCodePerformedOperationOnArchivedThread}

type service struct {
	account chat.Account
	rest    *discordgo.Session
}

// New returns a bot, without reaching Discord.
func New(account chat.Account) (chat.Service, error) {
	rest, err := newSession(account)
	return service{account, rest}, err
}

// newSession returns a session that retries, caches and logs nothing.
func newSession(account chat.Account) (*discordgo.Session, error) {
	session, err := discordgo.New("Bot " + account.Token)
	if err != nil {
		return nil, err
	}
	session.ShouldReconnectOnError, session.ShouldRetryOnRateLimit, session.MaxRestRetries = false, false, 0
	session.StateEnabled, session.LogLevel = false, -1
	if account.APIURL != "" {
		session.Client.Transport = rebased(account.APIURL)
	}
	return session, nil
}

// rebased sends requests to another base URL. The library's own is a global.
type rebased string

func (base rebased) RoundTrip(request *http.Request) (*http.Response, error) {
	moved, err := url.Parse(string(base) + strings.TrimPrefix(request.URL.String(), discordgo.EndpointDiscord+"api"))
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.URL, request.Host = moved, ""
	return http.DefaultTransport.RoundTrip(request)
}

// fenced makes text literal. Discord has no escape inside a code block, so a backtick that could help to close it is spelled out.
func fenced(text string) string { return "```\n" + strings.ReplaceAll(text, "``", "`\\x60") + "\n```" }

func content(message chat.Message) string {
	text := "**" + message.Title + "**\n"
	for _, block := range message.Blocks {
		text += fenced(block)
	}
	if text += message.Note; message.Link != "" {
		text += "\n<" + message.Link + ">"
	}
	return text
}

func components(message chat.Message) []discordgo.MessageComponent {
	styles := map[pb.Decision]discordgo.ButtonStyle{
		pb.Decision_DECISION_ALLOW_ONCE: discordgo.SuccessButton, pb.Decision_DECISION_ALLOW_ALWAYS: discordgo.SecondaryButton, pb.Decision_DECISION_DENY: discordgo.DangerButton,
	}
	var row discordgo.ActionsRow
	for _, choice := range message.Choices {
		row.Components = append(row.Components, discordgo.Button{Label: choice.Label, Style: styles[choice.Decision], CustomID: choice.Words})
	}
	if row.Components == nil {
		return []discordgo.MessageComponent{}
	}
	return []discordgo.MessageComponent{row}
}

func noMentions() *discordgo.MessageAllowedMentions {
	return &discordgo.MessageAllowedMentions{Parse: []discordgo.AllowedMentionType{}}
}

// channel returns where a place's messages are. A thread is a channel of its own.
func channel(place chat.Place) string {
	if place.Thread != "" {
		return place.Thread
	}
	return place.To
}

func (service) Fits(message chat.Message) bool { return chat.Length(content(message)) <= maxText }

func (s service) Post(ctx context.Context, place chat.Place, message chat.Message) (string, error) {
	// The library has no field for the nonce, by which Discord drops a repeat within some minutes.
	id := channel(place)
	body, err := s.rest.Request(http.MethodPost, discordgo.EndpointChannelMessages(id), struct {
		discordgo.MessageSend
		Nonce        string `json:"nonce"`
		EnforceNonce bool   `json:"enforce_nonce"`
	}{
		discordgo.MessageSend{Content: content(message), Components: components(message), AllowedMentions: noMentions(), Flags: discordgo.MessageFlagsSuppressEmbeds},
		message.Request.Id + id[max(0, len(id)-16):], true,
	}, discordgo.WithContext(ctx))
	if err != nil {
		return "", translate(err)
	}
	var sent discordgo.Message
	err = json.Unmarshal(body, &sent)
	return sent.ID, err
}

func (s service) Update(ctx context.Context, place chat.Place, ref string, message chat.Message) error {
	_, err := s.rest.ChannelMessageEditComplex(&discordgo.MessageEdit{
		Channel: channel(place), ID: ref, Content: new(content(message)), Components: new(components(message)),
		AllowedMentions: noMentions(), Flags: discordgo.MessageFlagsSuppressEmbeds,
	}, discordgo.WithContext(ctx))
	return translate(err)
}

func (s service) Find(ctx context.Context, place chat.Place, message chat.Message) (string, error) {
	me, err := s.rest.User("@me", discordgo.WithContext(ctx))
	if err != nil {
		return "", translate(err)
	}
	messages, err := s.rest.ChannelMessages(channel(place), maxHistory, "", "", "", discordgo.WithContext(ctx))
	if refused, ok := errors.AsType[*discordgo.RESTError](err); ok && refused.Response.StatusCode == http.StatusForbidden {
		return "", nil // the bot may not read the history
	}
	for _, posted := range messages {
		if title, _, _ := strings.Cut(posted.Content, "\n"); posted.Author != nil && posted.Author.ID == me.ID && strings.Contains(title, message.Request.Id) {
			return posted.ID, nil
		}
	}
	return "", translate(err)
}

func translate(err error) error {
	if limited, ok := errors.AsType[*discordgo.RateLimitError](err); ok {
		return chat.RetryAfter(limited.RetryAfter)
	} else if refused, ok := errors.AsType[*discordgo.RESTError](err); ok && refused.Message != nil && slices.Contains(uneditable, refused.Message.Code) {
		return chat.ErrGone
	}
	return err
}
