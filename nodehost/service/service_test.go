//go:build unix

package service

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins/services/home"
)

const odd = `a b%h $HOME ${X} "q" 'r' \n <&> é;#`

// fake leaves one program on PATH, and returns a function that takes the calls made so far.
func fake(t *testing.T, program, script string) func() string {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if err := os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\necho \"$*\" >> \"$0.calls\"\n"+script), 0o755); err != nil {
		t.Fatal(err)
	}
	return func() string {
		path := filepath.Join(dir, program+".calls")
		defer os.Remove(path)
		calls, _ := os.ReadFile(path)
		return string(calls)
	}
}

func wantAll(t *testing.T, text string, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err != nil || !strings.Contains(text, part) {
			t.Errorf("want %q, got %v and:\n%s", part, err, text)
		}
	}
}

func TestSystemUnit(t *testing.T) {
	calls := fake(t, "systemctl", "")
	manager := systemd{dir: t.TempDir()}
	report, err := manager.Install(t.Context(), Definition{Program: "/opt/reins-node"})
	wantAll(t, report, err, "Commands run as root")
	wantAll(t, calls(), nil, "--system daemon-reload\n--system enable reins-node.service\n--system restart reins-node.service\n")
	text, err := os.ReadFile(manager.path())
	wantAll(t, string(text), err, "\nUser=root\n", "\nDelegate=yes\n", "\nWantedBy=multi-user.target\n")
	for _, want := range []string{"removed", notInstalled} {
		report, err = manager.Uninstall(t.Context())
		wantAll(t, report, err, want)
	}
}

func TestNoUnitIsLeftWithoutSystemd(t *testing.T) {
	fake(t, "systemctl", "echo no bus >&2; exit 1")
	manager := systemd{dir: t.TempDir(), uid: 1000}
	if _, err := manager.Install(t.Context(), Definition{Program: "/opt/reins-node"}); err == nil || !strings.Contains(err.Error(), "no bus") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(manager.path()); err == nil {
		t.Error("the unit was written")
	}
}

func TestSystemdReadsOddPathsBack(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip("needs systemd-analyze")
	}
	dir := t.TempDir()
	d := Definition{Program: filepath.Join(dir, "a b%h $HOME é;#"), Env: []string{"PATH=" + odd}}
	if err := os.WriteFile(d.Program, nil, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, manager := range []systemd{{dir, 0}, {dir, 1000}} {
		text, err := manager.Render(d)
		if err == nil {
			err = save(manager.path(), text)
		}
		if err != nil {
			t.Fatal(err)
		}
		// It fails unless it finds the program. When debugging, it prints what it has understood.
		verify := exec.Command("systemd-analyze", "verify", "--man=no", manager.scope(), manager.path())
		verify.Env = []string{"SYSTEMD_LOG_LEVEL=debug", "HOME=" + dir, "XDG_RUNTIME_DIR=" + dir}
		dump, err := verify.CombinedOutput()
		wantAll(t, string(dump), err, "Environment: PATH="+odd+"\n", "Delegate: yes", "Restart: on-failure")
		if strings.Contains(string(dump), manager.path()+":") {
			t.Errorf("it objects to a line:\n%s", dump)
		}
	}
}

func TestWhatCannotBeRecordedIsRefused(t *testing.T) {
	for _, dir := range []home.Dir{"/a\nExecStartPre=/bin/true", "/\xff"} {
		if _, err := Describe(dir); err == nil {
			t.Errorf("took the home %q", dir)
		}
	}
	if _, err := (systemd{}).Render(Definition{Program: "/o'neil/reins-node"}); err == nil {
		t.Error("took a program that systemd refuses")
	}
}

func TestLaunchAgent(t *testing.T) {
	calls := fake(t, "launchctl", `case "$1 $2" in
bootstrap*) echo x > "$0.loaded";;
bootout*) : > "$0.loaded";;
"print gui/501/"*) [ -s "$0.loaded" ];;
esac`)
	manager, d := launchd{dir: t.TempDir(), uid: 501}, Definition{Program: "/" + odd, Home: "/state & co", Env: []string{"PATH=x=" + odd}}
	for _, replaces := range []bool{false, true} {
		report, err := manager.Install(t.Context(), d)
		wantAll(t, report, err, "It has started")
		if made := calls(); !strings.HasSuffix(made, "bootstrap gui/501 "+manager.path()+"\n") || strings.Contains(made, "bootout") != replaces {
			t.Errorf("calls:\n%s", made)
		}
	}
	var parsed struct {
		Arguments []string `xml:"dict>array>string"`
		Env       []string `xml:"dict>dict>string"`
		Others    []string `xml:"dict>string"`
	}
	text, _ := os.ReadFile(manager.path())
	if err := xml.Unmarshal(text, &parsed); err != nil || !slices.Equal(parsed.Arguments, []string{d.Program, "--service"}) ||
		!slices.Equal(parsed.Env, []string{"x=" + odd}) || !slices.Contains(parsed.Others, logFile(d.Home)) {
		t.Errorf("read back %q: %v", parsed, err)
	}
	for _, want := range []string{"removed", notInstalled} {
		report, err := manager.Uninstall(t.Context())
		wantAll(t, report, err, want)
	}
	wantAll(t, calls(), nil, "bootout gui/501/reins.node\n")
}
