package mcpserver

import (
	"strings"
	"testing"
)

func TestRefusalAnswersOnlyToolCalls(t *testing.T) {
	large := strings.Repeat("x", 2*maxOutline)
	for message, id := range map[string]string{
		`{"id":7,"method":"tools/call","params":{"a":"` + large + `"}}`:                `7`,
		`{"method":"tools/call","params":{"id":1,"a":["\"}]","\\"]},"id":"a\"{"}`:      `"a\"{"`,
		`{"params":{"a":"` + large + `"},"method":"tools/call","id":9007199254740993}`: `9007199254740993`,
		`{"method":"tools/call","params":{"id":1}}`:                                    "",
		`{"id":7,"method":"initialize","params":{"method":"tools/call"}}`:              "",
		`[{"id":7,"method":"tools/call"}]`:                                             "",
		`{"id":7,"method":"tools/call","params":{"a":"cut`:                             "",
		`{"id":"` + large + `","method":"tools/call"}`:                                 "",
	} {
		want := `{"id":` + id + `,"jsonrpc":"2.0","result":{"content":[{"type":"text","text":"why"}],"isError":true}}`
		if got, ok := Refusal(strings.NewReader(message), "why"); ok != (id != "") || ok && string(got) != want {
			t.Errorf("%.80s: got %s, %t", message, got, ok)
		}
	}
}
