package mcpserver

import (
	"encoding/json"
	"strings"
	"testing"
)

// The outline of a call gives the id that the whole of it has.
func FuzzRefusal(f *testing.F) {
	f.Add(`{"arguments":{"id":2,"a":"}\"[\\"}}`, `"é}"`)
	f.Add(`[[],{}]`, `7`)
	f.Fuzz(func(t *testing.T, params, id string) {
		message := `{"method":"tools/call","params":` + params + `,"id":` + id + `}`
		response, ok := Refusal(strings.NewReader(message), "why")
		var want, got struct{ ID any }
		if !json.Valid([]byte(params)) || !json.Valid([]byte(id)) || json.Unmarshal([]byte(message), &want) != nil || len(message) > maxOutline {
			return
		}
		switch want.ID.(type) {
		case string, float64:
			if !ok || json.Unmarshal(response, &got) != nil || got != want {
				t.Fatalf("got %s", response)
			}
		}
	})
}
