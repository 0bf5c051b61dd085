// Package redact keeps the values of secret variables out of text that is stored,
// logged or sent to a chat. What counts as a secret is environ's guess.
package redact

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/environ"
)

// Hidden stands where a secret was.
const Hidden = "[secret]"

const (
	// minLoose is the length from which a value is masked wherever it stands, and not only after its name.
	minLoose = 4
	// maxLoose bounds the values that a text is searched for, each in one pass.
	maxLoose = 256
)

// Secrets are those of one command. The zero value knows none, and masks only what any text gives away itself.
type Secrets struct{ values map[string]bool }

// Find collects the secrets of a command: the values of its secret variables, those that it assigns itself, and any known otherwise.
func Find(command string, env map[string]string, known ...[]byte) Secrets {
	var s Secrets
	for _, value := range known {
		s.Add(string(value))
	}
	for name, value := range env {
		if environ.IsSecret(name, value) {
			s.Add(value)
		}
	}
	for _, found := range secretsIn(command) {
		s.Add(command[found.start:found.end])
	}
	return s
}

// Of collects the secrets of a request for approval.
func Of(subject *pb.Subject) Secrets {
	return Find(string(subject.Command), subject.Env, subject.Secrets...)
}

// Add makes a value a secret, also as shells and error messages quote it.
func (s *Secrets) Add(value string) {
	if value = strings.TrimSpace(value); len(value) < minLoose || len(s.values) >= maxLoose {
		return
	}
	if s.values == nil {
		s.values = map[string]bool{}
	}
	quoted := strconv.Quote(value)
	for _, form := range []string{value, quoted[1 : len(quoted)-1], strings.ReplaceAll(value, `'`, `'\''`)} {
		s.values[form] = true
	}
}

// With returns the secrets of both.
func (s Secrets) With(others Secrets) Secrets {
	both := Secrets{map[string]bool{}}
	maps.Copy(both.values, s.values)
	maps.Copy(both.values, others.values)
	return both
}

// Mask returns the command, or any text about it, with Hidden in place of each secret.
func (s Secrets) Mask(text string) string {
	spans := secretsIn(text)
	for value := range s.values {
		for from := 0; ; {
			at := strings.Index(text[from:], value)
			if at < 0 {
				break
			}
			from += at + len(value)
			spans = append(spans, span{from - len(value), from})
		}
	}
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var masked strings.Builder
	done := 0
	for i, next := range spans {
		if next.start > done || i == 0 {
			masked.WriteString(text[done:next.start] + Hidden)
		}
		done = max(done, next.end)
	}
	return masked.String() + text[done:]
}

// Variable returns a variable's value as it may be shown.
func (s Secrets) Variable(name, value string) string {
	if environ.IsSecret(name, value) {
		return Hidden
	}
	return s.Mask(value)
}

// Text masks the secrets that a text gives away by itself.
func Text(text string) string { return Find(text, nil).Mask(text) }
