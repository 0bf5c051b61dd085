package chat_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/approver/chat"
	"github.com/reins/reins/approver/chat/discord"
	"github.com/reins/reins/approver/chat/slack"
	"github.com/reins/reins/approver/chat/telegram"
	pb "github.com/reins/reins/proto/reins/v1"
)

const link = "https://reins.example.com/#/inbox/abcd2345"

func request(subject *pb.Subject) *pb.Approval {
	subject.Tool, subject.AgentId, subject.Host = "exec", "main", "gateway"
	return &pb.Approval{ExpiresAt: timestamppb.Now(), Id: "abcd2345", Subject: subject}
}

func TestWhatCanBeAllowed(t *testing.T) {
	const token, once, deny = "hunter2-hunter2-hunter2", "allow-once deny", "deny"
	type env = map[string]string
	for name, c := range map[string]struct {
		subject        *pb.Subject
		choices, shows string
	}{
		"plain":                 {&pb.Subject{Env: env{"A": "b"}, Input: []byte("in")}, once, "A=b"},
		"only the exact rule":   {&pb.Subject{Offers: []*pb.Offer{{Scope: pb.Scope_SCOPE_EXACT, Rules: []string{"r"}}, {Scope: pb.Scope_SCOPE_PROGRAM, Rules: []string{"hunter2"}}}}, "allow-once allow-always deny", "exact: r"},
		"the device's":          {&pb.Subject{DeviceOnly: true}, deny, "only its owner"},
		"a whole script":        {&pb.Subject{Bindings: []*pb.Binding{{Kind: "script", Path: "/a", Preview: "make\n"}}}, once, "| make"},
		"a script's start":      {&pb.Subject{Bindings: []*pb.Binding{{Kind: "script", Preview: "make", Partial: true}}}, deny, "shown whole"},
		"a secret in a script":  {&pb.Subject{Bindings: []*pb.Binding{{Kind: "script", Preview: "PASSWORD=" + token}}}, deny, "a secret"},
		"a secret in the input": {&pb.Subject{Env: env{"GH_TOKEN": token}, Input: []byte(token)}, deny, "a secret"},
		"a secret in a copy":    {&pb.Subject{Env: env{"GH_TOKEN": token, "COPY": "x" + token}}, deny, "a secret"},
		"an unmentioned token":  {&pb.Subject{Env: env{"GH_TOKEN": token}}, once, "GH_TOKEN=[secret]"},
		"a token in a script":   {&pb.Subject{Env: env{"GH_TOKEN": token}, Bindings: []*pb.Binding{{Kind: "script", Preview: "rm $GH_TOKEN"}}}, deny, "secret variable"},
		"code as a secret":      {&pb.Subject{Env: env{"GIT_SSH_COMMAND": "hunter2 # password=x"}}, deny, "secret variable"},
		"a path as a secret":    {&pb.Subject{Env: env{"TOKEN_HELPER": "/tmp/" + token}}, deny, "secret variable"},
	} {
		c.subject.Command = []byte("gh pr list")
		message, _ := chat.Asking(request(c.subject), link, func(chat.Message) bool { return true })
		var choices []string
		for _, choice := range message.Choices {
			choices = append(choices, strings.TrimPrefix(choice.Words, "abcd2345 "))
		}
		text := fmt.Sprint(message.Blocks, message.Note)
		if strings.Join(choices, " ") != c.choices || !strings.Contains(text, c.shows) || strings.Contains(text, "hunter2") || message.Link != link {
			t.Errorf("%s: got %q with %s", name, choices, text)
		}
	}
}

// A message that a service refuses for its size would never arrive.
func TestEveryMessageFits(t *testing.T) {
	for _, open := range []func(chat.Account) (chat.Service, error){slack.New, telegram.New, discord.New} {
		service, err := open(chat.Account{Token: "1:a"})
		if err != nil {
			t.Fatal(err)
		}
		for _, char := range []string{"a", "`", "😀", "\u202e", "\xff", "\n"} {
			for size := 1; size < 5000; size += 1 + size/2 {
				text := strings.Repeat(char, size)
				approval := request(&pb.Subject{Command: []byte(text)})
				pending, _ := chat.Asking(approval, link, service.Fits)
				ended := chat.Ended(chat.Summarize(approval), &pb.Resolution{Decision: pb.Decision_DECISION_DENY, Reason: text, DecidedBy: strings.Repeat("n", 300)})
				if !service.Fits(pending) || !service.Fits(ended) {
					t.Fatalf("%T can't show %d of %q", service, size, char)
				}
			}
		}
	}
}

func TestAnExpiredRequestHasNoButtons(t *testing.T) {
	message := chat.Ended(chat.Summarize(request(&pb.Subject{Command: []byte("make")})), &pb.Resolution{Decision: pb.Decision_DECISION_EXPIRED})
	if message.Title != "Request abcd2345 expired" || len(message.Choices) > 0 || message.Blocks[0] != "make\n\nagent main, on gateway" {
		t.Errorf("%+v", message)
	}
}

// Whatever a request holds, its message fits, hides nothing in invisible characters, and can be allowed only if it shows the command.
func FuzzMessage(f *testing.F) {
	f.Add("rm -r a\u202e\n```", "PW=\xff", "\x1b[2J")
	service, _ := discord.New(chat.Account{Token: "a"})
	f.Fuzz(func(t *testing.T, command, input, variable string) {
		message, withheld := chat.Asking(request(&pb.Subject{Command: []byte(command), Input: []byte(input), Env: map[string]string{"A": variable}}), link, service.Fits)
		text := strings.Join(message.Blocks, "\n")
		if !service.Fits(message) || !utf8.ValidString(text) || strings.ContainsFunc(text, func(c rune) bool { return c != '\n' && c != '\t' && unicode.In(c, unicode.Cc, unicode.Bidi_Control) }) {
			t.Fatalf("got %q", text)
		}
		for _, word := range regexp.MustCompile(`\w+`).FindAllString(command, -1) {
			if withheld == "" && !strings.Contains(text, word) {
				t.Fatalf("%q is not in %q", word, text)
			}
		}
	})
}
