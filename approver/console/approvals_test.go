package console

import (
	"strings"
	"testing"

	"github.com/reins/reins/approver/signin"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

func TestWhatSomeoneAskedForInAChatIsTheirOwn(t *testing.T) {
	target := config.ChatTarget{Approvers: []config.ChatApprover{{ID: "U1", Name: "Ann@example.com"}}}
	target.Bot.Channel = "slack"
	settings := func() *config.Config { return &config.Config{Chat: config.Chat{Targets: []config.ChatTarget{target}}} }
	asked := &pb.Approval{Subject: &pb.Subject{}, Requester: &pb.Requester{Channel: "slack", Sender: "U1"}}
	for name, own := range map[string]bool{"ann@example.com": true, "ben@example.com": false} {
		c := call{Settings: settings, Person: &signin.Person{Name: name, Level: signin.Admin}}
		if why := c.requestOf(asked).CannotAllow; strings.Contains(why, "your own") != own {
			t.Errorf("%s: %q", name, why)
		}
	}
}
