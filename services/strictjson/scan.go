package strictjson

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxDepth bounds the stack. No real document comes close.
const maxDepth = 100

// kind is a JSON type, spelled for error messages.
type kind string

const (
	kindObject kind = "an object"
	kindList   kind = "a list"
	kindString kind = "a string"
	kindNumber kind = "a number"
	kindBool   kind = "true or false"
	kindNull   kind = "null"
)

// scanner reads JSON or JSON5 in one pass. It builds no tree, so a large input costs no more
// memory than what is kept of it.
type scanner struct {
	data  []byte
	pos   int
	depth int
	json5 bool
}

func (s *scanner) atEnd() bool { return s.pos >= len(s.data) }

// peek returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	if s.atEnd() {
		return 0
	}
	return s.data[s.pos]
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

// space moves past white space and, in JSON5, comments.
func (s *scanner) space() error {
	for !s.atEnd() {
		rest := s.data[s.pos:]
		switch c := rest[0]; {
		case c == ' ' || c == '\n' || c == '\t' || c == '\r':
			s.pos++
		case !s.json5:
			return nil
		case bytes.HasPrefix(rest, []byte("//")):
			end := bytes.IndexAny(rest, "\n\r\u2028\u2029")
			if end < 0 {
				end = len(rest)
			}
			s.pos += end
		case bytes.HasPrefix(rest, []byte("/*")):
			end := bytes.Index(rest[2:], []byte("*/"))
			if end < 0 {
				return s.syntax(s.pos, "this comment is never closed")
			}
			s.pos += end + 4
		default:
			r, size := utf8.DecodeRune(rest)
			if !unicode.IsSpace(r) && r != '\ufeff' {
				return nil
			}
			s.pos += size
		}
	}
	return nil
}

// next moves to the start of a value and says what it is, without consuming it.
func (s *scanner) next() (kind, error) {
	if err := s.space(); err != nil {
		return "", err
	}
	switch c := s.peek(); {
	case c == '{':
		return kindObject, nil
	case c == '[':
		return kindList, nil
	case s.atQuote():
		return kindString, nil
	}
	switch word := s.word(); {
	case string(word) == "true" || string(word) == "false":
		return kindBool, nil
	case string(word) == "null":
		return kindNull, nil
	case isNumber(word, s.json5):
		return kindNumber, nil
	case len(word) > 0:
		return "", s.syntax(s.pos, "%s is not a value: text needs double quotes", Quote(string(word)))
	}
	return "", s.unexpected("a value")
}

// word returns the unquoted run ahead (a literal, a number or a JSON5 key) without consuming it.
func (s *scanner) word() []byte {
	end := s.pos
	for end < len(s.data) {
		r, size := utf8.DecodeRune(s.data[end:])
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && !strings.ContainsRune("_$+-.", r) {
			break
		}
		end += size
	}
	return s.data[s.pos:end]
}

// scalar consumes the string, number or literal that next found, and returns its text.
func (s *scanner) scalar(mode textMode) (string, error) {
	if s.atQuote() {
		return s.text(mode)
	}
	word := s.word()
	s.pos += len(word)
	return string(word), nil
}

// items consumes the list or object that next found. each must consume one item.
func (s *scanner) items(closer byte, each func() error) error {
	if s.depth++; s.depth > maxDepth {
		return s.syntax(s.pos, "nested more than %d levels deep", maxDepth)
	}
	s.pos++
	for first := true; ; first = false {
		if err := s.space(); err != nil {
			return err
		}
		if (first || s.json5) && s.take(closer) {
			break
		}
		if err := each(); err != nil {
			return err
		}
		if err := s.space(); err != nil {
			return err
		}
		if s.take(closer) {
			break
		}
		if !s.take(',') {
			return s.unexpected(fmt.Sprintf(`"," or "%c"`, closer))
		}
	}
	s.depth--
	return nil
}

// key consumes an object's key and the colon after it.
func (s *scanner) key(mode textMode) (string, error) {
	if !s.atQuote() {
		if word := s.word(); !s.json5 || len(word) == 0 || bytes.ContainsAny(word, "+-.") {
			return "", s.unexpected("a key in double quotes")
		}
	}
	key, err := s.scalar(mode)
	if err != nil {
		return "", err
	}
	if err := s.space(); err != nil {
		return "", err
	}
	if !s.take(':') {
		return "", s.unexpected(`":"`)
	}
	return key, nil
}

// skip consumes any value, checking only its syntax.
func (s *scanner) skip() error {
	k, err := s.next()
	if err != nil {
		return err
	}
	switch k {
	case kindList:
		return s.items(']', s.skip)
	case kindObject:
		return s.items('}', func() error {
			if _, err := s.key(discard); err != nil {
				return err
			}
			return s.skip()
		})
	default:
		_, err := s.scalar(discard)
		return err
	}
}

// finish checks that nothing follows the top-level value.
func (s *scanner) finish() error {
	if err := s.space(); err != nil {
		return err
	}
	if !s.atEnd() {
		return s.unexpected("the end of the input")
	}
	return nil
}

func (s *scanner) unexpected(wanted string) error {
	if s.atEnd() {
		return s.syntax(s.pos, "expected %s, but the input ends", wanted)
	}
	found := s.word()
	if len(found) == 0 {
		_, size := utf8.DecodeRune(s.data[s.pos:])
		found = s.data[s.pos : s.pos+size]
	}
	return s.syntax(s.pos, "expected %s, found %s", wanted, Quote(string(found)))
}

func (s *scanner) syntax(pos int, format string, args ...any) error {
	dialect := "JSON"
	if s.json5 {
		dialect = "JSON5"
	}
	return fmt.Errorf("%s: invalid %s: %s", s.place(pos), dialect, fmt.Sprintf(format, args...))
}

// place names an offset as an editor would.
func (s *scanner) place(pos int) string {
	before := s.data[:pos]
	breaks := bytes.Count(before, []byte("\n")) + bytes.Count(before, []byte("\r")) - bytes.Count(before, []byte("\r\n"))
	column := utf8.RuneCount(before[bytes.LastIndexAny(before, "\r\n")+1:])
	return fmt.Sprintf("line %d, column %d", breaks+1, column+1)
}
