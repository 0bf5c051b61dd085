package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEachCommandHasExamplesWithItsOwnFlags(t *testing.T) {
	call := regexp.MustCompile(`\breins ([a-z][^|&;#)<>\n]*)`)
	root, _ := newRoot(nil)
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if cmd.Parent() == root && !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, found := range call.FindAllStringSubmatch(cmd.Example, -1) {
			fresh, _ := newRoot(nil)
			named, rest, err := fresh.Find(strings.Fields(found[1]))
			if err == nil {
				err = named.ParseFlags(rest)
			}
			if err != nil || named.HasSubCommands() && len(named.Flags().Args()) > 0 {
				t.Errorf("in the help of %s, %q: %v", cmd.CommandPath(), found[0], err)
			}
		}
		for _, below := range cmd.Commands() {
			check(below)
		}
	}
	check(root)
}
