package keys

import (
	"fmt"
	"strings"
)

// key sends either text, or a sequence that ends in final.
type key struct {
	text   string
	number int
	final  byte
}

// vocabulary lists each key's names, tmux's first.
var vocabulary = []struct {
	names string
	key   key
}{
	{"Enter Return KPEnter", key{text: "\r"}},
	{"Tab", key{text: "\t"}},
	{"BTab BackTab", key{final: 'Z'}},
	{"Escape Esc", key{text: esc}},
	{"Space", key{text: " "}},
	{"BSpace Backspace", key{text: "\x7f"}},
	{"Up ArrowUp UpArrow", key{final: 'A'}},
	{"Down ArrowDown DownArrow", key{final: 'B'}},
	{"Right ArrowRight RightArrow", key{final: 'C'}},
	{"Left ArrowLeft LeftArrow", key{final: 'D'}},
	{"Home", key{final: 'H'}},
	{"End", key{final: 'F'}},
	{"IC Insert Ins", tilde(2)},
	{"DC Delete Del", tilde(3)},
	{"PPage PageUp PgUp Page_Up", tilde(5)},
	{"NPage PageDown PgDn Page_Down", tilde(6)},
	{"F1", key{final: 'P'}}, {"F2", key{final: 'Q'}}, {"F3", key{final: 'R'}}, {"F4", key{final: 'S'}},
	{"F5", tilde(15)}, {"F6", tilde(17)}, {"F7", tilde(18)}, {"F8", tilde(19)},
	{"F9", tilde(20)}, {"F10", tilde(21)}, {"F11", tilde(23)}, {"F12", tilde(24)},
}

func tilde(number int) key { return key{number: number, final: '~'} }

var byName = func() map[string]key {
	keys := map[string]key{}
	for _, entry := range vocabulary {
		for name := range strings.FieldsSeq(strings.ToLower(entry.names)) {
			keys[name] = entry.key
		}
	}
	// As with Num Lock on, the keypad types what its keys show.
	for _, r := range "0123456789/*-+." {
		keys["kp"+string(r)] = key{text: string(r)}
	}
	return keys
}()

func allNames() (names []string) {
	for _, entry := range vocabulary {
		names = append(names, strings.Fields(entry.names)...)
	}
	return names
}

func (k key) encode(held modifiers, applicationCursor bool) string {
	switch {
	case k.final == 0:
		return encodeText(k.text, held)
	case held != 0:
		return fmt.Sprintf("%s[%d;%d%c", esc, max(k.number, 1), held+1, k.final)
	case k.final == '~':
		return fmt.Sprintf("%s[%d~", esc, k.number)
	case k.final >= 'P' && k.final <= 'S', k.final <= 'H' && applicationCursor:
		return esc + "O" + string(k.final)
	}
	return esc + "[" + string(k.final)
}

// encodeText passes over a modifier that has no effect on the key, as xterm does.
func encodeText(text string, held modifiers) string {
	switch {
	case held&shift != 0 && text == "\t":
		text = esc + "[Z"
	case held&control != 0 && len(text) == 1:
		text = string([]byte{withControl(text[0])})
	case held&shift != 0:
		text = strings.ToUpper(text)
	}
	if held&alt != 0 {
		return esc + text
	}
	return text
}

func withControl(b byte) byte {
	const from, to = " 2345678/-?\x7f", "\x00\x00\x1b\x1c\x1d\x1e\x1f\x7f\x1f\x1f\x7f\b"
	if i := strings.IndexByte(from, b); i >= 0 {
		return to[i]
	}
	if b >= '@' && b <= '~' {
		return b & 0x1f
	}
	return b
}
