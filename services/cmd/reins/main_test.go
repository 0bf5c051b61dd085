package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Scripts start the CLI in loops, and a host idles on small machines. Both pay for all that they link, used or not.
func TestTheCLIAndTheHostLinkNothingHeavy(t *testing.T) {
	const module = "github.com/reins/reins/"
	both := []string{
		"github.com/jackc/", "go.opentelemetry.io/", "google.golang.org/grpc/reflection", "google.golang.org/protobuf/reflect/protodesc", "modernc.org/",
	}
	for program, heavy := range map[string][]string{
		"services/cmd/reins":      {"charm.land/", "github.com/charmbracelet/", "github.com/prometheus/", "go.yaml.in/", "mvdan.cc/"},
		"nodehost/cmd/reins-node": {"github.com/modelcontextprotocol/", "github.com/spf13/"},
	} {
		listed, err := exec.Command("go", "list", "-deps", module+program).Output()
		if err != nil || !strings.Contains(string(listed), "google.golang.org/grpc\n") {
			t.Fatalf("listing %s: %v\n%s", program, err, listed)
		}
		for linked := range strings.FieldsSeq(string(listed)) {
			if slices.ContainsFunc(slices.Concat(both, heavy), func(prefix string) bool { return strings.HasPrefix(linked, prefix) }) {
				t.Errorf("%s links %s", program, linked)
			}
		}
	}
}
