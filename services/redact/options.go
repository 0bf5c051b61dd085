package redact

import (
	"slices"
	"strings"
)

// option is a short one that takes a secret.
type option struct {
	flag string
	// attached says that the next word is never its value, and paired that the value is USER:SECRET.
	attached, paired bool
}

// secretOption returns the option by which the program, or the subcommand, in a word takes a password.
func secretOption(word string) (option, bool) {
	switch {
	case strings.HasPrefix(word, "mysql"), strings.HasPrefix(word, "mariadb"), word == "7z", word == "unrar":
		return option{flag: "-p", attached: true}, true
	case word == "sshpass", word == "login", word == "mongo", word == "mongosh", word == "mongodump", word == "mongorestore":
		return option{flag: "-p"}, true
	case word == "redis-cli":
		return option{flag: "-a"}, true
	case word == "zip", word == "unzip", word == "sqlcmd":
		return option{flag: "-P"}, true
	case word == "curl":
		return option{flag: "-u", paired: true}, true
	}
	return option{}, false
}

// valueOf returns the secret that a word gives, if it is this option or a long one that is named for a secret.
func (o option) valueOf(text string, word span, quote byte) (finding, bool) {
	name, start := text[word.start:word.end], word.end
	switch {
	case o.flag != "" && strings.HasPrefix(name, o.flag):
		start = word.start + len(o.flag)
	case o.paired && name == "--user":
	case isSecretFlag(name):
		o = option{}
	default:
		return finding{}, false
	}
	if next := strings.TrimLeft(text[start:], " "); len(next) < len(text)-start {
		if start = len(text) - len(next); o.attached || strings.HasPrefix(next, "-") {
			return finding{}, false
		}
	} else if strings.HasPrefix(name, "--") {
		return finding{}, false
	}
	found := valueAt(text, start, quote)
	for o.paired && len(found.values) > 0 {
		first := &found.values[0]
		if colon := strings.IndexByte(text[first.start:first.end], ':'); colon >= 0 && first.start+colon+1 < first.end {
			first.start += colon + 1
			break
		} else if found.values = found.values[1:]; colon >= 0 {
			break
		}
	}
	return found, len(found.values) > 0
}

// isSecretFlag is narrower than isSecretName, since after a switch the next word is something else.
func isSecretFlag(name string) bool {
	return strings.HasPrefix(name, "--") &&
		slices.ContainsFunc([]string{"-password", "-passphrase", "-token", "-api-key", "-client-secret"}, func(end string) bool { return strings.HasSuffix(name, end) }) &&
		!slices.ContainsFunc([]string{"--no-", "--ask-", "--with-", "--show-", "--print-", "--disabled-"}, func(start string) bool { return strings.HasPrefix(name, start) })
}
