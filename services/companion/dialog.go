package companion

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
)

// What a dialog shows without scrolling. Columns are counted in bytes, which errs on the safe side.
const (
	dialogLines   = 28
	dialogColumns = 80
)

const (
	title      = "Reins: a command needs your approval"
	allowLabel = "Allow once"
	denyLabel  = "Deny"
	laterLabel = "Later"
	tooLong    = "This is too long to show whole, so it can't be allowed here.\nRun `reins companion` in a terminal.\n\n"
)

// Dialog shows a text, with a button to allow only if mayAllow, and returns the label of the one that was pressed.
// The text goes by stdin, where other users can't see it.
type Dialog func(ctx context.Context, text string, mayAllow bool) (string, error)

// FindDialog returns this desktop's dialog.
func FindDialog() (Dialog, error) {
	if runtime.GOOS == "darwin" {
		return osascript, nil
	} else if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		return nil, errors.New("there is no desktop to ask on: run `reins companion` in a terminal")
	} else if _, err := exec.LookPath("zenity"); err != nil {
		return nil, errors.New("a dialog needs zenity: install it, or run `reins companion` in a terminal")
	}
	return zenity, nil
}

// Ask returns allow once, deny, or no decision. What does not fit can't be allowed.
func (show Dialog) Ask(ctx context.Context, text string) (pb.Decision, error) {
	rows := 0
	for line := range strings.Lines(text) {
		rows += 1 + len(line)/dialogColumns
	}
	fits := rows <= dialogLines
	if !fits {
		lines := strings.SplitAfterN(strings.ToValidUTF8(text[:min(len(text), dialogLines*dialogColumns/2)], ""), "\n", dialogLines/2+1)
		text = tooLong + strings.Join(lines[:min(len(lines), dialogLines/2)], "") + "…"
	}
	switch pressed, err := show(ctx, text, fits); {
	case err != nil:
		return 0, err
	case pressed == allowLabel && fits:
		return pb.Decision_DECISION_ALLOW_ONCE, nil
	case pressed == denyLabel:
		return pb.Decision_DECISION_DENY, nil
	}
	return pb.Decision_DECISION_UNSPECIFIED, nil
}

// zenity's text box takes no markup. Allowing is an extra button, which Enter does not press.
func zenity(ctx context.Context, text string, mayAllow bool) (string, error) {
	cmd := exec.CommandContext(ctx, "zenity", "--text-info", "--title="+title, "--font=monospace 10", "--width=860", "--height=680",
		"--ok-label="+denyLabel, "--cancel-label="+laterLabel)
	if mayAllow {
		cmd.Args = append(cmd.Args, "--extra-button="+allowLabel)
	}
	cmd.Stdin = strings.NewReader(text)
	pressed, err := cmd.Output()
	switch exit, _ := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		return denyLabel, nil
	case exit == nil:
		return "", err
	case exit.ExitCode() != 1 || strings.Contains(string(exit.Stderr), "open display"):
		return "", fmt.Errorf("zenity failed: %w: %s", err, strings.TrimSpace(string(exit.Stderr)))
	}
	return strings.TrimSpace(string(pressed)), nil
}

// osascript gets the text as a JSON string, which JavaScript reads as a literal.
func osascript(ctx context.Context, text string, mayAllow bool) (string, error) {
	options := struct {
		Text    string   `json:"text"`
		Title   string   `json:"withTitle"`
		Buttons []string `json:"buttons"`
	}{text, title, []string{laterLabel, denyLabel}}
	if mayAllow {
		options.Buttons = append(options.Buttons, allowLabel)
	}
	literal, err := json.Marshal(options)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "/usr/bin/osascript", "-l", "JavaScript")
	cmd.Stdin, cmd.Stderr = strings.NewReader(fmt.Sprintf(`var {text, ...options} = %s, app = Application.currentApplication();
app.includeStandardAdditions = true; app.activate(); app.displayDialog(text, options).buttonReturned`, literal)), os.Stderr
	pressed, err := cmd.Output()
	return strings.TrimSpace(string(pressed)), err
}
