package gate

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/reins/reins/nodehost/plan"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/paths"
)

// A file is bound by its content up to these sizes, and beyond them by its identity and the time
// of its last change. Hashing a large program would delay every approved start.
const (
	maxHashedProgram = 256 << 10
	maxHashedFile    = 8 << 20
	maxHashedInAll   = 64 << 20

	maxPreview  = 2 << 10
	maxPreviews = 16

	absent = "absent"
)

// Bindings returns what an approval is bound to, as the files are now: the directories, the
// executables and the scripts, in the order of the command, then other operands. An absent file is bound to stay so.
func (r *Result) Bindings() []*pb.Binding {
	machine := plan.NewMachine(r.site)
	bindings := make([]*pb.Binding, len(r.files))
	budget, previews := int64(maxHashedInAll), 0
	for i, file := range r.files {
		target := machine.Real("", file.Path)
		limit, shown := int64(maxHashedFile), file.Path
		switch file.Kind {
		case plan.Executable:
			limit = maxHashedProgram
		case plan.Directory:
			shown = target
		}
		state, content := examine(target, min(limit, budget))
		budget -= int64(len(content))
		bindings[i] = &pb.Binding{
			Kind: string(file.Kind), Path: strings.ToValidUTF8(shown, "\uFFFD"),
			Fingerprint: fmt.Sprintf("%x", sha256.Sum256([]byte(target+"\x00"+state))),
		}
		isScript := file.Kind == plan.Script || file.Kind == plan.Executable && r.isLocal(machine, file.Path)
		if isScript && previews < maxPreviews && !machine.IsPrivate(target) {
			if bindings[i].Preview = preview(target); bindings[i].Preview != "" {
				previews++
			}
		}
		if isScript && state != absent {
			bindings[i].Partial = content == nil || bindings[i].Preview != string(content)
		}
	}
	return bindings
}

// isLocal reports whether an executable is inside a directory that the command works in. One that
// is installed elsewhere, such as a version manager's shim, is not worth a reader's attention.
func (r *Result) isLocal(machine *plan.Machine, path string) bool {
	target := machine.Real("", path)
	return !machine.Describe("", path, true).Trusted && slices.ContainsFunc(r.files, func(dir plan.File) bool {
		return dir.Kind == plan.Directory && (paths.Within(dir.Path, path) || paths.Within(machine.Real("", dir.Path), target))
	})
}

// examine describes a file so that any change shows. It reads only regular files within the limit.
func examine(path string, limit int64) (state string, content []byte) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return absent, nil
	case info.IsDir():
		return "directory " + fileID(path), nil
	case !info.Mode().IsRegular():
		return info.Mode().Type().String(), nil
	case info.Size() <= limit:
		if content, err = readStart(path, info.Size()+1); err == nil {
			return fmt.Sprintf("%v %x", info.Mode(), sha256.Sum256(content)), content
		}
	}
	return identity(path, info), nil
}

// identity changes whenever a file does.
func identity(path string, info os.FileInfo) string {
	return fmt.Sprint(info.Mode(), info.Size(), info.ModTime().UnixNano(), " ", fileID(path), " ", changeTime(path))
}

func preview(path string) string {
	start, _ := readStart(path, maxPreview)
	if bytes.IndexByte(start, 0) >= 0 {
		return ""
	}
	return strings.ToValidUTF8(string(start), "\uFFFD")
}

// readStart reads from a regular file. It never opens a device, nor waits for a FIFO.
func readStart(path string, limit int64) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, err // files in /proc claim to be empty, and some block
	}
	file, err := os.OpenFile(path, os.O_RDONLY|nonBlocking, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(file, limit))
}
