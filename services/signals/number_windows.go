package signals

import "strconv"

// Number returns the number that POSIX fixes for a signal, or 0.
func Number(name string) int {
	for _, pair := range portable {
		if name == "SIG"+pair[1] {
			number, _ := strconv.Atoi(pair[0])
			return number
		}
	}
	return 0
}
