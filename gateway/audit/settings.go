package audit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/strictjson"
)

var (
	// shownSections are those of Reins. Of any other, such as OpenClaw's channels, the log says only that it changed.
	shownSections = []string{"tools", "agents", "gateway", "limits", "skills", "approvals", "approver", "defaults", "node"}
	// noPolicy are the keys that change by themselves or mean nothing.
	noPolicy = []string{"version", "lastUsedAt", "lastUsedCommand", "lastResolvedPath"}
	// quotesCommand are the keys in which allow-always keeps a command's words, secret or not.
	quotesCommand = []string{"args", "argPattern", "commandText"}
)

// settingsOf returns a policy file as sorted lines, one for each value and each item of a list. Comments and layout make no difference.
func (l *Log) settingsOf(document []byte) []string {
	var sections map[string]any
	if len(document) > 0 && strictjson.DecodeFile(document, &sections) != nil {
		return []string{"a file that can't be read " + l.fingerprint(string(document))}
	}
	var lines []string
	for name, section := range sections {
		if slices.Contains(shownSections, name) {
			lines = flatten(lines, name, l.presentable(name, section))
		} else if !slices.Contains(noPolicy, name) {
			lines = flatten(lines, name, l.fingerprint(section))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func flatten(lines []string, path string, value any) []string {
	items, isList := value.([]any)
	if object, isObject := value.(map[string]any); isObject {
		for key, inner := range object {
			lines = flatten(lines, path+"."+key, inner)
		}
		return lines
	} else if !isList || len(items) == 0 {
		items = []any{value}
	}
	for _, item := range items {
		lines = append(lines, auditentry.Clip(runview.OneLine(path, auditentry.MaxText)+": "+compact(item), auditentry.MaxText))
	}
	return lines
}

func compact(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return fmt.Sprint(value) // JSON5 has numbers that JSON has not
	}
	return strings.TrimSpace(text.String())
}

// fingerprint stands for a value that may be secret, and changes when it does.
func (l *Log) fingerprint(value any) string {
	return fmt.Sprintf("[hidden %.4x]", l.sum("setting", []byte(compact(value))))
}

// presentable returns the value of a key without what may be secret.
func (l *Log) presentable(key string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		shown := map[string]any{}
		for name, inner := range value {
			switch {
			case slices.Contains(noPolicy, name):
			case name == "env" || name == "headers" || isGrant(value) && slices.Contains(quotesCommand, name):
				shown[name] = l.fingerprint(inner)
			default:
				shown[name] = l.presentable(name, inner)
			}
		}
		if pattern, bare := shown["pattern"]; bare && len(shown) == 1 {
			return pattern // a rule's first use turns it into an object
		}
		return shown
	case []any:
		shown := make([]any, len(value))
		for i, item := range value {
			shown[i] = l.presentable(key, item)
		}
		return shown
	case string:
		// A webhook's address is often its only credential.
		if environ.IsSecret(key, value) || strings.HasSuffix(key, "Key") || key == "url" {
			return l.fingerprint(value)
		}
		return redact.Text(value)
	}
	return value
}

// isGrant reports whether a rule is one that allow-always has stored, in Reins or in OpenClaw.
func isGrant(rule map[string]any) bool {
	return rule["id"] != nil && rule["cwd"] != nil || rule["source"] == config.SourceAllowAlways
}

// difference returns the lines that were taken away and those that were added. Both lists are sorted.
func difference(before, after []string) (changes []string) {
	for _, side := range []struct {
		sign         string
		lines, other []string
	}{{"- ", before, after}, {"+ ", after, before}} {
		for _, line := range side.lines {
			if _, kept := slices.BinarySearch(side.other, line); !kept {
				changes = append(changes, side.sign+line)
			}
		}
	}
	return changes
}
