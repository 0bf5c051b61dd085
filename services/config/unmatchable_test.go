//go:build unix

package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGuardRulesMustBeAbleToMatch(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("PATH", dir)
	for _, name := range []string{"git", "git gui"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for pattern, want := range map[string]string{
		"touch *": `write "touch"`, "git push": `write "git"`, "rm -rf /": `write "rm"`, dir + "/git push": "has arguments",
		"~/git push": `write "~/git"`, "**/git push": `write "**/git"`, "./e.sh": `or just "e.sh"`, "bin/x": "relative", "$HOME/x": "relative",
		"~kim/x": "relative", "*/bin/x": "relative", "/opt/bin/": `write "/opt/bin/*"`, "/opt/../bin/*": `write "/bin/*"`,
		"git": "", "*": "", "~/git gui": "", "~/git[ ]new": "", "My[ ]App": "", "/My Apps/Some App": "", "**/bin/x": "", "{/usr,/opt}/bin/x": "",
	} {
		for _, list := range []string{"denylist", "asklist", "allowlist"} {
			_, err := ParseApprovals(fmt.Appendf(nil, "{agents: {a: {%s: [%q]}}}", list, pattern))
			if refused := want != "" && list != "allowlist"; refused != (err != nil) || refused && !strings.Contains(err.Error(), want) {
				t.Errorf("%q in the %s: got %v, want %q", pattern, list, err, want)
			}
		}
	}
}

func TestValuesThatWouldRestrictNothing(t *testing.T) {
	for text, want := range map[string]string{
		`{defaults: {security: null}}`:                                       `"defaults.security" can't be null`,
		`{agents: {a: {ask: null}}}`:                                         `"agents.a.ask" can't be null`,
		`{agents: {a: {allowlist: [{pattern: "x", argPattern: null}]}}}`:     `argPattern" can't be null`,
		`{agents: {a: {allowlist: [{pattern: "x", args: null}]}}}`:           `args" can't be null`,
		`{agents: {a: {denylist: [{pattern: "x", expiresAt: 1900000000}]}}}`: "write 1900000000000",
	} {
		if _, err := ParseApprovals([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
	if _, err := Parse("", []byte(`{tools: {exec: {mode: null}}}`)); err == nil || !strings.Contains(err.Error(), "can't be null") {
		t.Errorf("a null mode: %v", err)
	}
}
