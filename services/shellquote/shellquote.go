// Package shellquote writes words so that sh, bash and zsh all read them back unchanged.
package shellquote

import "strings"

const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@"

// Quote always quotes, so that the word is neither an alias nor a keyword. Any byte but NUL survives.
func Quote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Join writes a command line as a person would, quoting only what needs it.
func Join[T string | []byte](words []T) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = string(word); len(word) == 0 || strings.Trim(quoted[i], plain) != "" {
			quoted[i] = Quote(quoted[i])
		}
	}
	return strings.Join(quoted, " ")
}
