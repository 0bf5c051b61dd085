package approvalsfile

import (
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/runview"
)

// Describe says in one line what a rule matches, where and until when. Nothing is cut short, and
// invisible characters are escaped.
func Describe(rule config.Rule) string {
	text := word(rule.Pattern)
	switch {
	case len(rule.Args) > 0:
		text += " with exactly the arguments"
		for _, arg := range rule.Args {
			text += " " + word(arg)
		}
	case rule.Args != nil:
		text += " with no arguments"
	case rule.ArgPattern == "":
		text += " with any arguments"
	default:
		text += " with arguments"
	}
	if rule.ArgPattern != "" {
		text += " that match /" + escaped(rule.ArgPattern) + "/"
	}
	if rule.Cwd != "" {
		text += ", only in " + word(rule.Cwd)
	} else {
		text += ", in any directory"
	}
	if rule.Approvers > 1 {
		text += ", needing " + strconv.Itoa(rule.Approvers) + " approvers"
	}
	if rule.ExpiresAt != 0 {
		return text + ", until " + time.UnixMilli(int64(rule.ExpiresAt)).Format("2006-01-02 15:04 MST")
	}
	return text + ", until revoked"
}

// word quotes text unless it can be told from its surroundings as it is.
func word(text string) string {
	if text == "" || strings.ContainsAny(text, ` ,"'`) || escaped(text) != text {
		return `"` + escaped(strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)) + `"`
	}
	return text
}

func escaped(text string) string { return runview.OneLine(text, len(text)) }
