//go:build unix

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/deploy/chatfake"
	"github.com/reins/reins/deploy/harness"
)

// chatRoom is a world that asks in one chat service.
type chatRoom struct {
	*harness.World
	*chatfake.Server
}

var chatServices = map[string]func(*testing.T) *chatfake.Server{
	"slack": chatfake.Slack, "telegram": chatfake.Telegram, "discord": chatfake.Discord, "webhook": chatfake.Webhook,
}

func newChatRoom(w *harness.World, service string) chatRoom {
	room := chatRoom{w, chatServices[service](w.T)}
	room.Approver = func() string { return w.State().Approver.HTTP }
	room.setToken(room.Server.Token)
	w.Env = append(w.Env, "REINS_"+strings.ToUpper(service)+"_APP_TOKEN="+room.AppToken)
	return room
}

func inEachChat(t *testing.T, test func(chatRoom)) {
	t.Parallel()
	for service := range chatServices {
		t.Run(service, func(t *testing.T) {
			room := newChatRoom(newWorld(t), service)
			room.open("", room.target(0))
			room.Await("the bot to listen", room.Listening)
			test(room)
		})
	}
}

func (r chatRoom) setToken(token string) {
	path := filepath.Join(r.Home, r.Channel+".token")
	r.Must(os.WriteFile(path+".new", []byte(token+"\r\n"), 0o600))
	r.Must(os.Rename(path+".new", path))
}

func (r chatRoom) target(place int) string {
	target := fmt.Sprintf(`{channel: %q, to: %q, token: {file: "%[1]s.token"}, approvers: [{id: %[3]q, name: "ann"}, %q], `, r.Channel, r.Places[place], r.Users[chatfake.Ann], r.Users[chatfake.Bob])
	if r.Channel == "slack" {
		target += `appToken: {env: "REINS_SLACK_APP_TOKEN"}, `
	}
	if r.Channel != "webhook" {
		target += fmt.Sprintf("apiUrl: %q", r.Server.URL)
	}
	return target + "}"
}

func (r chatRoom) open(more string, targets ...string) {
	r.Config(fmt.Sprintf(`{tools: {exec: {mode: "ask", passEnv: ["*"]}}, approvals: {exec: {%s targets: [%s]}}}`, more, strings.Join(targets, ",")))
	r.Up()
}

// about returns the messages about a request that are still there.
func (r chatRoom) about(id string) []chatfake.Message {
	return slices.DeleteFunc(r.Messages(), func(m chatfake.Message) bool { return m.Deleted || !strings.Contains(m.Markup, id) })
}

// shows waits for a request's one message to hold a text.
func (r chatRoom) shows(id, text string) (message chatfake.Message) {
	r.T.Helper()
	r.Await(fmt.Sprintf("%q in the message about %s on %s", text, id, r.Channel), func() bool {
		all := r.about(id)
		if len(all) > 1 {
			r.T.Fatalf("it was posted twice: %+v", all)
		} else if len(all) == 1 {
			message = all[0]
		}
		return strings.Contains(message.Markup+message.Literal, text)
	})
	return message
}

// told does something, and waits for a reply that holds a text.
func (r chatRoom) told(text string, act func(user int, words string), user int, words string) {
	r.T.Helper()
	before := len(r.Replies())
	act(user, words)
	r.Await(fmt.Sprintf("the reply %q to %q", text, words), func() bool { return strings.Contains(strings.Join(r.Replies()[before:], "\n"), text) })
}

func (r chatRoom) offers(message chatfake.Message, labels ...string) {
	r.T.Helper()
	if got := slices.Sorted(maps.Keys(message.Buttons)); !slices.Equal(got, labels) {
		r.T.Errorf("want the buttons %q, got %q with %s%s", labels, got, message.Markup, message.Literal)
	}
}

func (r chatRoom) audited(words ...string) {
	r.T.Helper()
	r.Await(fmt.Sprintf("an audit entry with %q", words), func() bool {
		return slices.ContainsFunc(strings.Split(r.CLI("audit", "--json"), "\n"), func(line string) bool {
			return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
		})
	})
}

