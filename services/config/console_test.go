package config

import (
	"strings"
	"testing"
)

func TestTheConsoleIsExposedOnlySafely(t *testing.T) {
	const oidc = `oidc: {issuer: "https://id.example.com/", clientId: "c", `
	for section, problem := range map[string]string{
		`listen: "localhost:0"`:                    "",
		`publicUrl: "http://localhost:8080/reins"`: "",
		`listen: ":443", publicUrl: "https://a.example", tls: {certFile: "c", keyFile: "k"}`: "",
		`listen: ":80", publicUrl: "https://a.example", behindTlsProxy: true`:                "",
		oidc + `viewerGroups: ["v"]}`:                       "",
		`listen: ":80", publicUrl: "https://a.example"`:     "need TLS",
		`listen: ":80", behindTlsProxy: true`:               "approver.publicUrl",
		`publicUrl: "http://a.example"`:                     "https://",
		`publicUrl: "a.example"`:                            "an address such as",
		`publicUrl: "https://a.example/?x"`:                 "plain path",
		`publicUrl: "https://me@a.example"`:                 "an address such as",
		`tls: {keyFile: "k"}`:                               "both certFile and keyFile",
		`sessionSeconds: 0`:                                 "from 1 to",
		oidc + `}`:                                          "lets nobody in",
		oidc + `adminGroups: ["a"], clientSecret: "plain"}`: "does not belong in this file",
		`oidc: {issuer: "http://id.example.com"}`:           "https://",
		`oidc: {issuer: "https://id.example.com"}`:          "clientId",
	} {
		_, err := Parse(t.TempDir(), []byte("{approver: {"+section+"}}"))
		if (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
			t.Errorf("%s: want %q, got %v", section, problem, err)
		}
	}
}
