package mcpserver

import (
	"bufio"
	"encoding/json"
	"io"
)

// maxOutline bounds what is kept of a message that is too large to hold.
const maxOutline = 4 << 10

// Refusal reads a message without holding it. If it is a tool call, Refusal
// returns the response that fails it with the reason.
func Refusal(message io.Reader, reason string) (response []byte, ok bool) {
	var call struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
	}
	if json.Unmarshal(outline(io.LimitReader(message, MaxMessage)), &call) != nil || call.Method != "tools/call" || call.ID == nil {
		return nil, false
	}
	response, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": call.ID, "result": textResult(reason, true)})
	return response, err == nil
}

// outline returns a JSON object with the objects and arrays in it emptied. It
// reads to the end, as some clients put the id after the arguments.
func outline(message io.Reader) []byte {
	var kept []byte
	var depth int
	var quoted, escaped bool
	for reader := bufio.NewReader(message); ; {
		char, err := reader.ReadByte()
		if err != nil {
			return kept
		}
		before := depth
		switch {
		case escaped:
			escaped = false
		case char == '"':
			quoted = !quoted
		case quoted:
			escaped = char == '\\'
		case char == '{' || char == '[':
			depth++
		case char == '}' || char == ']':
			depth--
		}
		if min(before, depth) <= 1 && len(kept) < maxOutline {
			kept = append(kept, char)
		}
	}
}
