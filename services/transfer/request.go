package transfer

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/shellquote"
)

const maxPath = 4096

// Check refuses a malformed request.
func Check(request *pb.Transfer) error {
	upload := request.Upload
	name := string(upload.GetName())
	switch {
	case len(request.Path)+len(name) > maxPath || bytes.IndexByte(request.Path, 0) >= 0:
		return fmt.Errorf("the path to copy must have at most %d bytes, and no NUL", maxPath)
	case upload == nil:
		return nil
	case name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00"):
		return fmt.Errorf("%.300q is not the name of a file", name)
	case upload.Size < 0 || upload.Mode > uint32(fs.ModePerm):
		return errors.New("an upload needs a size from 0, and a mode of at most 0777")
	case len(upload.Sha256) != 64 || strings.Trim(upload.Sha256, "0123456789abcdef") != "":
		return errors.New("an upload needs its SHA-256, in lower-case hex")
	}
	return nil
}

// Describe says what is copied where, for records and approvals.
func Describe(request *pb.Transfer, path, host string) string {
	if upload := request.Upload; upload != nil {
		return fmt.Sprintf("copy the caller's file %q (%d bytes, mode %04o, SHA-256 %s) to %q on %s", upload.Name, upload.Size, upload.Mode, upload.Sha256, path, host)
	}
	return fmt.Sprintf("copy %q from %s to the caller", path, host)
}

// Equivalent returns the POSIX command as which policy judges a copy.
func Equivalent(request *pb.Transfer, path string) string {
	if request.Upload != nil {
		return "cat > " + shellquote.Join([]string{path})
	}
	return "cat -- " + shellquote.Join([]string{path})
}
