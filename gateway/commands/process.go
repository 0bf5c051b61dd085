package commands

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"golang.org/x/sync/errgroup"

	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/signals"
)

const (
	// stopPatience is longer than a connected host needs to end a tree.
	stopPatience = 10 * time.Second
	// signalPatience is how long a kill with another signal waits to see whether it ends the command.
	signalPatience = 250 * time.Millisecond
	// A list asks hosts about maxProbes sessions at a time, for at most probePatience.
	maxProbes     = 16
	probePatience = time.Second
)

// find returns one of the caller's runs that has not been forgotten.
func (s *Service) find(ctx context.Context, c call, id string) (*registry.Run, error) {
	if id == "" {
		return nil, rpc.Invalid("sessionId is required")
	} else if err := checkName("sessionId", id); err != nil {
		return nil, err
	}
	run, err := s.Registry.Find(ctx, id)
	if err == nil && (run == nil || !c.owns(run.Record()) || run.Forgotten()) {
		err = notFound(id, "process list shows the sessions")
	}
	return run, err
}

func notFound(id, hint string) error {
	return status.Errorf(codes.NotFound, "session %.60q not found: %s", id, hint)
}

// session starts a process action on a run that has not been cleaned up.
func (s *Service) session(ctx context.Context, id string) (call, *registry.Run, error) {
	c, err := s.processCall(ctx)
	if err != nil {
		return c, nil, err
	}
	run, err := s.find(ctx, c, id)
	if err != nil {
		return c, nil, err
	}
	if record := run.Record(); record.Outcome != nil && time.Now().After(registry.VisibleUntil(record)) {
		return c, nil, notFound(id, "it ended longer ago than tools.exec.cleanupMs, though process log may still have its output")
	}
	return c, run, nil
}

func (s *Service) processCall(ctx context.Context) (call, error) {
	c, err := s.newCall(ctx)
	if err != nil {
		return c, err
	}
	return c, c.mayUse(ProcessTool)
}

// List returns the caller's sessions.
func (s *Service) List(ctx context.Context, _ *pb.ListRequest) (*pb.ListResponse, error) {
	c, err := s.processCall(ctx)
	if err != nil {
		return nil, err
	}
	records, err := s.Registry.Sessions(ctx, c.AgentID)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	var probes errgroup.Group
	probes.SetLimit(maxProbes)
	records = slices.DeleteFunc(records, func(record *pb.RunRecord) bool { return !c.owns(record) })
	sessions := make([]*pb.Run, len(records))
	for i, record := range records {
		if sessions[i] = describe(record); record.Outcome == nil && (record.OpenStdin || record.Pty || s.Replicas != nil) {
			probes.Go(func() error {
				sessions[i] = cmp.Or(s.refresh(ctx, record.Id), sessions[i])
				return nil
			})
		}
	}
	return &pb.ListResponse{Sessions: sessions}, probes.Wait()
}

// Write queues bytes for a session's stdin.
func (s *Service) Write(ctx context.Context, request *pb.WriteRequest) (*pb.WriteResponse, error) {
	c, run, err := s.session(ctx, request.SessionId)
	if err != nil {
		return nil, err
	}
	return &pb.WriteResponse{}, feed(ctx, c, run, request.IdempotencyKey, &pb.Input{Data: request.Data, Eof: request.Eof})
}

// feed sends one input, which the host takes once for each key.
func feed(ctx context.Context, c call, run *registry.Run, key string, input *pb.Input) error {
	if limit := c.settings.Limits.InputBytes; len(input.Data) > limit {
		return rpc.TooLarge("the input", "inputBytes", limit)
	}
	writer := sha256.Sum256(fmt.Appendf(nil, "%q %t %s", cmp.Or(key, rand.Text()), input.Eof, input.Data))
	input.Writer = binary.BigEndian.Uint64(writer[:]) | 1
	run.Fed()
	_, err := steer(ctx, run, &pb.Call{Operation: &pb.Call_Input{Input: input}})
	return err
}

var errPending = rpc.Conflict("the command waits for approval and has not started: poll until it has")

