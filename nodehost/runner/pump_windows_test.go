package runner

import (
	"os"
	"testing"
)

func TestPumpDoesNotWaitForAnOutsider(t *testing.T) {
	for _, written := range []string{"", "last words"} {
		ours, outsider, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		var got []byte
		copied := make(chan struct{}, 2)
		p := startPump(ours, func(data []byte) {
			got = append(got, data...)
			copied <- struct{}{}
		})
		_, _ = outsider.WriteString(">")
		<-copied
		_, _ = outsider.WriteString(written)
		if p.finish(); string(got) != ">"+written {
			t.Errorf("got %q after %q", got, written)
		}
		_ = outsider.Close()
	}
}
