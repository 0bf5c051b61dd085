package runner

import (
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/redact"
	"github.com/reins/reins/services/rpc"
)

// The gateway stores rulings and refusals, and after a restart only the host still knows the secrets that they may quote.

func (j *job) ruling() *pb.Ruling {
	var secrets redact.Secrets
	if judgement := j.result.Judgement; len(judgement.Segments) > 0 || judgement.Reason != "" {
		secrets = redact.Find(j.request.Command, j.start.Env, j.start.Secrets...)
	}
	return auditentry.RulingOf(j.result.Judgement, secrets)
}

func maskedRefusal(start *pb.Start, refusal error) *pb.Failure {
	failure := rpc.ToFailure(refusal)
	failure.Message = redact.Find(string(start.Command), start.Env, start.Secrets...).Mask(failure.Message)
	return failure
}
