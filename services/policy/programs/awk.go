package programs

import (
	"errors"
	"fmt"
	"strings"
)

func checkAwk(operands []Arg) error {
	if len(operands) == 0 {
		return errors.New("it needs a program")
	}
	if program := operands[0]; !program.Known || !awkOnlyPrints(program.Text) {
		return fmt.Errorf("the program %v may do more than print", program)
	}
	for _, file := range operands[1:] {
		if strings.HasPrefix(file.Text, "/inet") {
			return fmt.Errorf("gawk would open %v as a network connection", file)
		}
	}
	return nil
}

// What a slash means after the last token. Reading it wrongly would hide code in what looks like
// a string, so it is refused wherever awks could differ.
type slash int

const (
	startsRegex slash = iota
	divides
	ambiguous
)

type awkScanner struct {
	cursor
	slash slash
	// parens has, for each open parenthesis, what a slash means once it closes.
	parens []slash
	// afterKeyword is set while a parenthesis would open the condition of if, while or for.
	afterKeyword bool
	// printDepth is len(parens) at the print statement being read, or -1.
	printDepth int
}

// awkOnlyPrints accepts programs without pipes, output redirects, system, getline and gawk's @.
func awkOnlyPrints(program string) bool {
	if hidesSyntax(program) {
		return false
	}
	s := awkScanner{cursor: cursor(program), printDepth: -1}
	for s.span(" \t"); s.cursor != ""; s.span(" \t") {
		var ok bool
		if word := s.span(letters + digits + "."); word != "" {
			ok = s.word(word)
		} else {
			ok = s.punctuation(s.byte())
			s.afterKeyword = false
		}
		if !ok {
			return false
		}
	}
	return true
}

func (s *awkScanner) word(word string) bool {
	const keywords = `if else while for do in print printf return exit next nextfile break continue delete
		function func switch case default length BEGIN END`
	s.slash, s.afterKeyword = divides, among(word, "if while for switch")
	if among(word, keywords) {
		s.slash = ambiguous
	}
	if word == "print" || word == "printf" {
		s.printDepth = len(s.parens)
	}
	// To awk, 1e5system is a number and a name.
	if strings.Contains(digits, word[:1]) || strings.Contains(word, ".") {
		return strings.Trim(word, digits+".e") == ""
	}
	// ARGV and SYMTAB can name further input, which for gawk includes the network.
	return !among(word, "system getline extension ARGV SYMTAB")
}

func (s *awkScanner) punctuation(b byte) bool {
	before := s.slash
	s.slash = startsRegex
	switch b {
	case '"':
		s.slash = ambiguous
		return s.delimited('"', false)
	case '/':
		if before == startsRegex {
			s.slash = ambiguous
			return s.regex()
		}
		return before == divides && !s.take("=")
	case '(':
		after := divides
		if s.afterKeyword {
			after = ambiguous
		}
		s.parens = append(s.parens, after)
	case ')':
		last := len(s.parens) - 1
		if last < 0 {
			return false
		}
		s.slash, s.parens = s.parens[last], s.parens[:last]
	case ']':
		s.slash = divides
	case '+', '-', '$':
		s.slash = ambiguous
	case ';', '{', '}':
		// A newline need not end a statement, so it does not count.
		s.printDepth = -1
	case '>':
		return len(s.parens) > s.printDepth
	case '|':
		return s.take("|")
	default:
		return strings.IndexByte("\n[,=<!~&?:*%^", b) >= 0
	}
	return true
}

// regex refuses a slash inside brackets, which ends the expression in only some awks.
func (s *awkScanner) regex() bool {
	blind := s.cursor
	return blind.delimited('/', false) && s.delimited('/', true) && len(blind) == len(s.cursor)
}
