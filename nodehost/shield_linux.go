package nodehost

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/reins/reins/services/sandbox"
)

// Shield comes first in main. Inside a sandbox it keeps commands, which have the same user, out of this process's memory and files.
func Shield() {
	if len(os.Args) != 2 || os.Args[1] != sandbox.Flag && os.Args[1] != sandbox.RelayFlag {
		return
	}
	if err := hideMemory(); err != nil {
		fmt.Fprintln(os.Stderr, "reins-node: can't shield itself:", err)
		os.Exit(1)
	}
}

func hideMemory() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
