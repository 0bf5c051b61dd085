package sandbox

import (
	"fmt"
	"os"
	"strings"

	"github.com/reins/reins/services/procstat"
)

// Boot names this run of a Linux kernel, and is empty elsewhere.
func Boot() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// birth names the boot and the moment at which a Linux process began. It is empty for one that has ended.
func birth(pid int) string {
	stat, found := procstat.Read(pid)
	if !found || stat.Exited {
		return ""
	}
	return fmt.Sprint(Boot(), "/", stat.Started)
}
