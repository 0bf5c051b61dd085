// Package patch applies patches in the "*** Begin Patch" format: all or nothing, and without
// changing a byte the patch does not name. It knows nothing of policy, agents or the wire.
//
// A patch is parsed, planned in memory (which matches and edits each file), then committed.
package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
)

// Patch is a parsed patch. Applying it does not change it.
type Patch struct{ operations []operation }

// Options say where a patch may write.
type Options struct {
	// Workspace is the absolute path that relative paths start from.
	Workspace string
	// WorkspaceOnly refuses paths that lead out of Workspace.
	WorkspaceOnly bool
	// Check, if set, is called before any change with every file that will be written or
	// removed, symlinks resolved. Its error is returned unchanged. Other patches wait while
	// it runs, so it must not wait for a person.
	Check func(absolutePaths []string) error
}

// Summary is the net effect of a patch, with paths spelled as the patch first spelled them.
// A file that was both moved and edited is listed in Moved only.
type Summary struct {
	Added, Modified, Deleted []string
	Moved                    []Move
	// Notes are things the author may not expect, such as a hunk that matched only loosely.
	Notes []string
}

// Move is one renamed file.
type Move struct{ From, To string }

// Kind says why a patch was not applied.
type Kind int

// The kinds of Error.
const (
	Malformed Kind = iota + 1 // the text is not a patch
	Mismatch                  // the files are not as the patch expects
	Outside                   // a path leaves the workspace
	Failed                    // reading or writing failed
)

// Error is the type of every error from this package, except those of Options.Check.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

func errorf(kind Kind, format string, args ...any) error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

// failure reports an I/O error under the patch's name for the file, not a temporary one.
func failure(verb, name string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	} else if e, ok := errors.AsType[*os.LinkError](err); ok {
		err = e.Err
	}
	return errorf(Failed, "cannot %s %s: %v", verb, name, err)
}

// applying is held from a patch's first read to its last write. There is one for the process
// because workspaces can overlap.
var applying sync.Mutex

// Apply makes all of the patch's changes, or none.
func (p *Patch) Apply(options Options) (Summary, error) {
	applying.Lock()
	defer applying.Unlock()

	ws, err := openWorkspace(options.Workspace, options.WorkspaceOnly)
	if err != nil {
		return Summary{}, err
	}
	defer ws.close()

	plan := newPlan(ws)
	for _, op := range p.operations {
		if err := plan.include(op); err != nil {
			return Summary{}, err
		}
	}
	changes := plan.changes()
	if options.Check != nil {
		paths := make([]string, len(changes))
		for i, e := range changes {
			paths[i] = e.absolute
		}
		if err := options.Check(paths); err != nil {
			return Summary{}, err
		}
	}
	if err := commit(ws.files, changes); err != nil {
		return Summary{}, err
	}
	return summarize(changes, plan.notes), nil
}
