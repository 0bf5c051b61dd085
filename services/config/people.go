package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/services/strictjson"
)

// Person is an entry of approver.people. It gives nobody the right to decide.
type Person struct {
	// Names are all one person's: logins, sign-in addresses and chat accounts such as "slack:U123".
	Names  []string `json:"names"`
	Groups []string `json:"groups"`
}

func (r *resolver) people(given []Person) []Person {
	seen := map[string]bool{}
	for i, person := range given {
		key := fmt.Sprintf("approver.people[%d].names", i)
		if len(person.Names) == 0 {
			r.fail(key, "must list at least one name")
		}
		for _, name := range person.Names {
			if r.literal(key, name); name == "" || name != strings.TrimSpace(name) {
				r.fail(key, "has %s, which is no name", strictjson.Quote(name))
			} else if seen[strings.ToLower(name)] {
				r.fail(key, "repeats %s: give each person one entry", strictjson.Quote(name))
			}
			seen[strings.ToLower(name)] = true
		}
	}
	return given
}

// PersonCalled returns all that approver.people and the chat targets know of someone with these names, which it includes.
func (c *Config) PersonCalled(names ...string) Person {
	found := Person{Names: slices.Clone(names)}
	known := func(name string) bool {
		return name != "" && slices.ContainsFunc(found.Names, func(other string) bool { return strings.EqualFold(name, other) })
	}
	entries := slices.Clone(c.Approver.People)
	for _, target := range c.Chat.Targets {
		for _, approver := range target.Approvers {
			if approver.Name != "" {
				// A target's groups count only for answers through its bot.
				entries = append(entries, Person{Names: []string{approver.Name, target.Bot.Channel + ":" + approver.ID}})
			}
		}
	}
	// Each name that is found may lead to another entry.
	for {
		i := slices.IndexFunc(entries, func(entry Person) bool { return slices.ContainsFunc(entry.Names, known) })
		if i < 0 {
			return found
		}
		found.Names, found.Groups = append(found.Names, entries[i].Names...), append(found.Groups, entries[i].Groups...)
		entries = slices.Delete(entries, i, i+1)
	}
}
