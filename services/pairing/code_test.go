package pairing

import (
	"bytes"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
)

func TestCodesSurvivePastingButNoTypo(t *testing.T) {
	code := &pb.JoinCode{Address: "[2001:db8::1]:7420", Root: bytes.Repeat([]byte{1}, 32), Secret: []byte("0123456789abcdef"), Role: "node"}
	text, err := Encode(code)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Read("-", strings.NewReader("\uFEFF "+text+"\r\n")); err != nil || !proto.Equal(got, code) {
		t.Errorf("read %v, %v", got, err)
	}
	for i := range text {
		for _, typo := range []string{text[:i], text[:i] + text[i+1:], text[:i] + "A" + text[i+1:], text[:i] + "A" + text[i:]} {
			if _, err := Decode(typo); err == nil && typo != text {
				t.Errorf("accepted %s", typo)
			}
		}
	}
}
