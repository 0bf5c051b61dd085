// Package openclaw copies OpenClaw's exec settings into a Reins home, without making them looser.
// It only reads OpenClaw's folder, and links no database: the caller reads that for it.
package openclaw

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins/reins/services/config"
)

const configName = "openclaw.json"

// Options says what to import, and where to.
type Options struct {
	From   string // OpenClaw's state folder
	Home   string
	DryRun bool // report, and write nothing
	Force  bool // replace Home's files, keeping their deny and ask rules and a backup of each

	// ReadDatabase returns the approvals document in a state database, or nil if it has none.
	// It is called only if there is a database.
	ReadDatabase func(path string) (document []byte, err error)
}

// Report is what an import did, in lines for a person.
type Report struct {
	Took    []string // what carries over, and how its effect differs if it does
	Skipped []string // what doesn't, and why
	Kept    []string // the deny and ask rules of Reins's own approvals that stay
	Dropped []string // what else those had, which is now only in the backup
	Written []string // the paths of new files and backups; in a dry run, those it would write
}

func (r *Report) took(format string, args ...any) {
	r.Took = append(r.Took, fmt.Sprintf(format, args...))
}

func (r *Report) skipped(format string, args ...any) {
	r.Skipped = append(r.Skipped, fmt.Sprintf(format, args...))
}

// DefaultDir returns the state folder that OpenClaw would use in this environment.
func DefaultDir() (string, error) {
	if dir := strings.TrimSpace(os.Getenv("OPENCLAW_STATE_DIR")); dir != "" {
		return absolute(dir)
	}
	return absolute(filepath.Join(cmp.Or(strings.TrimSpace(os.Getenv("OPENCLAW_HOME")), "~"), ".openclaw"))
}

func absolute(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		user, err := os.UserHomeDir()
		return filepath.Join(user, rest), err
	}
	return filepath.Abs(path)
}

// Import reads and checks everything before it writes anything.
func Import(o Options) (Report, error) {
	var fromErr, homeErr error
	o.From, fromErr = absolute(o.From)
	o.Home, homeErr = absolute(o.Home)
	if err := errors.Join(fromErr, homeErr); err != nil {
		return Report{}, err
	}
	if leadsInto(o.From, o.Home) {
		return Report{}, fmt.Errorf("%s is in OpenClaw's folder, which Reins never writes to: choose another REINS_HOME", o.Home)
	}
	settings, settingsErr := readConfig(o.From)
	approvals, origin, approvalsErr := readApprovals(o)
	if err := errors.Join(settingsErr, approvalsErr); err != nil {
		return Report{}, err
	}
	if settings == nil && approvals == nil {
		return Report{}, fmt.Errorf("%s has neither an %s nor exec approvals: name OpenClaw's state folder", o.From, configName)
	}

	var report Report
	var files []file
	if approvals != nil { // first, so that a running host never has the new settings without them
		data, err := convertApprovals(approvals, &report)
		if err != nil {
			return Report{}, fmt.Errorf("%s: %w", origin, err)
		}
		files = append(files, file{filepath.Join(o.Home, config.ApprovalsFileName), data})
	}
	data, err := convertSettings(settings, o.Home, &report)
	if err != nil {
		return Report{}, fmt.Errorf("%s: %w", filepath.Join(o.From, configName), err)
	}
	files = append(files, file{filepath.Join(o.Home, config.FileName), data})
	err = write(o, files, &report)
	return report, err
}

// leadsInto reports whether path, which need not exist, is dir or below it once links are followed.
func leadsInto(dir, path string) bool {
	root, err := os.Stat(dir)
	for ; err == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		if info, err := os.Stat(path); err == nil && os.SameFile(root, info) {
			return true
		}
	}
	return false
}