func (r chatRoom) problem(text string) {
	r.T.Helper()
	r.Await(fmt.Sprintf("the problem %q", text), func() bool {
		problems := strings.Join(r.State().Problems, "\n")
		return strings.Contains(problems, text) && (text != "" || problems == "")
	})
}

func TestChatFromExecToAudit(t *testing.T) {
	inEachChat(t, func(r chatRoom) {
		const hostile = "``` @everyone <!channel> <@U0ANN> *bold* 😀 https://example.com/ </pre> ```"
		asked := ask(r.World, "printenv REINS_SLACK_APP_TOKEN; echo done # \u202e\x1b[2J"+hostile)
		id := asked.ApprovalID
		message := r.shows(id, "waits for approval")
		for _, want := range []string{`echo done # \u202e`, "@everyone <!channel> <@U0ANN> *bold* 😀 https://example.com/ </pre>", r.Workspace, "main", "gateway"} {
			if !strings.Contains(message.Literal, want) {
				r.T.Errorf("%q is missing from:\n%s", want, message.Literal)
			}
		}
		r.Press(chatfake.Stranger, message.Buttons["Allow once"])
		r.told("not among the approvers", r.Say, chatfake.Stranger, id+" deny")
		r.told("use /approve ID", r.Say, chatfake.Ann, id+" yes")
		r.told("at least 5", r.Say, chatfake.Ann, id[:2]+" deny")
		wantPending(r.World, 1)
		r.Press(chatfake.Ann, message.Buttons["Allow once"])
		r.Finish(asked.SessionID).Exited(0, "done\n")
		decided := r.shows(id, "was allowed once")
		if r.offers(decided); !strings.Contains(decided.Literal, "by ann ("+r.Channel+")") {
			r.T.Errorf("it doesn't say who: %s", decided.Literal)
		}
		for _, m := range []chatfake.Message{message, decided} {
			if strings.ContainsAny(m.Markup, "@😀") || strings.ContainsAny(m.Literal, "\u202e\x1b") {
				r.T.Errorf("the agent's text got out: %+v", m)
			}
		}
		r.told("no longer pending", r.Press, chatfake.Bob, message.Buttons["Deny"])

		denied := ask(r.World, "touch marker")
		r.shows(denied.ApprovalID, "touch marker")
		r.told("was denied", r.Say, chatfake.Bob, strings.ToUpper(denied.ApprovalID[:6])+" deny use <b> & wait")
		r.Finish(denied.SessionID).Denied("use <b> & wait")
		r.shows(denied.ApprovalID, "reason: use <b> & wait")
		r.Absent("marker")

		always := ask(r.World, "basename /a/b")
		rule := pending(r.World)[0].Offers[0].Rules[0]
		message = r.shows(always.ApprovalID, rule)
		r.offers(message, "Allow always", "Allow once", "Deny")
		r.Press(chatfake.Ann, message.Buttons["Allow always"])
		r.Finish(always.SessionID).Exited(0, "b\n")
		r.Exec("basename /a/b").Exited(0, "b\n")

		r.audited(id, asked.RunID, "allow", `"ann"`, r.Channel, r.Users[chatfake.Ann])
		r.audited(id, "not among the approvers", r.Channel, r.Users[chatfake.Stranger])
	})
}

