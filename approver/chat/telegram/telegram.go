// Package telegram connects package chat to Telegram's Bot API, by long polling.
package telegram

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/reins/reins/approver/chat"
	"github.com/reins/reins/services/runview"
)

// Telegram's limits for a message, and for the answer to a button.
const (
	maxText  = 4096
	maxAlert = 200
)

type service struct {
	api     *bot.Bot
	options []bot.Option
}

// New returns a bot, without reaching Telegram.
func New(account chat.Account) (chat.Service, error) {
	// The token becomes part of each URL.
	if id, secret, _ := strings.Cut(account.Token, ":"); id == "" || secret == "" || strings.ContainsAny(account.Token, `/?#%"\`) {
		return nil, errors.New("the token is not in BotFather's form, a number, a colon and letters")
	}
	options := []bot.Option{bot.WithSkipGetMe()}
	if account.APIURL != "" {
		options = append(options, bot.WithServerURL(account.APIURL))
	}
	api, err := bot.New(account.Token, options...)
	return service{api, options}, err
}

// text is a message with its formatting apart, so that nothing in it is parsed as markup.
type text struct {
	body     string
	entities []models.MessageEntity
}

func (t *text) add(part string, format models.MessageEntityType) {
	if part == "" {
		return
	} else if t.body != "" {
		t.body += "\n"
	}
	if format != "" {
		t.entities = append(t.entities, models.MessageEntity{Type: format, Offset: chat.Length(t.body), Length: chat.Length(part)})
	}
	t.body += part
}

func textOf(message chat.Message) (t text) {
	t.add(message.Title, models.MessageEntityTypeBold)
	for _, block := range message.Blocks {
		t.add(block, models.MessageEntityTypePre)
	}
	t.add(message.Note, "")
	t.add(message.Link, "") // a button would refuse a private host's URL
	return t
}

func keyboard(message chat.Message) models.ReplyMarkup {
	var row []models.InlineKeyboardButton
	for _, choice := range message.Choices {
		row = append(row, models.InlineKeyboardButton{Text: choice.Label, CallbackData: choice.Words})
	}
	if row == nil {
		return nil
	}
	return models.InlineKeyboardMarkup{InlineKeyboard: [][]models.InlineKeyboardButton{row}}
}

func noPreview() *models.LinkPreviewOptions { return &models.LinkPreviewOptions{IsDisabled: new(true)} }

func (service) Fits(message chat.Message) bool { return chat.Length(textOf(message).body) <= maxText }

func (s service) Post(ctx context.Context, place chat.Place, message chat.Message) (string, error) {
	t := textOf(message)
	thread, _ := strconv.Atoi(place.Thread)
	sent, err := s.api.SendMessage(ctx, &bot.SendMessageParams{
		ChatID: place.To, MessageThreadID: thread, Text: t.body, Entities: t.entities, LinkPreviewOptions: noPreview(), ReplyMarkup: keyboard(message),
	})
	if err != nil {
		return "", translate(err)
	}
	return strconv.Itoa(sent.ID), nil
}

func (s service) Update(ctx context.Context, place chat.Place, ref string, message chat.Message) error {
	t := textOf(message)
	id, _ := strconv.Atoi(ref)
	_, err := s.api.EditMessageText(ctx, &bot.EditMessageTextParams{
		ChatID: place.To, MessageID: id, Text: t.body, Entities: t.entities, LinkPreviewOptions: noPreview(), ReplyMarkup: keyboard(message),
	})
	return translate(err)
}

// Find can't tell, since a bot has no way to read a chat's history.
func (service) Find(context.Context, chat.Place, chat.Message) (string, error) { return "", nil }

func translate(err error) error {
	limited, isLimited := errors.AsType[*bot.TooManyRequestsError](err)
	switch refused := errors.Is(err, bot.ErrorBadRequest); {
	case isLimited:
		return chat.RetryAfter(time.Duration(limited.RetryAfter) * time.Second)
	case refused && strings.Contains(err.Error(), "message is not modified"):
		return nil
	case refused && (strings.Contains(err.Error(), "message to edit not found") || strings.Contains(err.Error(), "message can't be edited")):
		return chat.ErrGone
	}
	return err
}

// Listen ends at the first failed poll, so that its caller paces and reports the next.
func (s service) Listen(ctx context.Context, inbox chat.Inbox) error {
	me, err := s.api.GetMe(ctx)
	if err != nil {
		return fmt.Errorf("token: %w", translate(err))
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	poller, err := bot.New(s.api.Token(), append(slices.Clone(s.options),
		bot.WithAllowedUpdates(bot.AllowedUpdates{models.AllowedUpdateMessage, models.AllowedUpdateCallbackQuery}),
		bot.WithErrorsHandler(func(err error) {
			// An update that can't be decoded is skipped. Its error would quote it.
			if !strings.HasPrefix(err.Error(), "error decode update") {
				stop(err)
			}
		}),
		// An update is confirmed once its handler has begun, so it must not end with the poll.
		bot.WithDefaultHandler(func(ctx context.Context, _ *bot.Bot, update *models.Update) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
			defer cancel()
			s.handle(ctx, update, me.Username, inbox)
		}), bot.WithNotAsyncHandlers(),
	)...)
	if err != nil {
		return err
	}
	// A poll that works says nothing for a minute, while one that clashes with another poller fails at once.
	working := time.AfterFunc(2*time.Second, func() { inbox.Report(nil) })
	defer working.Stop()
	poller.Start(ctx)
	return translate(context.Cause(ctx))
}

// handle leaves failed replies at that: the request's own message shows the outcome.
func (s service) handle(ctx context.Context, update *models.Update, botName string, inbox chat.Inbox) {
	if press := update.CallbackQuery; press != nil {
		reply, taken := inbox.Answer(ctx, strconv.FormatInt(press.From.ID, 10), press.Data)
		for chars := maxAlert; chat.Length(reply) > maxAlert; chars -= 10 {
			reply = runview.OneLine(reply, chars)
		}
		_, _ = s.api.AnswerCallbackQuery(ctx, &bot.AnswerCallbackQueryParams{CallbackQueryID: press.ID, Text: reply, ShowAlert: !taken})
		return
	}
	// What someone forwards, or has another bot write, are not their own words.
	message := update.Message
	if message == nil || message.From == nil || message.ForwardOrigin != nil || message.ViaBot != nil {
		return
	}
	words := strings.Fields(message.Text)
	if len(words) == 0 || !strings.EqualFold(words[0], "/approve") && !strings.EqualFold(words[0], "/approve@"+botName) {
		return
	}
	reply, _ := inbox.Answer(ctx, strconv.FormatInt(message.From.ID, 10), strings.Join(words[1:], " "))
	var t text
	t.add(reply, models.MessageEntityTypeCode)
	_, _ = s.api.SendMessage(ctx, &bot.SendMessageParams{
		ChatID: message.Chat.ID, Text: t.body, Entities: t.entities, LinkPreviewOptions: noPreview(),
		ReplyParameters: &models.ReplyParameters{MessageID: message.ID, AllowSendingWithoutReply: true},
	})
}
