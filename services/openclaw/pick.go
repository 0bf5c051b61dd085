package openclaw

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reins/reins/services/strictjson"
)

// picker cuts a decoded document down to named keys, so that nothing else, such as a secret, can
// come along. A value of the wrong type stays, for the config package to refuse. It keeps the
// first error and carries on.
type picker struct {
	*Report
	passed []string // the keys that were cut
	err    error
}

// only deletes the other keys of an object, whose own key and a dot are in prefix. It returns the
// object, or nil if value is not one.
func (p *picker) only(prefix string, value any, keys ...string) object {
	o, _ := value.(object)
	for _, key := range sortedKeys(o) {
		if slices.Contains(keys, key) {
			continue
		}
		if near := strictjson.Nearest(key, keys); near != "" && p.err == nil {
			p.err = fmt.Errorf("unknown key %s could be a restriction: did you mean %q?", strictjson.Quote(prefix+key), near)
		}
		p.passed = append(p.passed, prefix+key)
		delete(o, key)
	}
	return o
}

// drop deletes a key that would work differently in Reins, and says why.
func (p *picker) drop(prefix string, o object, key, why string) {
	if o[key] != nil {
		p.skipped("%s: %s", printable(prefix+key), why)
		delete(o, key)
	}
}

// filter deletes the strings of a list that keep refuses, and says why.
func (p *picker) filter(prefix string, o object, key, why string, keep func(string) bool) {
	if list, ok := o[key].([]any); ok {
		o[key] = slices.DeleteFunc(list, func(item any) bool {
			text, ok := item.(string)
			if !ok || keep(text) {
				return false
			}
			p.skipped("%q in %s: %s", text, printable(prefix+key), why)
			return true
		})
	}
}

func (p *picker) reportPassed(file string) {
	if len(p.passed) > 0 {
		p.skipped("keys of %s that Reins has no use for: %s", file, printable(strings.Join(p.passed, ", ")))
	}
}

// at returns the object under a path of keys, or nil.
func at(o object, keys ...string) object {
	for _, key := range keys {
		o, _ = o[key].(object)
	}
	return o
}

// ensure is at, making the objects that are absent. Past a value of another type, it returns an
// object that is part of nothing.
func ensure(o object, keys ...string) object {
	for _, key := range keys {
		if o[key] == nil {
			o[key] = object{}
		}
		if o = at(o, key); o == nil {
			return object{}
		}
	}
	return o
}

func sortedKeys(o object) []string { return slices.Sorted(maps.Keys(o)) }

func printable(text string) string {
	quoted := fmt.Sprintf("%q", text)
	return quoted[1 : len(quoted)-1]
}

// encode writes a file, or with no indent a value for the report.
func encode(value any, indent string) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return out.Bytes(), err
}

// tookValues reports each value below key.
func (r *Report) tookValues(key string, value any) {
	if o, ok := value.(object); ok {
		for _, name := range sortedKeys(o) {
			r.tookValues(strings.TrimPrefix(key+"."+name, "."), o[name])
		}
		return
	}
	text, _ := encode(value, "")
	r.took("%s: %s", printable(key), bytes.TrimSpace(text))
}

// withoutPlace drops the line and column from an error about text that the person has never seen.
func withoutPlace(err error) error {
	if text := err.Error(); strings.HasPrefix(text, "line ") {
		_, text, _ = strings.Cut(text, ": ")
		return errors.New(text)
	}
	return err
}