func TestChatAllowsOnlyWhatItShowsWhole(t *testing.T) {
	inEachChat(t, func(r chatRoom) {
		const secret = "hunter2-hunter2-hunter2"
		r.Write("long.sh", strings.Repeat("#\n", 2000)+"touch marker\n")
		var ids []string
		for command, more := range map[string]args{
			"touch marker # " + strings.Repeat("😀`", 4000): nil,
			"tee marker":                            {"input": strings.Repeat("x", 20000)},
			"sh long.sh":                            nil,
			"API_TOKEN=" + secret + " touch marker": nil,
			"touch marker " + secret:                {"env": args{"API_TOKEN": secret}},
			"touch marker $API_TOKEN":               {"env": args{"API_TOKEN": secret}},
		} {
			id := ask(r.World, command, more).ApprovalID
			ids = append(ids, id)
			r.offers(r.shows(id, "can only be denied"), "Deny")
			r.told("can only be denied", r.Press, chatfake.Ann, id+" allow-once")
			r.told("can only be denied", r.Say, chatfake.Ann, id+" allow-always")
		}
		wantPending(r.World, len(ids))
		for _, id := range ids {
			r.told("was denied", r.Say, chatfake.Ann, id+" deny")
			r.shows(id, "was denied")
		}
		r.Absent("marker")

		// A token that the command doesn't mention changes nothing that a person could judge.
		asked := ask(r.World, "basename /a/b", args{"env": args{"API_TOKEN": secret}})
		if message := r.shows(asked.ApprovalID, "API_TOKEN=[secret]"); message.Buttons["Allow once"] == "" {
			r.T.Errorf("it can't be allowed: %+v", message)
		}
		r.CLI("approve", asked.ApprovalID, "deny", "--reason", "not with "+secret)
		r.shows(asked.ApprovalID, "was denied")
		r.told("no longer pending", r.Say, chatfake.Ann, asked.ApprovalID+" deny")
		if all := fmt.Sprint(r.Messages(), r.Replies()); strings.Contains(all, "hunter2") {
			r.T.Errorf("the secret was sent: %s", all)
		}
	})
}

func TestChatOutlastsLimitsOutagesAndCrashes(t *testing.T) {
	inEachChat(t, func(r chatRoom) {
		restart := func() {
			r.Signal(r.State().Approver.Pid, os.Kill)
			r.Up()
		}
		r.Fail(chatfake.Faults{Limit: 3})
		first := ask(r.World, "basename /first")
		r.shows(first.ApprovalID, "waits")

		r.Fail(chatfake.Faults{Down: true})
		second, never := ask(r.World, "basename /second"), ask(r.World, "basename /never")
		r.problem("has messages waiting")
		r.Process("kill", never.SessionID).OK()
		r.CLI("approve", first.ApprovalID, "deny")
		restart()
		r.Fail(chatfake.Faults{})
		r.offers(r.shows(first.ApprovalID, "was denied"))
		r.shows(second.ApprovalID, "waits")
		r.problem("")

		r.Fail(chatfake.Faults{LoseReply: true})
		third := ask(r.World, "basename /third")
		r.shows(third.ApprovalID, "waits")
		restart()
		r.Fail(chatfake.Faults{})
		if r.Channel == "telegram" {
			r.Await("a second message, as a bot can't look for the first", func() bool { return len(r.about(third.ApprovalID)) == 2 })
		} else {
			fourth := ask(r.World, "basename /fourth")
			r.shows(fourth.ApprovalID, "waits")
			r.Process("kill", third.SessionID).OK()
			r.shows(third.ApprovalID, "was withdrawn")
		}

		// The listener comes back, and a message that was deleted is no error.
		r.Await("the bot to listen", r.Listening)
		r.HangUp()
		r.Await("the bot to listen again", r.Listening)
		button := r.shows(second.ApprovalID, "waits").Buttons["Allow once"]
		r.Delete(slices.IndexFunc(r.Messages(), func(m chatfake.Message) bool { return strings.Contains(m.Markup, second.ApprovalID) }))
		r.Press(chatfake.Bob, button)
		r.Finish(second.SessionID).Exited(0, "second\n")
		r.shows(ask(r.World, "basename /last").ApprovalID, "waits")
		r.problem("")
	})
}

