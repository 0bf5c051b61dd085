//go:build unix

package service

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const label = "reins.node"

// launchd keeps the node as an agent of a user's login session, where commands reach the keychain and the screen.
type launchd struct {
	// dir holds the property list.
	dir string
	uid int
}

func (l launchd) path() string   { return filepath.Join(l.dir, label+".plist") }
func (l launchd) domain() string { return fmt.Sprint("gui/", l.uid) }
func (l launchd) target() string { return l.domain() + "/" + label }

const plist = xml.Header + `<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
	<key>Label</key><string>` + label + `</string>
	<key>ProgramArguments</key><array><string>%s</string><string>--` + Flag + `</string></array>
	<key>EnvironmentVariables</key>
	<dict>
%s	</dict>
	<key>StandardErrorPath</key><string>%s</string>
	<key>LimitLoadToSessionType</key><string>Aqua</string>
	<key>ProcessType</key><string>Interactive</string>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>ThrottleInterval</key><integer>%d</integer>
	<key>ExitTimeOut</key><integer>%d</integer>
</dict>
</plist>
`

func (l launchd) Render(d Definition) (string, error) {
	var env strings.Builder
	for _, pair := range d.Env {
		variable, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&env, "\t\t<key>%s</key><string>%s</string>\n", variable, html.EscapeString(value))
	}
	return fmt.Sprintf(plist, html.EscapeString(d.Program), &env, html.EscapeString(logFile(d.Home)), restartSeconds, stopSeconds), nil
}

func (l launchd) Install(ctx context.Context, d Definition) (string, error) {
	text, err := l.Render(d)
	if err == nil {
		err = errors.Join(save(l.path(), text), l.unload(ctx))
	}
	if err != nil {
		return "", err
	}
	report := fmt.Sprintf("Installed %s.\nIts log: %s\n", l.path(), logFile(d.Home))
	if loggedIn := control(ctx, "launchctl", "print", l.domain()) == nil; !loggedIn {
		return report + "It is not running: it starts when you next log in at this Mac's screen.", nil
	}
	for _, step := range [][]string{{"enable", l.target()}, {"bootstrap", l.domain(), l.path()}} {
		if err := control(ctx, "launchctl", step...); err != nil {
			return "", fmt.Errorf("%s is written, but not running: %w", l.path(), err)
		}
	}
	return report + "It has started, and runs while you are logged in at this Mac's screen.", nil
}

// unload returns once the agent has gone, which bootout does not wait for.
func (l launchd) unload(ctx context.Context) error {
	loaded := func() bool { return control(ctx, "launchctl", "print", l.target()) == nil }
	if !loaded() {
		return ctx.Err()
	}
	err := control(ctx, "launchctl", "bootout", l.target())
	for limit := time.Now().Add(2 * stopSeconds * time.Second); loaded(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(limit) {
			return errors.Join(fmt.Errorf("%s has not stopped", l.target()), err)
		}
	}
	return ctx.Err()
}

func (l launchd) Uninstall(ctx context.Context) (string, error) {
	if err := l.unload(ctx); err != nil {
		return "", err
	}
	err := os.Remove(l.path())
	if errors.Is(err, fs.ErrNotExist) {
		return notInstalled, nil
	}
	return "Stopped and removed " + l.path() + ".", err
}
