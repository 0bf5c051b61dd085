package commands

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

// A word of /exec is refused as invalid, or stores what can be read again. One for a turn never loosens what lasts.
func FuzzExecDirective(f *testing.F) {
	for _, seed := range []string{"host=Node node=a,b=c", "security=FULL ask=off", "security= ask=", "worker=off host=auto", "ask", "=", "node=\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		lasting := levels{config.SecurityAllowlist, config.AskOnMiss}
		set := &pb.Conversation{Security: string(lasting.security), Ask: string(lasting.ask)}
		for word := range strings.FieldsSeq(text) {
			if err := applyWord(set, word, "turn"); status.Code(err) == codes.InvalidArgument {
				return
			} else if err != nil {
				t.Fatalf("%q: %v", word, err)
			}
		}
		_, unstorable := proto.Marshal(set)
		_, badHost := parseOptional(set.Host, config.ParseHost)
		_, badLevels := parseLevels(set.TurnSecurity, set.TurnAsk)
		if unstorable != nil || badHost != nil || badLevels != nil {
			t.Fatalf("%v: %v, %v, %v", set, unstorable, badHost, badLevels)
		}
		if during := levelsOf(set, "turn"); rank(during.security) < rank(lasting.security) || rank(during.ask) < rank(lasting.ask) || levelsOf(set, "next") != lasting {
			t.Fatalf("%v has changed what lasts", set)
		}
	})
}
