package runview

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JSONLine writes a value as one line of JSON that is safe to show in a terminal: every character that is not visible is escaped.
func JSONLine[T any](to io.Writer, value T) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	line := make([]byte, 0, encoded.Len())
	for _, char := range encoded.String() {
		if char < 0x7f || IsVisible(char) {
			line = utf8.AppendRune(line, char)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, char) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	_, err := to.Write(line)
	return err
}
