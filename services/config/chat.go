package config

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/reins/reins/services/strictjson"
)

// The chat services, as a target's channel names them.
const (
	Slack    = "slack"
	Telegram = "telegram"
	Discord  = "discord"
	Webhook  = "webhook"
)

// Chat is approvals.exec: where requests are posted, and who may answer there.
type Chat struct {
	Targets []ChatTarget
	// Unused names each setting that means something only to OpenClaw, and says why.
	Unused []string

	agents   []string
	sessions []*regexp.Regexp
}

// ChatTarget is a place that gets requests.
type ChatTarget struct {
	// Key is where the file has it.
	Key string
	Bot ChatBot
	// To is an id of the service's, or a webhook's URL, which may hold a secret.
	To, Thread string
	Approvers  []ChatApprover
}

// ChatBot is an account with a service. Targets may share one.
type ChatBot struct {
	Channel string
	// APIURL has no final slash. It is "" for the service's own.
	APIURL string
	// Token is a bot's token or a webhook's signing secret. Only Slack has an AppToken.
	Token, AppToken Secret
}

// ChatApprover is someone whose answers count.
type ChatApprover struct {
	// ID is the service's id for the account, which its owner can't change.
	ID     string   `json:"id" strict:"bare"`
	Name   string   `json:"name"`
	Groups []string `json:"groups"`
}

// Covers reports whether the filters let a conversation's requests through.
func (c Chat) Covers(agent, session string) bool {
	return (len(c.agents) == 0 || slices.ContainsFunc(c.agents, func(id string) bool { return strings.EqualFold(id, agent) })) &&
		(len(c.sessions) == 0 || slices.ContainsFunc(c.sessions, func(filter *regexp.Regexp) bool { return filter.MatchString(session) }))
}

type chatSection struct {
	including
	Exec struct {
		including
		Enabled       *bool               `json:"enabled"`
		Mode          forwardingMode      `json:"mode"`
		Outcome       any                 `json:"outcome"`
		AgentFilter   []string            `json:"agentFilter"`
		SessionFilter []string            `json:"sessionFilter"`
		Targets       []chatTargetSection `json:"targets"`
	} `json:"exec"`
}

func (chatSection) ForeignKeys() []string { return []string{"plugin"} }

type forwardingMode string

func (forwardingMode) Values() []string { return []string{"session", "targets", "both"} }

type chatTargetSection struct {
	Channel   string         `json:"channel"`
	To        string         `json:"to"`
	ThreadID  any            `json:"threadId"` // a string or a number
	AccountID string         `json:"accountId"`
	APIURL    string         `json:"apiUrl"`
	Token     *secretSection `json:"token"`
	AppToken  *secretSection `json:"appToken"`
	Approvers []ChatApprover `json:"approvers"`
}

// chatIDs are the forms of each service's ids. A handle, which its owner can change or give up, has none of them.
var chatIDs = map[string]struct{ place, thread, user, example string }{
	Slack:    {`[CGDUW][A-Z0-9]+`, `\d+\.\d+`, `[UW][A-Z0-9]+`, "U024BE7LH"},
	Telegram: {`-?\d+`, `\d{1,9}`, `\d+`, "123456789"},
	Discord:  {`\d+`, `\d+`, `\d+`, "80351110224678912"},
	Webhook:  {`.+`, ``, `\S+`, "ann"},
}

func (r *resolver) chat(s *chatSection) Chat {
	exec := &s.Exec
	if exec.Enabled != nil && !*exec.Enabled {
		return Chat{}
	}
	c := Chat{agents: exec.AgentFilter}
	unused := func(key, why string) { c.Unused = append(c.Unused, key+" is not used: "+why) }
	if s.Include != nil || exec.Include != nil {
		unused("the $include under approvals", "write its settings out")
	}
	if exec.Outcome != nil {
		unused("approvals.exec.outcome", "a request's message is always updated")
	}
	const noOrigin = "Reins has no part in the chat that a request comes from"
	switch exec.Mode {
	case "session":
		unused("approvals.exec", noOrigin+`, so set its mode to "targets"`)
		return c
	case "both":
		unused(`the session's half of approvals.exec.mode "both"`, noOrigin)
	}
	for _, filter := range exec.SessionFilter {
		// As in OpenClaw, it is a substring or a regular expression.
		pattern := regexp.QuoteMeta(filter)
		if _, err := regexp.Compile(filter); err == nil {
			pattern += "|(?:" + filter + ")"
		} else {
			unused("the regular expression "+strictjson.Quote(filter)+" in approvals.exec.sessionFilter", "it is not in RE2's syntax, and matches only as a substring")
		}
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			r.fail("approvals.exec.sessionFilter", "has a bad pattern: %v", err)
		}
		c.sessions = append(c.sessions, compiled)
	}
	for i, given := range exec.Targets {
		key := fmt.Sprintf("approvals.exec.targets[%d]", i)
		if given.Token == nil && given.AppToken == nil && given.Approvers == nil {
			unused(key, WhyNoChatTarget(given.Channel))
			continue
		}
		if given.AccountID != "" {
			unused(key+".accountId", "the token says which bot posts")
		}
		target := r.chatTarget(key, &given)
		if slices.ContainsFunc(c.Targets, func(other ChatTarget) bool { return other.Place() == target.Place() }) {
			r.fail(key, "names the same place as an earlier target: list all its approvers there")
		}
		c.Targets = append(c.Targets, target)
	}
	return c
}

