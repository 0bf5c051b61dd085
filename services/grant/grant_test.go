package grant

import (
	"crypto/ed25519"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

func TestAGrantHoldsOnlyForWhatWasShown(t *testing.T) {
	public, key, _ := ed25519.GenerateKey(nil)
	stranger, _, _ := ed25519.GenerateKey(nil)
	offer := Offer(pb.Scope_SCOPE_EXACT, "build", []config.Rule{{Pattern: "/bin/make", Args: []string{}}})
	asked := &pb.Approval{Id: "a", Subject: &pb.Subject{Pool: "build", AgentId: "main", Offers: []*pb.Offer{offer}}}
	always := &pb.Resolution{Decision: pb.Decision_DECISION_ALLOW_ALWAYS, Scope: pb.Scope_SCOPE_EXACT, DecidedAt: timestamppb.Now()}
	signed, err := Sign(key, asked, always)
	if err != nil {
		t.Fatal(err)
	}
	rules, err := Verify(public, signed, "build", "main")
	if err != nil || len(rules) != 1 || rules[0].Args == nil || rules[0].Expired(time.Now()) || !rules[0].Expired(time.Now().AddDate(0, 0, maxDays+1)) {
		t.Fatalf("%+v, %v", rules, err)
	}
	refused := func(what string, key ed25519.PublicKey, pool, agent string) {
		if rules, err := Verify(key, signed, pool, agent); err == nil || rules != nil {
			t.Errorf("it holds for %s", what)
		}
	}
	refused("another key", stranger, "build", "main")
	refused("another pool", public, "prod", "main")
	refused("another agent", public, "build", "other")

	unsigned := func(what string, resolution *pb.Resolution) {
		if signed, _ := Sign(key, asked, resolution); signed != nil {
			t.Errorf("%s was signed", what)
		}
	}
	unsigned("allow-once", &pb.Resolution{Decision: pb.Decision_DECISION_ALLOW_ONCE, Scope: pb.Scope_SCOPE_EXACT})
	asked.Subject.Pool = "prod"
	unsigned("a pool that was not shown", always)
	asked.Subject.Pool, offer.Granted[0].ExactArgs = "build", false
	unsigned("a wider rule than was shown", always)
}
