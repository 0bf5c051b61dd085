// Package slack connects package chat to Slack: the Web API for messages, and Socket Mode for answers.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/reins/reins/approver/chat"
	pb "github.com/reins/reins/proto/reins/v1"
)

const (
	// maxText is Slack's limit for a section's text. It states none for rich text.
	maxText = 3000
	// clockSkew is how far Slack's clock may be behind ours.
	clockSkew = 5 * time.Minute
)

// uneditable are chat.update's errors for a message that no retry can change.
var uneditable = []string{"message_not_found", "edit_window_closed", "cant_update_message", "is_inactive"}

type service struct{ api *slack.Client }

// New returns a bot, without reaching Slack.
func New(account chat.Account) (chat.Service, error) {
	url := slack.APIURL
	if account.APIURL != "" {
		url = account.APIURL + "/"
	}
	client := slack.OptionHTTPClient(&http.Client{Timeout: chat.Patience})
	return service{slack.New(account.Token, slack.OptionAppLevelToken(account.AppToken), slack.OptionAPIURL(url), client)}, nil
}

func (service) Fits(message chat.Message) bool {
	return chat.Length(strings.Join(message.Blocks, "")) <= maxText
}

func plain(text string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, text, false, false)
}

// literal is a block in which Slack looks for no markup, mention or link.
func literal(text string) slack.Block {
	return slack.NewRichTextBlock("", &slack.RichTextPreformatted{
		Type: slack.RTEPreformatted, Elements: []slack.RichTextSectionElement{slack.NewRichTextSectionTextElement(text, nil)},
	})
}

// titleID is the block id by which Find knows a request's message.
func titleID(message chat.Message) string { return "reins-" + message.Request.Id }

func content(message chat.Message) slack.MsgOption {
	blocks := []slack.Block{slack.NewSectionBlock(plain(message.Title), nil, nil, slack.SectionBlockOptionBlockID(titleID(message)))}
	for _, text := range message.Blocks {
		blocks = append(blocks, literal(text))
	}
	if message.Note != "" {
		blocks = append(blocks, slack.NewContextBlock("", plain(message.Note)))
	}
	var buttons []slack.BlockElement
	for _, choice := range message.Choices {
		style := map[pb.Decision]slack.Style{pb.Decision_DECISION_ALLOW_ONCE: slack.StylePrimary, pb.Decision_DECISION_DENY: slack.StyleDanger}[choice.Decision]
		buttons = append(buttons, slack.NewButtonBlockElement(choice.Label, choice.Words, plain(choice.Label)).WithStyle(style))
	}
	if message.Link != "" {
		buttons = append(buttons, slack.NewButtonBlockElement("console", "", plain("Open the console")).WithURL(message.Link))
	}
	if len(buttons) > 0 {
		blocks = append(blocks, slack.NewActionBlock("", buttons...))
	}
	return slack.MsgOptionCompose(slack.MsgOptionText(message.Title, true), slack.MsgOptionBlocks(blocks...))
}

// Post's ref holds the channel too, since a message to a user lands in a channel of another id.
func (s service) Post(ctx context.Context, place chat.Place, message chat.Message) (string, error) {
	options := []slack.MsgOption{content(message), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl()}
	if place.Thread != "" {
		options = append(options, slack.MsgOptionTS(place.Thread))
	}
	channel, ts, err := s.api.PostMessageContext(ctx, place.To, options...)
	return channel + " " + ts, translate(err)
}

func (s service) Update(ctx context.Context, _ chat.Place, ref string, message chat.Message) error {
	channel, ts, _ := strings.Cut(ref, " ")
	_, _, _, err := s.api.UpdateMessageContext(ctx, channel, ts, content(message))
	return translate(err)
}

func (s service) Find(ctx context.Context, place chat.Place, message chat.Message) (string, error) {
	messages, err := s.since(ctx, place, message.Request.CreatedAt.AsTime().Add(-clockSkew))
	if _, refused := errors.AsType[slack.SlackErrorResponse](err); refused {
		return "", nil // the app may not read the history
	}
	for _, posted := range messages {
		if posted.BotID != "" && slices.ContainsFunc(posted.Blocks.BlockSet, func(block slack.Block) bool { return block.ID() == titleID(message) }) {
			return place.To + " " + posted.Timestamp, nil
		}
	}
	return "", translate(err)
}

func (s service) since(ctx context.Context, place chat.Place, start time.Time) ([]slack.Message, error) {
	const limit = 500
	oldest := strconv.FormatInt(start.Unix(), 10)
	if place.Thread != "" {
		messages, _, _, err := s.api.GetConversationRepliesContext(ctx, &slack.GetConversationRepliesParameters{ChannelID: place.To, Timestamp: place.Thread, Oldest: oldest, Limit: limit})
		return messages, err
	}
	history, err := s.api.GetConversationHistoryContext(ctx, &slack.GetConversationHistoryParameters{ChannelID: place.To, Oldest: oldest, Limit: limit})
	if err != nil {
		return nil, err
	}
	return history.Messages, nil
}

func translate(err error) error {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return chat.RetryAfter(limited.RetryAfter)
	} else if refused, ok := errors.AsType[slack.SlackErrorResponse](err); ok && slices.Contains(uneditable, refused.Err) {
		return chat.ErrGone
	}
	return err
}

func (s service) Listen(ctx context.Context, inbox chat.Inbox) (err error) {
	if _, err := s.api.AuthTestContext(ctx); err != nil {
		return fmt.Errorf("token: %w", translate(err))
	}
	socket := socketmode.New(s.api)
	ctx, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() {
		defer stop()
		err = fmt.Errorf("appToken: %w", socket.RunContext(ctx))
	})
	for {
		select {
		case event := <-socket.Events:
			workers.Go(func() { s.handle(ctx, socket, event, inbox) })
		case <-ctx.Done():
			workers.Wait()
			return err
		}
	}
}

// handle leaves failed replies at that: the request's own message shows the outcome.
func (s service) handle(ctx context.Context, socket *socketmode.Client, event socketmode.Event, inbox chat.Inbox) {
	ctx, cancel := context.WithTimeout(ctx, chat.Patience)
	defer cancel()
	switch data := event.Data.(type) {
	case *socketmode.ConnectedEvent:
		inbox.Report(nil)
	case *slack.ConnectionErrorEvent:
		inbox.Report(data.ErrorObj)
	case slack.SlashCommand:
		reply, _ := inbox.Answer(ctx, data.UserID, html.UnescapeString(data.Text))
		_ = socket.AckCtx(ctx, event.Request.EnvelopeID, struct {
			Blocks []slack.Block `json:"blocks"`
		}{[]slack.Block{literal(reply)}})
	case slack.InteractionCallback:
		_ = socket.AckCtx(ctx, event.Request.EnvelopeID, nil)
		for _, action := range data.ActionCallback.BlockActions {
			if action.Value == "" {
				continue // the link
			}
			if reply, taken := inbox.Answer(ctx, data.User.ID, action.Value); !taken {
				_, _ = s.api.PostEphemeralContext(ctx, cmp.Or(data.Container.ChannelID, data.Channel.ID), data.User.ID,
					slack.MsgOptionText("Your answer was not taken", false), slack.MsgOptionBlocks(literal(reply)), slack.MsgOptionTS(data.Container.ThreadTs))
			}
		}
	}
}
