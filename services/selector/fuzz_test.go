package selector

import (
	"slices"
	"strings"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

// A selector means the same when it is written back, and only labels that can be set satisfy it.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"role=web,zone!=a", " Role == Web ", "*", "a=", "name=x", "a!!=b", "\u212a=\u212a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text)
		if err != nil || text == All {
			return
		} else if !Is(text) {
			t.Fatal("it would be taken for a name")
		}
		var written []string
		for _, term := range parsed {
			written = append(written, term.key+map[bool]string{true: "=", false: "!="}[term.equal]+term.value)
			node := &pb.Member{Name: term.value, Labels: map[string]string{term.key: term.value}}
			if err := CheckLabels(node.Labels); err != nil && term.key != "name" || (Selector{term}).Matches(node) != term.equal {
				t.Fatalf("%+v does not fit its own label: %v", term, err)
			}
		}
		if again, err := Parse(strings.Join(written, ",")); err != nil || !slices.Equal(again, parsed) {
			t.Fatalf("%v became %v, %v", parsed, again, err)
		}
	})
}
