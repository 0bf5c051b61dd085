// Command reins is the command line of Reins.
package main

import (
	"os"

	"github.com/reins/reins/services/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
