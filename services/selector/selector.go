// Package selector picks nodes by their labels. It is pure.
package selector

import (
	"fmt"
	"maps"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
)

// All matches every node.
const All = "*"

// Selector is terms that must all hold.
type Selector []term

type term struct {
	key, value string
	equal      bool
}

// Is tells a selector from a node's name, id or address.
func Is(text string) bool { return text == All || strings.Contains(text, "=") }

// Parse reads "role=web,zone!=a".
func Parse(text string) (Selector, error) {
	if text == All {
		return nil, nil
	}
	var selector Selector
	for part := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(part, "=")
		key, negated := strings.CutSuffix(strings.TrimSpace(key), "!")
		key, value = strings.TrimSpace(key), strings.TrimSpace(strings.TrimPrefix(value, "="))
		if !isWord(key) || !isWord(value) {
			return nil, fmt.Errorf("%.100q is not a selector such as role=web,zone!=a", text)
		}
		selector = append(selector, term{strings.ToLower(key), value, !negated})
	}
	return selector, nil
}

func isWord(text string) bool {
	return text != "" && len(text) <= 63 && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789._/-") == ""
}

// CheckLabels refuses labels that no selector could name.
func CheckLabels(labels map[string]string) error {
	for key, value := range labels {
		if !isWord(key) || !isWord(value) || key != strings.ToLower(key) || key == "name" {
			return fmt.Errorf("bad label %.70q=%.70q: use up to 63 letters, digits and ._/- for each, and a key in lower case other than name", key, value)
		}
	}
	return nil
}

// Labels returns a node's own labels, laid over os and arch as it reports them.
func Labels(node *pb.Member) map[string]string {
	labels := map[string]string{}
	if facts := node.Facts; facts != nil {
		labels["os"], labels["arch"] = facts.Os, facts.Arch
	}
	maps.Copy(labels, node.Labels)
	return labels
}

// Matches compares values in any letter case. A node without a label differs from every value.
func (s Selector) Matches(node *pb.Member) bool {
	labels := Labels(node)
	labels["name"] = node.Name
	for _, t := range s {
		if strings.EqualFold(labels[t.key], t.value) != t.equal {
			return false
		}
	}
	return true
}

// Names reports whether text is a node's name or id, or a selector that matches it.
func Names(text string, node *pb.Member) bool {
	if !Is(text) {
		return strings.EqualFold(text, node.Name) || text == node.Id
	}
	selector, err := Parse(text)
	return err == nil && selector.Matches(node)
}

// ParseLabels reads KEY=VALUE pairs.
func ParseLabels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, given := strings.Cut(pair, "=")
		if !given {
			return nil, fmt.Errorf("the label %q is not KEY=VALUE", pair)
		}
		labels[strings.ToLower(key)] = value
	}
	return labels, nil
}
