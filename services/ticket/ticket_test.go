package ticket

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/reins/reins/proto/reins/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestATicketAnswersOneQuestion(t *testing.T) {
	dir := t.TempDir()
	key, stranger := must(OpenKey(dir)), must(OpenKey(t.TempDir()))
	if !key.Equal(must(OpenKey(dir))) {
		t.Fatal("the key changed")
	}
	asked := Question{RunID: "run", HostID: "node/a", Nonce: []byte("n1"), Digest: Digest([]byte("subject")), Age: time.Minute}
	claims := &pb.Ticket_Claims{
		RunId: "run", HostId: "node/a", Nonce: asked.Nonce, Digest: asked.Digest, ValidFor: durationpb.New(time.Hour),
		Resolution: &pb.Resolution{Decision: pb.Decision_DECISION_DENY, Reason: "no"},
	}
	for want, change := range map[string]func(*Question, **pb.Ticket){
		"":           func(*Question, **pb.Ticket) {},
		"not signed": func(_ *Question, ticket **pb.Ticket) { *ticket = must(Sign(stranger, claims)) },
		"not signed by": func(_ *Question, t **pb.Ticket) {
			(*t).Claims = bytes.Replace((*t).Claims, []byte("no"), []byte("ok"), 1)
		},
		"the approver": func(_ *Question, ticket **pb.Ticket) { *ticket = nil },
		"another host": func(q *Question, _ **pb.Ticket) { q.HostID = "node/b" },
		"another run":  func(q *Question, _ **pb.Ticket) { q.RunID = "other" },
		"for another":  func(q *Question, _ **pb.Ticket) { q.Nonce = []byte("n2") },
		"other than":   func(q *Question, _ **pb.Ticket) { q.Digest = Digest([]byte("changed")) },
		"expired":      func(q *Question, _ **pb.Ticket) { q.Age = 2 * time.Hour },
	} {
		question, ticket := asked, must(Sign(key, claims))
		change(&question, &ticket)
		got, err := Verify(must(PublicKey(dir)), ticket, question)
		if want == "" && got.GetResolution().GetReason() != "no" || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("want %q, got %v, %v", want, got, err)
		}
	}
}
