package approvalsfile

import (
	"errors"
	"path/filepath"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/strictjson"
)

// ReadOnly reports whether the file in home is one that can't be edited, such as a mounted ConfigMap's.
func ReadOnly(home string) bool {
	path, _, err := target(filepath.Join(home, config.ApprovalsFileName))
	return errors.Is(err, errReadOnly) || err == nil && !writable(filepath.Dir(path))
}

// Showing returns a file's text as if it also had these allow rules, by agent.
func Showing(text []byte, allowed map[string][]config.Rule) ([]byte, error) {
	for agent, rules := range allowed {
		doc, err := strictjson.Edit(text)
		if err != nil {
			return nil, err
		}
		items := make([]any, len(rules))
		for i, rule := range rules {
			items[i] = rule
		}
		document{doc.Root}.appendTo(agent, string(Allowlist), items)
		if text, err = doc.Bytes(); err != nil {
			return nil, err
		}
	}
	return text, nil
}
