package snapshot

import (
	"strings"
	"testing"
)

// A dump that is cut short is never taken for a whole one, and an alias comes back from the shell's quoting.
func FuzzParseState(f *testing.F) {
	f.Add("it's='a'\n", uint8(30))
	f.Fuzz(func(t *testing.T, value string, cut uint8) {
		value = strings.ReplaceAll(value, "\x00", "")
		dump := "quoted alias\x00a\x00alias a='" + strings.ReplaceAll(value, "'", `'\''`) + "'\n\x00export\x00B\x00" + value + "\x00end\x00\x00\x00"
		if st, err := parseState(dump); err != nil || st.aliases["a"] != value || st.exports["B"] != value {
			t.Fatalf("got %+v, %v", st, err)
		}
		if _, err := parseState(dump[:int(cut)%len(dump)]); err == nil {
			t.Fatal("a part was taken")
		}
	})
}
