package approvalsfile

import (
	"reflect"
	"testing"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/strictjson"
)

// A rule can be added to any file that loads, and nothing else in it changes its meaning.
func FuzzEdit(f *testing.F) {
	for _, seed := range []string{handwritten, newFile, "{agents: null /* c */}", "{agents: {main: {denylist: [ // c\n]}, b: {ask: 'always'}}}", "\xff\xfe{\x00}\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		want, err := config.ParseApprovals(text)
		if err != nil {
			return
		}
		doc, err := strictjson.Edit(text)
		must(t, err)
		added := config.Rule{Pattern: "added"}
		document{doc.Root}.appendTo("main", string(Denylist), []any{added})
		edited, err := doc.Bytes()
		must(t, err)
		got, err := config.ParseApprovals(edited)
		agent := want.Agents["main"]
		agent.Denylist = append(agent.Denylist, added)
		if want.Agents["main"] = agent; err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("it became %q: %v", edited, err)
		}
	})
}
