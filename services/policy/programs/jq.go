package programs

import (
	"errors"
	"fmt"
	"strings"
)

const jqOptions table = `-acCeMjnrRsS --compact-output --raw-output --raw-output0 --join-output --ascii-output --null-input
	--raw-input --slurp --sort-keys --exit-status --color-output --monochrome-output --tab --indent=
	--unbuffered --stream --seq`

func checkJq(args []Arg) error {
	// These take two words, which no table can say.
	var rest []Arg
	for i := 0; i < len(args); i++ {
		if args[i].is("--") || args[i].is("--indent") && i+1 < len(args) && !isNumber(args[i+1].Text) {
			rest = append(rest, args[i:]...)
			break
		}
		if (args[i].is("--arg") || args[i].is("--argjson")) && i+2 < len(args) {
			i += 2
			continue
		}
		rest = append(rest, args[i])
	}
	return rule{options: jqOptions, operands: stdinOnly(1), also: func(l line) error {
		if len(l.operands) == 0 {
			return nil
		}
		return checkJqFilter(l.operands[0].Text)
	}}.check(rest)
}

// checkJqFilter looks for the few names that reach beyond the input. jq has no way to compute a name,
// so it is enough to tell names from fields, keys, strings and comments.
func checkJqFilter(filter string) error {
	const outside = "env ENV import include modulemeta get_search_list get_prog_origin get_jq_origin"
	var open []byte // Brackets, with a quote for each \( of a string.
	var previous byte
	for c := cursor(filter); ; {
		if c.span(" \t\r\n"); c == "" {
			return nil
		}
		b, inner := c[0], byte(0)
		if len(open) > 0 {
			inner = open[len(open)-1]
		}
		switch {
		case strings.IndexByte(letters, b) >= 0:
			name := c.span(letters + digits)
			c.span(" ")
			key := inner == '{' && (previous == '{' || previous == ',') && c.take(":")
			if !key && among(name, outside) {
				return fmt.Errorf("%q in the filter reaches the environment or files", name)
			}
		case c.span(digits) != "":
			c.span(digits + ".")
			if c.take("eE") && c.span(digits+"+-") == "" {
				return errors.New("the filter has a malformed number")
			}
		case c.take("."):
			if !c.take(".") && c != "" && strings.IndexByte(letters, c[0]) >= 0 {
				c.span(letters + digits)
			}
		case c.take("#"):
			comment, rest, _ := strings.Cut(string(c), "\n")
			if c = cursor(rest); strings.ContainsAny(comment, "\\\r") {
				return errors.New("versions of jq disagree about where the filter's comment ends")
			}
			continue
		case c.take("([{"):
			open = append(open, b)
		case inner != 0 && c.take(")]}"):
			if open = open[:len(open)-1]; inner == '"' && c.jqString() {
				open = append(open, '"')
			}
		case c.take(`"`):
			if c.jqString() {
				open = append(open, '"')
			}
		default:
			c.byte()
		}
		previous = b
	}
}

// jqString reads to the end of a string or to an interpolation, and reports whether it was the latter.
func (c *cursor) jqString() bool {
	for *c != "" && !c.take(`"`) {
		if escaped := c.take(`\`); c.byte() == '(' && escaped {
			return true
		}
	}
	return false
}