func TestChatTokensReloadAndStayOutOfLogs(t *testing.T) {
	inEachChat(t, func(r chatRoom) {
		wrong := cmp.Or(map[string]string{"telegram": "110201543:"}[r.Channel], "whsec_") + strings.Repeat("WRONG000", 4)
		r.setToken("")
		r.problem(r.Channel + ".token is empty")
		r.setToken(wrong)
		asked := ask(r.World, "basename /a/b")
		r.problem("has messages waiting")
		r.setToken(r.Server.Token)
		r.shows(asked.ApprovalID, "waits")
		r.problem("")

		// The errors of a broken connection quote its URL.
		r.Fail(chatfake.Faults{LoseReply: true})
		ask(r.World, "basename /a/c")
		r.problem("has messages waiting")
		log, err := os.ReadFile(filepath.Join(r.Home, "logs", "reins-approver.log"))
		r.Must(err)
		said := string(log) + r.CLI("status", "--json")
		for _, secret := range []string{"WRONG000", r.Server.Token[len(r.Server.Token)-20:], r.AppToken, strings.TrimPrefix(r.Places[0], r.Server.URL+"/")} {
			if len(secret) >= 8 && strings.Contains(said, secret) || !strings.Contains(string(log), "can't deliver") {
				r.T.Errorf("looking for %s in:\n%s", secret, said)
			}
		}
	})
}

func TestChatTargetsAreIndependent(t *testing.T) {
	w := newWorld(t)
	dead, telegram := newChatRoom(w, "webhook"), newChatRoom(w, "telegram")
	dead.Fail(chatfake.Faults{Hang: true})
	telegram.Fail(chatfake.Faults{Refuse: "poison"})
	dead.open(`agentFilter: ["main"], sessionFilter: ["^main$"],`, dead.target(0), telegram.target(0), `{channel: "whatsapp", to: "+1555"}`)
	telegram.problem(`targets[2] is not used`)
	ask(w, "basename /poison")
	filtered := w.Send(w.Token("main"), args{"tool": "exec", "sessionKey": "other", "args": args{"command": "touch marker", "yieldMs": 0}}).Pending()
	asked := ask(w, "basename /a/b")
	telegram.shows(asked.ApprovalID, "waits")
	telegram.told("not one that", telegram.Say, chatfake.Ann, filtered.ApprovalID+" allow-once")
	if len(telegram.Messages()) != 1 {
		t.Errorf("%+v", telegram.Messages())
	}

	// A new target gets what is pending, over the same poll, and someone taken off the list no longer counts.
	withoutBob := strings.NewReplacer(telegram.Users[chatfake.Bob]+`"]`, `7"]`)
	dead.open(`sessionFilter: ["^main$"],`, withoutBob.Replace(telegram.target(0)), withoutBob.Replace(telegram.target(1)))
	telegram.told("not among", telegram.Say, chatfake.Bob, asked.ApprovalID+" allow-once")
	w.Await("the second target's message", func() bool { return len(telegram.about(asked.ApprovalID)) == 2 })
	telegram.told("was allowed", telegram.Say, chatfake.Ann, asked.ApprovalID+" allow-once")
	w.Await("both to be updated", func() bool {
		return !slices.ContainsFunc(telegram.about(asked.ApprovalID), func(m chatfake.Message) bool { return len(m.Buttons) > 0 })
	})
}

func TestChatCountsEachPersonOnce(t *testing.T) {
	w := newWorld(t)
	slack, discord := newChatRoom(w, "slack"), newChatRoom(w, "discord")
	w.Rules(`{version: 1, agents: {main: {asklist: [{pattern: "basename", approvers: 2}]}}}`)
	slack.open("", slack.target(0), discord.target(0))
	w.Await("the bots to listen", func() bool { return slack.Listening() && discord.Listening() })
	asked := ask(w, "basename /a/b")
	button := slack.shows(asked.ApprovalID, "0 of 2").Buttons["Allow once"]
	slack.Press(chatfake.Ann, button)
	discord.shows(asked.ApprovalID, "1 of 2, by ann")
	discord.told("already allowed", discord.Press, chatfake.Ann, button)
	discord.Press(chatfake.Bob, button)
	w.Finish(asked.SessionID).Exited(0, "b\n")
	slack.shows(asked.ApprovalID, "by ann (slack) and discord:"+discord.Users[chatfake.Bob])

	call := args{"tool": "exec", "senderId": slack.Users[chatfake.Ann], "args": args{"command": "touch marker", "yieldMs": 0}}
	own := w.Send(w.Token("main"), call, "x-openclaw-message-channel", "slack").Pending()
	discord.told("your own", discord.Say, chatfake.Ann, own.ApprovalID+" allow-once")
}

