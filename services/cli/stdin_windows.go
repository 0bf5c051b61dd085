package cli

import "os"

// polledStdin is stdin, since Windows can't poll a pipe that it inherited.
func polledStdin() *os.File { return os.Stdin }
