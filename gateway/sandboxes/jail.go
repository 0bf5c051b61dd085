package sandboxes

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/runview"
)

// jail is what a backend starts.
type jail struct {
	program, linkDir string
	mounts           []config.Bind
	env              []string
	credential       []byte
	// started is told the first process. The host gets its credential only if that succeeds.
	started func(pid int) error
}

// failure makes an error of what a jail said before it died.
func failure(said *os.File) error {
	buffer := make([]byte, 1000)
	size, _ := said.ReadAt(buffer, 0)
	text, _, _ := bytes.Cut(buffer[:size], []byte{0})
	message := runview.OneLine(strings.TrimSpace(string(text)), len(buffer))
	if strings.Contains(message, "namespace") || strings.Contains(message, "uid map") || strings.Contains(message, "Operation not permitted") {
		message += " (bubblewrap needs user namespaces: see the sysctls user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns, or the container's security profile)"
	}
	return fmt.Errorf("%s", message)
}
