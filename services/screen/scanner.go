package screen

import (
	"slices"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

const (
	// A sequence this long is ignored, and no more of it is stored.
	maxSequence = 256
	maxParams   = 30
	maxParam    = 1<<16 - 1
)

type scanState uint8

const (
	inText scanState = iota
	inRune
	inEscape
	inCSI
	inString
)

// scanner cuts output into tokens, the same ones however it is chunked. Unlike the
// library's parser, it takes no byte of a UTF-8 title for an 8-bit control.
type scanner struct {
	state scanState
	// held is the unfinished token.
	held   []byte
	params ansi.Params
}

func (s *scanner) scan(data []byte, d *Display) {
	for len(data) > 0 {
		switch s.state {
		case inText:
			data = s.scanText(data, d)
		case inRune:
			if s.held, data = append(s.held, data[0]), data[1:]; utf8.FullRune(s.held) {
				s.state = inText
				s.scan(slices.Clone(s.held), d)
			}
		case inEscape, inCSI:
			data = s.scanSequence(data, d)
		case inString:
			data = s.scanString(data, d)
		}
	}
}

func (s *scanner) scanText(data []byte, d *Display) (rest []byte) {
	for len(data) > 0 {
		size := printablePrefix(data)
		switch b := data[0]; {
		case size > 0:
			d.text(data[:size])
		case b == ansi.ESC:
			s.state, s.held = inEscape, append(s.held[:0], b)
			return data[1:]
		case b < utf8.RuneSelf:
			size = 1
			d.control(b)
		case !utf8.FullRune(data):
			s.state, s.held = inRune, append(s.held[:0], data...)
			return nil
		default:
			var r rune
			r, size = utf8.DecodeRune(data)
			d.char(r)
		}
		data = data[size:]
	}
	return nil
}

func (s *scanner) scanSequence(data []byte, d *Display) (rest []byte) {
	for i, b := range data {
		if interrupts(b) || b >= utf8.RuneSelf {
			s.state = inText
			return data[i:]
		}
		if b < ' ' || b == ansi.DEL {
			d.control(b)
			continue
		}
		s.hold(data[i : i+1])
		opening := len(s.held) == 2
		switch {
		case opening && b == '[':
			s.state = inCSI
		case opening && (b == ']' || b == 'P' || b == 'X' || b == '^' || b == '_'):
			s.state = inString
			return data[i+1:]
		case b >= '@' || b >= '0' && s.state == inEscape:
			s.finishSequence(d)
			return data[i+1:]
		}
	}
	return nil
}

func (s *scanner) finishSequence(d *Display) {
	switch {
	case len(s.held) == maxSequence:
	case s.state == inEscape:
		d.escape(s.held[1:])
	default:
		var command ansi.Cmd
		command, s.params = parseCSI(s.held[2:], s.params)
		d.sequence(command, s.params)
	}
	s.state = inText
}

func (s *scanner) scanString(data []byte, d *Display) (rest []byte) {
	osc := s.held[1] == ']'
	end := slices.IndexFunc(data, func(b byte) bool { return interrupts(b) || osc && b == ansi.BEL })
	if end < 0 {
		s.hold(data)
		return nil
	}
	if s.hold(data[:end]); osc && len(s.held) < maxSequence {
		d.answerColors(string(s.held[2:]), data[end])
	}
	s.state = inText
	return data[end:]
}

func (s *scanner) hold(data []byte) {
	s.held = append(s.held, data[:min(len(data), maxSequence-len(s.held))]...)
}

// unfinished returns bytes that put another terminal's parser in this one's state.
func (s *scanner) unfinished() []byte {
	switch {
	case s.state == inText:
		return nil
	case s.state == inString && len(s.held) == maxSequence:
		// Its middle is lost, so open a string that means nothing.
		return []byte{ansi.ESC, s.held[1], '!', 'z'}
	}
	return s.held
}

func interrupts(b byte) bool { return b == ansi.ESC || b == ansi.CAN || b == ansi.SUB }

// printablePrefix counts the printable ASCII at the start of data.
func printablePrefix(data []byte) int {
	for i, b := range data {
		if b-' ' > '~'-' ' {
			return i
		}
	}
	return len(data)
}

// parseCSI reads what follows "ESC [", reusing params. A missing parameter is 0,
// and there is at least one. A malformed sequence is command 0.
func parseCSI(body []byte, params ansi.Params) (ansi.Cmd, ansi.Params) {
	var prefix, intermediate byte
	params = append(params[:0], 0)
	for i, b := range body[:len(body)-1] {
		last := &params[len(params)-1]
		switch {
		case intermediate != 0, b > ';' && i > 0:
			return 0, params
		case b < '0':
			intermediate = b
		case b <= '9':
			*last = min(*last*10+ansi.Param(b-'0'), maxParam)
		case b > ';':
			prefix = b
		case len(params) == maxParams:
			return 0, params
		default:
			if b == ':' {
				*last |= parser.HasMoreFlag
			}
			params = append(params, 0)
		}
	}
	return ansi.Cmd(ansi.Command(prefix, intermediate, body[len(body)-1])), params
}

// param returns a parameter, or 0 if there is none.
func param(params ansi.Params, i int) int {
	n, _, _ := params.Param(i, 0)
	return n
}
