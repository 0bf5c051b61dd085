package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// Secret says where a credential is kept: in a file or in a variable, never in the settings.
type Secret struct {
	File, Env string
}

type secretSection struct {
	File string `json:"file"`
	Env  string `json:"env"`
	// Value is here to be refused without being quoted.
	Value string `json:"value" strict:"bare"`
}

// secretVariable matches names that reach a service however it was started, and that no setting passes on to commands.
const secretVariable = `^REINS_(?:[A-Z0-9_]+_)?(?:TOKEN|SECRET|KEY)$`

func (r *resolver) secret(key string, s *secretSection) Secret {
	switch {
	case s == nil:
		return Secret{}
	case s.Value != "" || (s.File == "") == (s.Env == ""):
		r.fail(key, `must be {file: "PATH"} or {env: "NAME"}: the secret itself does not belong in this file`)
	case s.File != "":
		return Secret{File: r.path(key+".file", s.File)}
	case !regexp.MustCompile(secretVariable).MatchString(s.Env):
		r.fail(key+".env", "must start with REINS_ and end in _TOKEN, _SECRET or _KEY, so that no command can inherit it")
	}
	return Secret{Env: s.Env}
}

// Read returns the credential as it is now, or "" for the zero Secret. Its errors never hold it.
func (s Secret) Read() (string, error) {
	if s == (Secret{}) {
		return "", nil
	}
	value, source := os.Getenv(s.Env), "the service's variable "+s.Env
	if s.File != "" {
		data, err := ReadFile(s.File)
		if err != nil {
			return "", err
		}
		value, source = strings.TrimPrefix(string(data), "\ufeff"), s.File
	}
	if value = strings.TrimSpace(value); value == "" {
		return "", fmt.Errorf("%s is empty", source)
	} else if strings.ContainsFunc(value, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return "", fmt.Errorf("%s must hold the secret alone, on one line of UTF-8", source)
	}
	return value, nil
}
