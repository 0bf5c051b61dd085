package cli

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

// Each parser of an argument loses nothing of what it takes.
func FuzzArguments(f *testing.F) {
	for _, seed := range []string{"node:/a:b", "./a:b", "8080:80", "0", "1.5", "5m", "3:" + strings.Repeat("ab", 32)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if at := parseLocation(text); at.host == "" && at.path != text || at.host != "" && at.host+":"+at.path != text {
			t.Fatalf("got %+v", at)
		}
		if local, port, err := parsePorts(text); err == nil && (port == 0 || max(local, port) > math.MaxUint16 || !strings.HasSuffix(text, fmt.Sprint(port))) {
			t.Fatalf("got the ports %d and %d", local, port)
		}
		if head, err := parseHead(text); err == nil && head.Seq > 0 && !strings.HasSuffix(strings.ToLower(strings.TrimSpace(text)), fmt.Sprintf("%d:%x", head.Seq, head.Hash)) {
			t.Fatalf("got %v", head)
		}
	})
}
