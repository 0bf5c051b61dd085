package environ

import "strings"

// IsSecret guesses from a variable's name and value whether it holds a credential.
func IsSecret(name, value string) bool {
	return secretName(strings.ToUpper(name)) && !harmless(value) || secretValue(value)
}

func secretName(name string) bool {
	for word := range strings.FieldsFuncSeq(name, func(c rune) bool { return c < 'A' || c > 'Z' }) {
		switch word {
		case "KEY", "KEYS", "PASS", "PAT", "CREDS", "AUTH", "AUTHORIZATION", "COOKIE", "DSN", "JWT", "BEARER", "WEBHOOK", "PW":
			// SSH_AUTH_SOCK and SSL_KEY_FILE name places.
			if !strings.HasSuffix(name, "_SOCK") && !strings.HasSuffix(name, "_FILE") && !strings.HasSuffix(name, "_PATH") &&
				!strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
				return true
			}
		case "PWD":
			if name != "PWD" {
				return true
			}
		}
		for _, ending := range []string{"TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY"} {
			if strings.HasSuffix(word, ending) {
				return true
			}
		}
	}
	return name == "REINS_DATABASE_URL" || IsExporterHeaders(name) || name == "BW_SESSION" || strings.HasPrefix(name, "OP_SESSION_")
}

// IsExporterHeaders reports whether a variable has the headers, and so the credentials, for an OpenTelemetry collector.
func IsExporterHeaders(name string) bool {
	return strings.HasPrefix(name, "OTEL_EXPORTER_") && strings.HasSuffix(name, "_HEADERS")
}

// harmless values are switches, whatever they are called.
func harmless(value string) bool {
	return value == "" || value == "0" || value == "1" || value == "true" || value == "false"
}

func secretValue(value string) bool {
	if _, rest, ok := strings.Cut(value, "://"); ok {
		authority, _, _ := strings.Cut(rest, "/")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 && strings.Contains(authority[:at], ":") {
			return true
		}
	}
	if len(value) < 20 {
		return false
	}
	for _, prefix := range []string{"sk-", "sk_live_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA", "eyJ", "reins_"} {
		if strings.HasPrefix(value, prefix) {
			return true
		}
	}
	return strings.Contains(value, "PRIVATE KEY-----") || strings.Contains(value, "assword=")
}