// Place tells one target from another, whatever its tokens and its position in the list.
func (t ChatTarget) Place() string {
	return strings.Join([]string{t.Bot.Channel, t.Bot.APIURL, t.To, t.Thread}, " ")
}

// WhyNoChatTarget says why a target in OpenClaw's form is not enough.
func WhyNoChatTarget(channel string) string {
	if _, known := chatIDs[strings.ToLower(channel)]; known {
		return "it needs a token of a bot of its own, and approvers (see docs/chat.md)"
	}
	return "Reins posts to slack, telegram, discord and webhook, not to " + strictjson.Quote(channel)
}

func (r *resolver) chatTarget(key string, s *chatTargetSection) ChatTarget {
	channel := strings.ToLower(s.Channel)
	forms, known := chatIDs[channel]
	if !known {
		r.fail(key+".channel", "must be slack, telegram, discord or webhook, found %s", strictjson.Quote(s.Channel))
	}
	is := func(form, id string) bool { return regexp.MustCompile("^" + form + "$").MatchString(id) }
	t := ChatTarget{Key: key, To: strings.TrimPrefix(s.To, "channel:"), Approvers: s.Approvers}
	t.Bot = ChatBot{Channel: channel, APIURL: strings.TrimRight(s.APIURL, "/"), Token: r.secret(key+".token", s.Token), AppToken: r.secret(key+".appToken", s.AppToken)}
	if s.ThreadID != nil {
		t.Thread = fmt.Sprint(s.ThreadID)
	}
	switch {
	case s.Token == nil:
		r.fail(key, `needs a token, as {file: "PATH"} or {env: "NAME"}`)
	case (s.AppToken != nil) != (channel == Slack):
		r.fail(key+".appToken", "is needed for slack, and for no other channel")
	case !is(forms.place, t.To):
		r.fail(key+".to", "must be the id of a channel or chat, not its name, or a webhook's URL")
	case t.Thread != "" && !is(forms.thread, t.Thread):
		r.fail(key+".threadId", "is not the id of a thread on %s", channel)
	case len(s.Approvers) == 0:
		r.fail(key+".approvers", "must list at least one person")
	case channel == Webhook && s.APIURL != "":
		r.fail(key+".apiUrl", `is not for a webhook: its URL goes in "to"`)
	case channel == Webhook:
		r.privateURL(key+".to", t.To)
	case s.APIURL != "":
		r.privateURL(key+".apiUrl", s.APIURL)
	}
	for i, person := range s.Approvers {
		if !is(forms.user, person.ID) {
			r.fail(key+".approvers", "must hold user ids such as %q, not names, found %s", forms.example, strictjson.Quote(person.ID))
		} else if slices.ContainsFunc(s.Approvers[:i], func(other ChatApprover) bool { return other.ID == person.ID }) {
			r.fail(key+".approvers", "lists %s twice", strictjson.Quote(person.ID))
		}
	}
	return t
}

// privateURL refuses a URL to which secrets would travel in the clear. It may hold one itself, so errors leave it out.
func (r *resolver) privateURL(key, given string) {
	parsed, err := url.Parse(given)
	if err != nil || parsed.Hostname() == "" || strings.Contains(given, "${") ||
		parsed.Scheme != "https" && (parsed.Scheme != "http" || !onLoopback(parsed)) {
		r.fail(key, "must be an https URL, or an http one on loopback, written out in full")
	}
}
