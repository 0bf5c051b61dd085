// Package rulepattern compiles the patterns of policy rules. It knows nothing about commands or
// about what a match means.
package rulepattern

import (
	"errors"
	"fmt"
	"sync"
	"time"
	"unicode/utf16"

	"github.com/dlclark/regexp2/v2"
	"github.com/dlclark/regexp2/v2/syntax"
)

const (
	maxPatternBytes = 64 << 10
	matchTimeout    = 100 * time.Millisecond // the engine may overrun it by as much again
	maxStackSlots   = 1 << 20                // 8 MiB
	maxCached       = 1 << 14
)

// ErrTooCostly is the error of a match that was given up.
var ErrTooCostly = errors.New("the argPattern needs too much time or memory for these arguments")

// Args is a compiled argPattern. It is safe for concurrent use.
type Args struct{ re *regexp2.Regexp }

// cache spares compiling every pattern again each time the approvals file changes.
var cache struct {
	sync.Mutex
	compiled map[string]*Args
}

// CompileArgs compiles what JavaScript's `new RegExp(pattern)` does, with no flags.
func CompileArgs(pattern string) (*Args, error) {
	cache.Lock()
	defer cache.Unlock()
	if args, ok := cache.compiled[pattern]; ok {
		return args, nil
	}
	args, err := compile(pattern)
	if err != nil {
		return nil, err
	}
	if cache.compiled == nil || len(cache.compiled) >= maxCached {
		cache.compiled = map[string]*Args{}
	}
	cache.compiled[pattern] = args
	return args, nil
}

func compile(pattern string) (*Args, error) {
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("it is longer than %d KiB", maxPatternBytes>>10)
	}
	translated, err := translate(pattern)
	if err != nil {
		return nil, err
	}
	re, err := regexp2.Compile(translated, regexp2.ECMAScript, regexp2.OptionMaxBacktrackingStackSize(maxStackSlots))
	if invalid, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf(string(invalid.Code), invalid.Args...) // its own text quotes the translation
	} else if err != nil {
		return nil, err
	}
	re.MatchTimeout = matchTimeout
	return &Args{re}, nil
}

// Match reports whether the pattern matches anywhere in text. The only error is ErrTooCostly, and
// then it is not known whether it matches.
func (a *Args) Match(text string) (matched bool, err error) {
	if matched, err = a.re.MatchRunes(codeUnits(text)); err != nil {
		return false, ErrTooCostly
	}
	return matched, nil
}

// codeUnits returns text as JavaScript sees it, with two units for a character such as an emoji.
func codeUnits(text string) []rune {
	units := make([]rune, 0, len(text))
	for _, c := range text {
		if c > 0xffff {
			high, low := utf16.EncodeRune(c)
			units = append(units, high, low)
		} else {
			units = append(units, c)
		}
	}
	return units
}