func TestChatRefusesForgedAndReplayedCallbacks(t *testing.T) {
	r := newChatRoom(newWorld(t), "webhook")
	r.open("", r.target(0))
	asked := ask(r.World, "basename /a/b")
	r.shows(asked.ApprovalID, "waits")
	answer := func() chatfake.Callback { return r.Callback(r.Users[chatfake.Ann], asked.ApprovalID+" allow-once") }
	forged, stale, reflected, huge := answer(), answer(), answer(), answer()
	forged.Secret, stale.At = "whsec_"+strings.Repeat("AAAA", 8), time.Now().Add(-time.Hour)
	reflected.Body, huge.Body = []byte(strings.Replace(string(reflected.Body), ".decide", ".resolved", 1)), make([]byte, 20<<10)
	want := func(code int, callback chatfake.Callback) {
		t.Helper()
		if got := r.Server.Call(callback); got != code {
			t.Errorf("want %d, got %d: %q", code, got, r.Replies())
		}
	}
	want(http.StatusUnauthorized, forged)
	want(http.StatusUnauthorized, stale)
	want(http.StatusBadRequest, reflected)
	want(http.StatusBadRequest, huge)
	wantPending(r.World, 1)
	r.audited("webhook", "no matching signature")
	good := answer()
	want(http.StatusOK, good)
	r.Finish(asked.SessionID).Exited(0, "b\n")

	r.Signal(r.State().Approver.Pid, os.Kill)
	r.Up()
	want(http.StatusConflict, good)
	r.audited("webhook", "replay", r.Users[chatfake.Ann])
}

func TestChatWaitsForTheReviewer(t *testing.T) {
	r := newChatRoom(newWorld(t), "webhook")
	reviewing, giveUp := context.WithCancel(t.Context())
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-reviewing.Done()
		w.WriteHeader(http.StatusBadRequest)
	}))
	defer model.Close()
	defer giveUp()
	r.Config(fmt.Sprintf(`{tools: {exec: {mode: "auto", reviewer: {endpoint: %q, model: "small", timeoutMs: 120000}}}, approvals: {exec: {targets: [%s]}}}`, model.URL, r.target(0)))
	reviewed := ask(r.World, "basename /a/b")
	r.shows(ask(r.World, "true", args{"ask": "always"}).ApprovalID, "waits")
	if early := r.about(reviewed.ApprovalID); len(early) > 0 {
		t.Errorf("people were asked before the reviewer had answered: %+v", early)
	}
	giveUp()
	r.shows(reviewed.ApprovalID, "reviewer")
}

func TestChatTakesUpAFirstTarget(t *testing.T) {
	w := askingWorld(t)
	room := newChatRoom(w, "webhook")
	waiting := ask(w, "basename /a/b")
	w.Config(`{approvals: {exec: {targets: [` + room.target(0) + `]}}}`)
	room.shows(waiting.ApprovalID, "waits")
}

func TestChatGoesOnWhenSlackClosesAMessageToEdits(t *testing.T) {
	room := newChatRoom(newWorld(t), "slack")
	room.Rules(`{version: 1, agents: {main: {asklist: [{pattern: "basename", approvers: 2}]}}}`)
	room.open("", room.target(0))
	id := ask(room.World, "basename /a/b").ApprovalID
	room.shows(id, "0 of 2")
	room.Fail(chatfake.Faults{NoEdits: true})
	room.CLI("approve", id, "allow-once")
	room.Await("a new message", func() bool { return strings.Contains(fmt.Sprint(room.about(id)), "1 of 2") })
	room.problem("")
}
