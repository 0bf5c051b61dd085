package discord

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/reins/reins/approver/chat"
)

// register declares /approve. As a slash command it needs no intent, so the bot reads nobody's messages.
func (s service) register(ctx context.Context) error {
	body, err := s.rest.Request(http.MethodGet, discordgo.EndpointOAuth2Application("@me"), nil, discordgo.WithContext(ctx))
	if err != nil {
		return fmt.Errorf("token: %w", translate(err))
	}
	var app discordgo.Application
	if err := discordgo.Unmarshal(body, &app); err != nil {
		return err
	}
	var decisions []*discordgo.ApplicationCommandOptionChoice
	for _, word := range []string{"allow-once", "allow-always", "deny"} {
		decisions = append(decisions, &discordgo.ApplicationCommandOptionChoice{Name: word, Value: word})
	}
	const text = discordgo.ApplicationCommandOptionString
	_, err = s.rest.ApplicationCommandCreate(app.ID, "", &discordgo.ApplicationCommand{
		Name: "approve", Description: "Decide a request", Options: []*discordgo.ApplicationCommandOption{
			{Type: text, Name: "id", Description: "The request's id", Required: true},
			{Type: text, Name: "decision", Description: "Your answer", Required: true, Choices: decisions},
			{Type: text, Name: "reason", Description: "What the agent is told"},
		},
	}, discordgo.WithContext(ctx))
	return translate(err)
}

func (s service) Listen(ctx context.Context, inbox chat.Inbox) error {
	if err := s.register(ctx); err != nil {
		return err
	}
	session, err := newSession(s.account)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	session.Identify.Intents, session.Identify.Compress = discordgo.IntentsNone, false
	// The library takes no context, but ends the session once its connection is closed.
	dialer := *session.Dialer
	dialer.NetDialContext = func(dialing context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(dialing, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
	session.Dialer = &dialer
	late := time.AfterFunc(chat.Patience, func() { stop(errors.New("the gateway did not become ready")) })
	defer late.Stop()
	session.AddHandler(func(*discordgo.Session, *discordgo.Ready) {
		late.Stop()
		inbox.Report(nil)
	})
	session.AddHandler(func(*discordgo.Session, *discordgo.Disconnect) { stop(errors.New("the gateway closed the connection")) })
	session.AddHandler(func(_ *discordgo.Session, event *discordgo.InteractionCreate) {
		s.handle(ctx, event.Interaction, inbox)
	})
	go func() {
		if err := session.Open(); err != nil {
			stop(translate(err))
		}
	}()
	<-ctx.Done()
	return context.Cause(ctx)
}

// handle leaves a failed reply at that: the request's own message shows the outcome.
func (s service) handle(ctx context.Context, interaction *discordgo.Interaction, inbox chat.Inbox) {
	user := interaction.User
	if interaction.Member != nil {
		user = interaction.Member.User
	}
	var words string
	switch data := interaction.Data.(type) {
	case discordgo.MessageComponentInteractionData:
		words = data.CustomID
	case discordgo.ApplicationCommandInteractionData:
		if data.Name != "approve" {
			return
		}
		given := map[string]string{}
		for _, option := range data.Options {
			given[option.Name], _ = option.Value.(string)
		}
		words = given["id"] + " " + given["decision"] + " " + given["reason"]
	}
	if user == nil || words == "" {
		return
	}
	reply, _ := inbox.Answer(ctx, user.ID, words)
	_ = s.rest.InteractionRespond(interaction, &discordgo.InteractionResponse{
		Type: discordgo.InteractionResponseChannelMessageWithSource,
		Data: &discordgo.InteractionResponseData{
			Content: fenced(reply), AllowedMentions: noMentions(), Flags: discordgo.MessageFlagsEphemeral | discordgo.MessageFlagsSuppressEmbeds,
		},
	}, discordgo.WithContext(ctx))
}
