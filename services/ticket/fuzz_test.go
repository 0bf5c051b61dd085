package ticket

import (
	"bytes"
	"crypto/ed25519"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

// No ticket but the signed one is taken.
func FuzzVerify(f *testing.F) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	asked := Question{RunID: "run", HostID: "node/a", Nonce: []byte("n"), Digest: Digest(nil)}
	good := must(Sign(key, &pb.Ticket_Claims{RunId: asked.RunID, HostId: asked.HostID, Nonce: asked.Nonce, Digest: asked.Digest}))
	f.Add(good.Claims, good.Signature)
	f.Add(good.Claims, ed25519.Sign(key, good.Claims))
	f.Add(append(bytes.Clone(good.Claims), good.Claims...), good.Signature)
	f.Fuzz(func(t *testing.T, claims, signature []byte) {
		_, err := Verify(key.Public().(ed25519.PublicKey), &pb.Ticket{Claims: claims, Signature: signature}, asked)
		if same := bytes.Equal(claims, good.Claims) && bytes.Equal(signature, good.Signature); same != (err == nil) {
			t.Fatalf("the signed one: %v, but got %v", same, err)
		}
	})
}
