package strictjson

import (
	"bytes"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// isNumber reports whether word is one whole number literal.
func isNumber(word []byte, json5 bool) bool {
	take := func(set string) bool {
		if len(word) == 0 || strings.IndexByte(set, word[0]) < 0 {
			return false
		}
		word = word[1:]
		return true
	}
	digits := func() (n int) {
		for n < len(word) && '0' <= word[n] && word[n] <= '9' {
			n++
		}
		word = word[n:]
		return n
	}
	if !take("-") && json5 {
		take("+")
	}
	if json5 && (string(word) == "Infinity" || string(word) == "NaN") {
		return true
	}
	whole := 1
	if !take("0") {
		whole = digits()
	} else if json5 && take("xX") {
		return len(word) > 0 && len(bytes.TrimLeft(word, "0123456789abcdefABCDEF")) == 0
	}
	point, fraction := take("."), 0
	if point {
		fraction = digits()
	}
	if whole+fraction == 0 || !json5 && (whole == 0 || point && fraction == 0) {
		return false
	}
	if take("eE") {
		take("+-")
		if digits() == 0 {
			return false
		}
	}
	return len(word) == 0
}

// setNumber stores a literal that isNumber accepted. If v can't hold it, it says what v can hold.
func setNumber(v reflect.Value, literal string) (wanted string) {
	const inRange = "a number in range"
	n, err := strconv.ParseInt(literal, 0, 64)
	f := float64(n)
	if err != nil {
		if f, err = strconv.ParseFloat(literal, 64); err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return inRange
		}
		switch {
		case v.CanFloat():
		case f != math.Trunc(f):
			return "a whole number"
		case math.Abs(f) >= 1<<53: // from here on a float may have been rounded
			return inRange
		default:
			n = int64(f)
		}
	}
	switch {
	case v.CanFloat() && !v.OverflowFloat(f):
		v.SetFloat(f)
	case v.CanInt() && !v.OverflowInt(n):
		v.SetInt(n)
	case v.CanUint() && n >= 0 && !v.OverflowUint(uint64(n)):
		v.SetUint(uint64(n))
	default:
		return inRange
	}
	return ""
}
