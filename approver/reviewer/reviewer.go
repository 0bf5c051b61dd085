// Package reviewer is mode auto: it puts requests to a model, which allows once,
// denies, or leaves them to a person. Whatever goes wrong leaves them to a person.
package reviewer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/approver/queue"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

const (
	// maxCalls bounds the calls in flight. The wait for a turn counts towards a request's timeout.
	maxCalls   = 16
	storeRetry = time.Second
)

type reviewer struct {
	requests *queue.Queue
	settings func() *config.Config
	log      hclog.Logger
	calls    *semaphore.Weighted
}

// Run reviews each request that is with the reviewer until ctx ends. One that is cut short is reviewed at the next start.
func Run(ctx context.Context, requests *queue.Queue, settings func() *config.Config, log hclog.Logger) {
	r := reviewer{requests, settings, log, semaphore.NewWeighted(maxCalls)}
	var reviews sync.WaitGroup
	defer reviews.Wait()
	underWay := map[string]context.CancelFunc{}
	_ = requests.Watch(ctx, func(approval *pb.Approval) error {
		if stop := underWay[approval.Id]; stop != nil && !approval.WithReviewer {
			stop()
			delete(underWay, approval.Id)
		} else if stop == nil && approval.WithReviewer {
			ctx, stop := context.WithCancel(ctx)
			underWay[approval.Id] = stop
			reviews.Go(func() { r.see(ctx, approval.Id) })
		}
		return nil
	})
}

// see takes a request to its end or to a person. Ctx ends when a person is quicker.
func (r reviewer) see(ctx context.Context, id string) {
	review := queue.Review{Reason: "the request could not be read"}
	if approval, err := r.requests.Get(ctx, id); err == nil && !approval.WithReviewer {
		return
	} else if err == nil {
		review = r.review(ctx, approval)
	}
	for ctx.Err() == nil {
		err := r.requests.Reviewed(ctx, id, review)
		if code := status.Code(err); code == codes.OK || code == codes.FailedPrecondition || code == codes.NotFound {
			return
		}
		select {
		case <-time.After(storeRetry):
			r.log.Error("could not store a review", "id", id, "error", err)
		case <-ctx.Done():
		}
	}
}

func (r reviewer) review(ctx context.Context, approval *pb.Approval) (review queue.Review) {
	settings := r.settings().Agent(approval.Subject.AgentId).Exec.Reviewer
	question, err := questionOf(approval.Subject)
	if settings.Endpoint == "" {
		err = errors.New("tools.exec.reviewer.endpoint is not set")
	}
	if err != nil {
		return queue.Review{Reason: queue.NotAsked + err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, settings.Timeout)
	defer cancel()
	var text string
	if err = r.calls.Acquire(ctx, 1); err == nil {
		defer r.calls.Release(1)
		for _, review.Model = range append([]string{settings.Model}, settings.Fallbacks...) {
			if text, err = complete(ctx, settings, review.Model, question); err == nil || ctx.Err() != nil {
				break
			}
		}
	}
	switch {
	case err == nil:
		if review.Verdict, review.Reason, err = readAnswer(text); err != nil {
			review.Reason = "its answer could not be read: " + err.Error()
		}
	case ctx.Err() != nil:
		review.Reason = fmt.Sprintf("it did not answer within %s (tools.exec.reviewer.timeoutMs)", settings.Timeout)
	default:
		review.Reason = "it failed: " + err.Error()
		r.log.Warn("the reviewer failed", "id", approval.Id, "error", err)
	}
	return review
}
