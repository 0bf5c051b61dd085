package pairing

import (
	"bytes"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

// A code survives being wrapped anywhere, and no change of one character passes for it.
func FuzzCode(f *testing.F) {
	f.Add([]byte("secret"), uint8(20), byte('A'))
	f.Add([]byte("reins1_AAAAAA"), uint8(0), byte(0xff))
	f.Fuzz(func(t *testing.T, secret []byte, place uint8, other byte) {
		_, _ = Decode(string(secret))
		text, _ := Encode(&pb.JoinCode{Address: "gateway:7420", Secret: secret})
		at := int(place) % len(text)
		if code, err := Decode(text[:at] + "\r\n " + text[at:]); err != nil || !bytes.Equal(code.Secret, secret) {
			t.Fatalf("wrapped, it is %v, %v", code, err)
		}
		mistyped := text[:at] + string([]byte{other}) + text[at+1:]
		if code, err := Decode(mistyped); err == nil && mistyped != text {
			t.Fatalf("%q was taken for %v", mistyped, code)
		}
	})
}
