package programs

import (
	"errors"
	"fmt"
	"strings"
)

const (
	sedOptions table = "-Enrsuz -e= --expression= --quiet --silent --regexp-extended --separate --null-data --posix --sandbox"

	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
)

func checkSed(l line) error {
	var scripts []Arg
	for _, o := range l.options {
		if o.name == "-e" || o.name == "--expression" {
			scripts = append(scripts, o.value)
		}
	}
	if len(scripts) == 0 {
		if len(l.operands) == 0 {
			return errors.New("it needs a script")
		}
		scripts = l.operands[:1]
	}
	return each(func(script Arg) error {
		if !script.Known || !sedOnlyPrints(script.Text) {
			return fmt.Errorf("the script %v may do more than print and substitute", script)
		}
		return nil
	})(scripts)
}

// A cursor is the unread rest of a script.
type cursor string

// take reads one of the characters in set.
func (c *cursor) take(set string) bool {
	if *c == "" || strings.IndexByte(set, (*c)[0]) < 0 {
		return false
	}
	*c = (*c)[1:]
	return true
}

// span reads all the leading characters that are in set.
func (c *cursor) span(set string) string {
	all := string(*c)
	*c = cursor(strings.TrimLeft(all, set))
	return all[:len(all)-len(*c)]
}

func (c *cursor) byte() byte {
	if *c == "" {
		return '\n'
	}
	b := (*c)[0]
	*c = (*c)[1:]
	return b
}

// hidesSyntax reports whether a locale such as GBK could take punctuation for the end of a character.
func hidesSyntax(script string) bool {
	for i := 1; i < len(script); i++ {
		if script[i-1] >= 0x80 && strings.IndexByte(`\[]|@`, script[i]) >= 0 {
			return true
		}
	}
	return false
}

// sedOnlyPrints accepts a subset of sed that every implementation splits into the same commands.
func sedOnlyPrints(script string) bool {
	if hidesSyntax(script) {
		return false
	}
	for c := cursor(script); ; {
		if c.span(" \t\n;"); c == "" {
			return true
		}
		if !c.sedAddress() || c.take(",") && !c.sedAddress() {
			return false
		}
		if c.span(" \t!"); c.take("{") {
			continue
		}
		if !c.sedCommand() {
			return false
		}
		if c.span(" \t"); c != "" && !strings.ContainsAny(string(c[:1]), ";\n}") {
			return false
		}
	}
}

func (c *cursor) sedAddress() bool {
	c.span(" ")
	if c.take("/") {
		if !c.delimited('/', true) {
			return false
		}
		c.span("IM")
	} else {
		c.span(digits + "$+~")
	}
	c.span(" ")
	return true
}

func (c *cursor) sedCommand() bool {
	switch command := c.byte(); command {
	case 'p', 'P', 'd', 'D', 'n', 'N', 'g', 'G', 'h', 'H', 'x', 'z', 'l', '=', 'q', 'Q', '}':
		return true
	case ':', 'b', 't':
		c.span(" ")
		c.span(letters + digits)
		// Some versions end a label at "}" and others do not.
		return *c == "" || (*c)[0] == ';' || (*c)[0] == '\n'
	case 's', 'y':
		delimiter := c.byte()
		if strings.IndexByte("/|#,:@!%~", delimiter) < 0 {
			return false
		}
		// Versions differ on whether y knows bracket expressions.
		before := *c
		if !c.delimited(delimiter, command == 's') || !c.delimited(delimiter, false) {
			return false
		}
		if command == 'y' {
			return !strings.Contains(string(before[:len(before)-len(*c)]), "[")
		}
		c.span(digits + "gpiImM")
		return true
	}
	return false
}

// delimited reads through the next unescaped delimiter on this line.
func (c *cursor) delimited(delimiter byte, regex bool) bool {
	for {
		switch b := c.byte(); {
		case b == delimiter:
			return true
		case b == '\n', b == '\\' && c.byte() == '\n', b == '[' && regex && !c.bracket(delimiter):
			return false
		}
	}
}

// bracket reads the rest of a bracket expression, unless versions could disagree about its end.
func (c *cursor) bracket(delimiter byte) bool {
	c.take("^")
	c.take("]")
	for nested := false; ; {
		switch c.byte() {
		case ']':
			return true
		case '\n':
			return false
		case delimiter:
			// BusyBox ends the expression with the first class in it.
			if nested {
				return false
			}
		case '\\':
			if c.take("[]" + string(delimiter)) {
				return false
			}
			c.take(`\`)
		case '[':
			if c.take(".=") || c.take(":") && (delimiter == ':' || c.span(letters) == "" || !c.take(":") || !c.take("]")) {
				return false
			}
			nested = true
		}
	}
}
