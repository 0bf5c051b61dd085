package keys

import (
	"bytes"
	"strings"
)

const (
	pasteStart = esc + "[200~"
	pasteEnd   = esc + "[201~"
)

// closers are the ways to write pasteEnd, with the 7-bit and the 8-bit introducer.
var closers = [][]byte{[]byte(pasteEnd), []byte("\u009b201~")}

var newlines = strings.NewReplacer("\r\n", "\r", "\n", "\r")

// Paste returns what pasting text sends, without and with bracketed paste mode.
// Newlines become CR. Between the brackets, whatever would close them is left out.
func Paste(text string) (plain, bracketed []byte) {
	plain = []byte(newlines.Replace(text))
	bracketed = append(make([]byte, 0, len(pasteStart)+len(plain)+len(pasteEnd)), pasteStart...)
	for _, b := range plain {
		// Looking at the result, not the text, catches a closer that removing another one forms.
		if bracketed = append(bracketed, b); b != '~' {
			continue
		}
		for _, closer := range closers {
			if rest, found := bytes.CutSuffix(bracketed, closer); found {
				bracketed = rest
				break
			}
		}
	}
	return plain, append(bracketed, pasteEnd...)
}
