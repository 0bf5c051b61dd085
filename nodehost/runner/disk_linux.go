package runner

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/nodehost/proctree"
)

func spaceOf(dir string) (now space, known bool) {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Blocks == 0 {
		return space{}, false
	}
	counted := slices.Contains([]uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC}, uint32(stat.Type))
	return space{size: int64(stat.Blocks * uint64(stat.Frsize)), free: int64(stat.Bavail * uint64(stat.Frsize)), counted: counted}, true
}

// writtenBy includes the children that they have waited for. Unless stored is set, it includes pipes and sockets too.
func writtenBy(processes []proctree.Process, stored bool) (total int64) {
	field := "\nwchar:"
	if stored {
		field = "\nwrite_bytes:"
	}
	for _, process := range processes {
		counts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", process.Pid))
		_, rest, _ := strings.Cut(string(counts), field)
		var count int64
		_, _ = fmt.Sscan(rest, &count) // One that has ended counts for its parent.
		total += count
	}
	return total
}
