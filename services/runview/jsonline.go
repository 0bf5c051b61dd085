package runview

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JSON is like json.MarshalIndent, but safe to show in a terminal: every character that is not visible is escaped.
func JSON[T any](value T, prefix, indent string) ([]byte, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, indent)
	err := encoder.Encode(value)
	safe := make([]byte, 0, encoded.Len())
	for _, char := range strings.TrimSuffix(encoded.String(), "\n") {
		if char < 0x7f || IsVisible(char) {
			safe = utf8.AppendRune(safe, char)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, char) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return safe, err
}

// JSONLine writes a value as one line of such JSON.
func JSONLine[T any](to io.Writer, value T) error {
	line, err := JSON(value, "", "")
	if err == nil {
		_, err = to.Write(append(line, '\n'))
	}
	return err
}
