package cli

import "os"

// notifyOnResize does nothing, since Windows has no signal for it.
func notifyOnResize(chan<- os.Signal) {}
