// Package approvalsfile edits a host's exec-approvals.json, leaving the rest of its text as the
// person wrote it. Any number of goroutines and processes may edit at once. It must not know how
// rules are matched.
package approvalsfile

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/strictjson"
)

// List names one of an agent's lists of rules.
type List string

// The lists.
const (
	Allowlist List = "allowlist"
	Asklist   List = "asklist"
	Denylist  List = "denylist"
)

// Add puts rules in an agent's list, each with a new short id, and prunes the file's expired rules.
// A rule that the list already has is not repeated, and keeps the later expiry. The result holds
// the rules that were added or prolonged, as stored.
func Add(home, agent string, list List, rules ...config.Rule) (added []config.Rule, err error) {
	for _, rule := range rules {
		if err := checkStorable(list, rule); err != nil {
			return nil, err
		}
	}
	err = edit(home, create, func(d document) {
		now := time.Now()
		var present []entry
		for e := range d.entries() {
			if e.Expired(now) {
				e.node.Remove()
			} else if e.list == list && strings.EqualFold(e.agent, agent) && e.active() {
				present = append(present, e)
			}
		}
		added = nil
		var fresh []any
		for _, rule := range distinct(rules, now) {
			same := slices.DeleteFunc(slices.Clone(present), func(e entry) bool { return !equal(e.Rule, rule) })
			switch {
			case len(same) == 0:
				rule.ID = newID()
				added, fresh = append(added, rule), append(fresh, rule)
			case !slices.ContainsFunc(same, func(e entry) bool { return !outlasts(rule, e.Rule) }):
				added = append(added, same[0].prolong(rule.ExpiresAt))
			}
		}
		d.appendTo(agent, string(list), fresh)
	})
	if err != nil {
		return nil, err
	}
	return added, nil
}

// AddPreset gives an agent a preset, unless it has it.
func AddPreset(home, agent, name string) error {
	name, err := config.ParsePreset(name)
	if err != nil {
		return err
	}
	return edit(home, create, func(d document) {
		for p := range d.presets() {
			if strings.EqualFold(p.agent, agent) && strings.EqualFold(p.name, name) {
				return
			}
		}
		d.appendTo(agent, presetsKey, []any{name})
	})
}

// checkStorable refuses a rule that would not mean the same when it is read back.
func checkStorable(list List, rule config.Rule) error {
	for _, text := range append([]string{rule.Pattern, rule.ArgPattern, rule.Cwd}, rule.Args...) {
		if !utf8.ValidString(text) {
			return fmt.Errorf("a rule cannot hold %s, which is not valid UTF-8", strictjson.Quote(text))
		}
	}
	rule.ID = ""
	if why := rule.Inactive(); why != "" && list == Allowlist {
		return fmt.Errorf("the rule for %s would admit nothing: %s", strictjson.Quote(rule.Pattern), why)
	}
	return nil
}

// distinct returns the unexpired rules, and of equal ones that which lasts longest.
func distinct(rules []config.Rule, now time.Time) (out []config.Rule) {
	for _, rule := range rules {
		switch i := slices.IndexFunc(out, func(other config.Rule) bool { return equal(other, rule) }); {
		case rule.Expired(now):
		case i < 0:
			out = append(out, rule)
		case outlasts(rule, out[i]):
			out[i] = rule
		}
	}
	return out
}

// equal reports whether two rules do the same to the same commands. Nil Args are any, and empty Args are none.
func equal(a, b config.Rule) bool {
	return a.Pattern == b.Pattern && a.ArgPattern == b.ArgPattern && a.Cwd == b.Cwd && max(1, a.Approvers) == max(1, b.Approvers) &&
		(a.Args == nil) == (b.Args == nil) && slices.Equal(a.Args, b.Args)
}

func outlasts(a, b config.Rule) bool {
	return b.ExpiresAt != 0 && (a.ExpiresAt == 0 || a.ExpiresAt > b.ExpiresAt)
}

func newID() string {
	var id [4]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}