// steer makes a call that needs the command to be running.
func steer(ctx context.Context, run *registry.Run, call *pb.Call) (*pb.Reply, error) {
	if run.Record().Outcome != nil {
		return nil, rpc.Conflict("session %s has ended: poll it for the result", run.ID)
	}
	if record := run.Record(); record.Approval != nil && record.Approval.Resolution == nil {
		return nil, errPending
	}
	// Nothing is sent to a host that is away, so that the refusal is certain. Once
	// sent, the call is seen through, so that its outcome is.
	bounded, cancel := context.WithTimeout(ctx, patienceFor(run.Host))
	defer cancel()
	if _, err := run.Host.AwaitLink(bounded); err != nil {
		return nil, err
	}
	call.RunId = run.ID
	return run.Host.Call(ctx, call)
}

// Kill ends or signals a command.
func (s *Service) Kill(ctx context.Context, request *pb.KillRequest) (*pb.KillResponse, error) {
	signal, err := signals.Parse(cmp.Or(request.Signal, signals.Term))
	if err != nil {
		return nil, rpc.Invalid("%v", err)
	}
	run, err := s.steerable(ctx, request.SessionId)
	if err != nil {
		return nil, err
	}
	patience := stopPatience
	if signal == signals.Term || signal == signals.Kill {
		s.stop(ctx, &pb.Stop{Kill: signal == signals.Kill}, "kill", run)
	} else {
		patience = signalPatience
		_, err := steer(ctx, run, &pb.Call{Operation: &pb.Call_Signal{Signal: signal}})
		if errors.Is(err, errPending) || err != nil && status.Code(err) != codes.FailedPrecondition {
			return nil, err
		}
	}
	if !awaitEnd(ctx, patience, run) && patience == stopPatience {
		return nil, notYetStopped(run)
	}
	result, err := report(ctx, run, int(run.Record().MaxOutputChars))
	return &pb.KillResponse{Run: result}, err
}

// steerable lets a caller stop or resize its own foreground command even where the process tool is denied.
func (s *Service) steerable(ctx context.Context, id string) (*registry.Run, error) {
	_, run, refusal := s.session(ctx, id)
	if status.Code(refusal) != codes.PermissionDenied {
		return run, refusal
	}
	if c, err := s.newCall(ctx); err == nil {
		if run, err := s.find(ctx, c, id); err == nil && !run.Record().Session {
			return run, nil
		}
	}
	return nil, refusal
}

// awaitEnd reports whether all the runs ended in time.
func awaitEnd(ctx context.Context, patience time.Duration, runs ...*registry.Run) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, run := range runs {
		for _, stage := range []func() <-chan struct{}{run.Done, run.Withdrawn} {
			select {
			case <-stage():
			case <-ctx.Done():
				return false
			}
		}
	}
	return true
}

func notYetStopped(run *registry.Run) error {
	return rpc.Unavailable("%s has not confirmed the stop. The order stands, and reaches it when it is back", run.Host.Name)
}

// Remove forgets a session.
func (s *Service) Remove(ctx context.Context, request *pb.RemoveRequest) (*pb.RemoveResponse, error) {
	_, run, err := s.session(ctx, request.SessionId)
	if err != nil {
		return nil, err
	}
	if request.OnlyFinished && run.Record().Outcome == nil {
		return nil, rpc.Conflict("session %s is still running: kill it first, or use remove", run.ID)
	}
	if s.stop(ctx, &pb.Stop{}, "remove", run); !awaitEnd(ctx, stopPatience, run) {
		return nil, notYetStopped(run)
	}
	return &pb.RemoveResponse{Run: describe(run.Record())}, run.Forget()
}

// StopConversation ends a conversation's foreground and yielded commands and its pending approvals. It
// returns how many there were, and how many background ones it left running.
func (s *Service) StopConversation(ctx context.Context, agentID, sessionKey string) (stopped, spared int, err error) {
	stopped, err = s.stopWhere(ctx, agentID, "/stop", func(record *pb.RunRecord) bool {
		apart := record.Background && (record.Approval == nil || record.Approval.Resolution != nil)
		if record.SessionKey == sessionKey && apart {
			spared++
		}
		return record.SessionKey == sessionKey && !apart
	})
	return stopped, spared, err
}

// Dismiss gives up the runs of a node that has been revoked, or stops those of a login.
func (s *Service) Dismiss(member *pb.Member) {
	if member.Role == string(identity.Node) {
		s.Hosts.Revoked(member.Id)
		return
	}
	for _, run := range s.Registry.Live() {
		if run.Record().LoginId == member.Id {
			run.Stop(&pb.Stop{})
		}
	}
}
