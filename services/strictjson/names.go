package strictjson

import (
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the valid name that name was probably meant to be, or "" when none is near.
// Letter case, "_" and "-" count for nothing.
func Nearest(name string, valid []string) string {
	const longest, furthest = 128, 3
	if len(name) > longest {
		return ""
	}
	name = fold(name)
	limit := min(max(len(name)/3, 1), furthest)
	best, bestDistance := "", limit+1
	for _, candidate := range valid {
		folded := fold(candidate)
		distance := levenshtein.ComputeDistance(name, folded)
		switch {
		case distance == 2 && sameLetters(name, folded): // a swap is one slip
			distance = 1
		case len(name) >= 4 && strings.HasPrefix(folded, name): // an abbreviation
			distance = min(distance, limit)
		}
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

func fold(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "_", ""), "-", ""))
}

func sameLetters(a, b string) bool {
	x, y := []byte(a), []byte(b)
	slices.Sort(x)
	slices.Sort(y)
	return slices.Equal(x, y)
}

// Match returns the value of enum that text spells, in any letter case and with any space around it.
func Match(text string, enum Enum) (value string, ok bool) {
	text = strings.TrimSpace(text)
	for _, value := range enum.Values() {
		if strings.EqualFold(text, value) {
			return value, true
		}
	}
	return "", false
}

// Quote makes a user's text fit for a message: short, quoted and free of control characters.
func Quote(text string) string { return strconv.Quote(shorten(text)) }

func shorten(text string) string {
	const longest = 64
	runes := 0
	for i := range text {
		if runes++; runes > longest {
			return text[:i] + "..."
		}
	}
	return text
}
