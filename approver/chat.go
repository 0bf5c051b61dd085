package approver

import (
	"net/http"

	"github.com/reins/reins/approver/chat"
	"github.com/reins/reins/approver/chat/discord"
	"github.com/reins/reins/approver/chat/slack"
	"github.com/reins/reins/approver/chat/telegram"
	"github.com/reins/reins/approver/chat/webhook"
	"github.com/reins/reins/approver/queue"
	"github.com/reins/reins/approver/signin"
	"github.com/reins/reins/approver/trail"
	"github.com/reins/reins/services/config"
)

func newChat(requests *queue.Queue, entrance *signin.Service, audit *trail.Trail) *chat.Hub {
	return chat.New(chat.Config{
		DB: requests.DB, Queue: requests, Settings: requests.Settings, Log: requests.Log, Refused: audit.Refused,
		Link: func(id string) string { return entrance.URL() + "/#/inbox/" + id },
		Adapters: map[string]func(chat.Account) (chat.Service, error){
			config.Slack: slack.New, config.Telegram: telegram.New, config.Discord: discord.New, config.Webhook: webhook.New,
		},
	})
}

// withCallbacks serves the webhook's callbacks beside the console. They carry a signature in place of a session.
func withCallbacks(console http.Handler, chats *chat.Hub) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("/", console)
	routes.Handle("POST "+chat.CallbackPath, chats)
	return routes
}
