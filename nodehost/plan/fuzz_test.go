package plan

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins/nodehost/shell"
)

// Words that are understood hold nothing that PowerShell would act on outside quotes, and quoting them again changes none.
func FuzzPowerShellWords(f *testing.F) {
	for _, seed := range []string{"& 'git' ‘status’", `date '$x;''' "a""b" HEAD~1 --f=a,b`, "date --% x", `date "a”; b; “"`, "date 'a'b", "a\rb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		argv, ok := powerShellWords(text)
		if !ok {
			return
		}
		if bare := strings.TrimPrefix(strings.TrimSpace(text), "&"); !strings.ContainsAny(bare, shell.SingleQuotes+`"`) && strings.ContainsAny(bare, "$`;|&(){}<>*?\r\n") {
			t.Fatalf("got %q", argv)
		}
		written := "&"
		for _, word := range argv {
			written += " '" + singleQuote.ReplaceAllString(word, "$0$0") + "'"
		}
		if again, _ := powerShellWords(written); !slices.Equal(again, argv) {
			t.Fatalf("%q became %q", argv, again)
		}
	})
}

var singleQuote = regexp.MustCompile("[" + shell.SingleQuotes + "]")
