// Package keys turns key names and pasted text into the bytes that xterm would
// send. It knows nothing about any terminal's state, so it returns the bytes for
// each mode and leaves the choice to the host.
package keys

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/reins/reins/services/strictjson"
)

const esc = "\x1b"

// Input is what to type. Application is for application cursor mode, and nil when it is the same.
type Input struct{ Normal, Application []byte }

// Encode returns literal, then the bytes in hex, then the named keys. As in tmux,
// an unknown name without modifiers is typed as text.
func Encode(literal string, hex, names []string) (Input, error) {
	normal := []byte(literal)
	for _, item := range hex {
		var err error
		if normal, err = appendHex(normal, item); err != nil {
			return Input{}, err
		}
	}
	application := bytes.Clone(normal)
	for _, name := range names {
		k, held, err := parse(name)
		if err != nil {
			return Input{}, err
		}
		normal = append(normal, k.encode(held, false)...)
		application = append(application, k.encode(held, true)...)
	}
	if bytes.Equal(normal, application) {
		application = nil
	}
	return Input{normal, application}, nil
}

func appendHex(to []byte, item string) ([]byte, error) {
	digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(item)), "0x")
	if len(digits) == 1 {
		digits = "0" + digits
	}
	to, err := hex.AppendDecode(to, []byte(digits))
	if err != nil || digits == "" {
		return nil, fmt.Errorf(`hex item %s is not bytes in hex: write them like "1b", "0x1b" or "1b5b41"`, strictjson.Quote(item))
	}
	return to, nil
}

// modifiers has the bits of xterm's modifier parameter.
type modifiers int

const (
	shift modifiers = 1 << iota
	alt
	control
)

var modifierNames = map[string]modifiers{
	"c": control, "ctrl": control, "control": control,
	"m": alt, "alt": alt, "meta": alt, "option": alt,
	"s": shift, "shift": shift,
}

func parse(name string) (k key, held modifiers, err error) {
	base := name
	for {
		if rest, ok := strings.CutPrefix(base, "^"); ok && rest != "" {
			base, held = rest, held|control
			continue
		}
		end := strings.IndexAny(base, "-+")
		modifier := modifierNames[strings.ToLower(base[:max(end, 0)])]
		// With a plus, one letter is more likely text, such as "c++".
		if modifier == 0 || end == 1 && base[end] == '+' {
			break
		}
		base, held = base[end+1:], held|modifier
	}
	if k, ok := byName[strings.ToLower(base)]; ok {
		return k, held, nil
	}
	if held == 0 || utf8.RuneCountInString(base) == 1 {
		return key{text: base}, held, nil
	}
	advice := "after the modifiers comes one character, or a name such as Enter, Up or F1"
	if nearest := strictjson.Nearest(base, allNames()); nearest != "" && base != "" {
		advice = "did you mean " + strictjson.Quote(strings.TrimSuffix(name, base)+nearest) + "?"
	}
	return key{}, 0, fmt.Errorf("unknown key %s (use literal for text): %s", strictjson.Quote(name), advice)
}
