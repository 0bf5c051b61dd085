package commands

import (
	"cmp"
	"context"
	"crypto/hmac"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins/reins/gateway/conversations"
	"github.com/reins/reins/gateway/registry"
	"github.com/reins/reins/gateway/routing"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/runview"
	"github.com/reins/reins/services/textview"
)

// hostPatience is how long a call waits for a host that is redialing.
const hostPatience = 3 * time.Second

// promptProbe is how often a waiting call looks whether its terminal shows a prompt.
const promptProbe = 600 * time.Millisecond

// door is how a caller takes a command's output and gives its stdin.
type door struct {
	lossless, stdin bool
	// patch says that the command is a patch.
	patch bool
	// term is the TERM of the caller's own terminal, if it shows the output on one.
	term string
}

// Exec runs a command until it ends or yields.
func (s *Service) Exec(ctx context.Context, request *pb.ExecRequest) (*pb.ExecResponse, error) {
	c, command, err := s.check(ctx, request)
	if err != nil {
		return nil, err
	}
	run, err := s.run(ctx, c, request, command, door{})
	return &pb.ExecResponse{Run: run}, err
}

// check starts a call that runs a command, and returns the command's text.
func (s *Service) check(ctx context.Context, request *pb.ExecRequest) (c call, command []byte, err error) {
	if c, err = s.newCall(ctx); err == nil {
		command, err = checkRequest(c, request)
	}
	if err != nil {
		err = s.refused(ctx, request, err)
	}
	return c, command, err
}

func (s *Service) run(ctx context.Context, c call, request *pb.ExecRequest, command []byte, door door) (*pb.Run, error) {
	run, fresh, err := s.begin(ctx, c, request, command, door)
	if err != nil {
		return nil, err
	}
	defer run.Detach()
	record := run.Record()
	budget := int(cmp.Or(request.MaxOutputChars, record.MaxOutputChars))
	if fresh && record.Background {
		// Even a command that has ended by now is a session to poll: that is what the caller expects.
		if err := yield(ctx, run); err != nil {
			return nil, err
		}
		if record = run.Record(); record.Outcome == nil || record.StartedAt != nil {
			return describeStart(record), nil
		}
	} else if err := s.wait(ctx, c, run, request); err != nil {
		return nil, err
	}
	result, err := report(ctx, run, budget)
	if err != nil {
		return nil, err
	}
	if !runview.Ended(result) {
		run.Shown(result.TotalBytes)
	} else if result.SessionId != "" {
		run.Delivered(registry.Delivery{Result: true})
	}
	return result, nil
}

// wait returns when the run has ended or has become a session.
func (s *Service) wait(ctx context.Context, c call, run *registry.Run, request *pb.ExecRequest) error {
	if run.Record().Synchronous {
		return run.AwaitEnd(ctx)
	}
	patience := c.agent.Exec.Yield
	if request.Background {
		patience = 0
	} else if request.YieldMs != nil {
		patience = time.Duration(*request.YieldMs) * time.Millisecond
	}
	var probes <-chan time.Time
	if request.Pty && request.YieldMs == nil {
		probes = time.Tick(promptProbe)
	}
	for timeUp, promptAt := time.After(patience), int64(-1); ; {
		select {
		case <-probes:
			// A prompt that has stood from one probe to the next won't end by itself.
			seen, err := look(ctx, run, &pb.OutputQuery{ProbeInput: true}, 0)
			switch {
			case err != nil || !seen.excerpt.WaitingForInput:
				promptAt = -1
			case promptAt != seen.excerpt.TotalBytes:
				promptAt = seen.excerpt.TotalBytes
			default:
				return yield(ctx, run)
			}
		case <-timeUp:
			return yield(ctx, run)
		case <-run.Done():
			return run.AwaitEnd(ctx)
		case <-ctx.Done():
			return run.AwaitEnd(ctx)
		}
	}
}

// yield makes a run a session, unless it has ended. It first gives the host a moment to refuse it.
func yield(ctx context.Context, run *registry.Run) error {
	bounded, cancel := context.WithTimeout(ctx, hostPatience)
	defer cancel()
	if err := run.AwaitVerdict(bounded); err != nil && (bounded.Err() == nil || ctx.Err() != nil) {
		return err
	}
	if yielded, err := run.Yield(); yielded || err != nil {
		return err
	}
	return run.AwaitEnd(ctx)
}

// begin starts a run, or finds the one that the request's key names, and attaches the caller to it.
func (s *Service) begin(ctx context.Context, c call, request *pb.ExecRequest, command []byte, door door) (run *registry.Run, fresh bool, err error) {
	defer func() {
		if err != nil && door.patch {
			err = s.refused(ctx, &pb.ExecRequest{Command: PatchTool, Envelope: request.Envelope}, err)
		} else if err != nil {
			err = s.refused(ctx, request, err)
		}
	}()
	key, arrived := retryKey(request.Envelope), time.Now()
	var hash []byte
	if key != "" {
		hash = s.hashRequest(request, command, door)
	}
	for {
		draft, refusal := s.draft(ctx, c, request, command, door)
		if refusal == nil {
			draft.Key, draft.RequestHash, draft.Arrived = key, hash, arrived
			draft.Record.Traceparent = string(s.Monitor.Tracer.Current(ctx))
			attribute(&draft, c, request, command)
			if run, refusal = s.Registry.Start(draft); refusal == nil {
				return run, true, nil
			}
		}
		if key == "" {
			return nil, false, refusal
		}
		// A retry gets its first run even if the command would be refused now.
		switch run, err = s.Registry.FindByKey(ctx, c.AgentID, key); {
		case err != nil:
			return nil, false, err
		case run != nil && !hmac.Equal(run.RequestHash, hash):
			return nil, false, rpc.Conflict("this idempotencyKey was used for a different request: use a new key")
		case run != nil && !c.owns(run.Record()):
			return nil, false, rpc.Conflict("this idempotencyKey was used in another conversation: use a new key")
		case run != nil:
			run.Attach()
			return run, false, nil
		case !errors.Is(refusal, registry.ErrKeyTaken):
			return nil, false, refusal
		}
	}
}

// Cancel stops the run that a key started, unless it is in the background.
func (s *Service) Cancel(ctx context.Context, request *pb.CancelRequest) (*pb.CancelResponse, error) {
	c, err := s.newCall(ctx)
	if err != nil {
		return nil, err
	}
	run, err := s.Registry.FindByKey(ctx, c.AgentID, retryKey(request.Envelope))
	if run != nil && c.owns(run.Record()) && !run.Record().Background {
		run.Stop(&pb.Stop{})
	}
	return &pb.CancelResponse{}, err
}

// draft judges and routes a request.
func (s *Service) draft(ctx context.Context, c call, request *pb.ExecRequest, command []byte, door door) (registry.Draft, error) {
	envelope, exec, limits := request.Envelope, c.agent.Exec, c.settings.Limits
	sessionKey, keyErr := c.conversation(envelope.GetSessionKey())
	host, hostErr := parseOptional(request.Host, config.ParseHost)
	key := conversations.Key{AgentID: c.AgentID, SessionKey: sessionKey}
	set := s.Conversations.Get(key)
	tool, recorded := ExecTool, command
	var patch *pb.PatchOptions
	if door.patch {
		// A patch is input, which is not stored.
		tool, recorded, patch = PatchTool, []byte(PatchTool), &pb.PatchOptions{WorkspaceOnly: c.agent.ApplyPatch.WorkspaceOnly}
	}
	if err := cmp.Or(keyErr, hostErr, c.mayRun(tool)); err != nil {
		return registry.Draft{}, err
	}
	route, err := routing.Decide(c.agent, routing.Request{
		SessionKey: sessionKey, Host: host, Node: request.Node, Elevated: request.Elevated, Conversation: set,
		Confined: Confinement(c.Caller, envelope) != "", Channel: envelope.GetChannel(), Sender: envelope.GetSenderId(),
	})
	if err != nil {
		return registry.Draft{}, err
	}
	policy, warnings, err := policyFor(c, route.Host, set, request)
	if err != nil {
		return registry.Draft{}, err
	}
	link, node, err := s.place(ctx, c, key, &route, envelope.GetLaunch())
	if err != nil {
		return registry.Draft{}, err
	}
	warnings = append(warnings, route.Warnings...)
	if stale := s.Settings.Stale(); stale != nil {
		warnings = append(warnings, rpc.Text(stale.Error()))
	}
	background := request.Background
	if why := synchronous(c, door, route); why != "" && (background || request.YieldMs != nil) {
		background, warnings = false, append(warnings, "background and yieldMs were ignored: "+why)
	}
	if !request.Pty && (request.GetCols() != 0 || request.GetRows() != 0) {
		warnings = append(warnings, "cols and rows were ignored: they need pty")
	}
	// Where no call could ever write to a terminal, its program reads EOF rather than hang.
	openStdin := request.Input == nil && (background || door.stdin || request.Pty && synchronous(c, door, route) == "")
	if request.TimeoutSeconds != nil {
		exec.Timeout = time.Duration(*request.TimeoutSeconds * float64(time.Second))
	}
	var timeout *durationpb.Duration
	if exec.Timeout > 0 || request.GetTimeoutSeconds() > 0 {
		timeout = durationpb.New(max(exec.Timeout, time.Nanosecond))
	}
	budget := cmp.Or(request.MaxOutputChars, DefaultOutputChars)
	idempotent, resumable := envelope.GetIdempotencyKey() != "", envelope.GetResumeKey() != ""
	draft := registry.Draft{
		Link: link, Limits: limits, AgentLimits: c.agent.Limits,
		// A caller on this machine does not outlive a loss of power to try again.
		Synced: idempotent || resumable && !c.isLocalOperator(),
		Record: &pb.RunRecord{
			AgentId: c.AgentID, SessionKey: sessionKey, Command: rpc.Text(recorded), Title: request.Title,
			Host: string(route.Host), Timeout: timeout, MaxOutputChars: budget, Background: background, Session: background,
			Idempotent: idempotent, Resumable: resumable && !idempotent, Pty: request.Pty, OpenStdin: openStdin,
			Lossless: door.lossless, Remote: !c.isLocalOperator(), NodeId: node.GetId(), NodeName: node.GetName(), LoginId: c.Member,
			Confinement:  Confinement(c.Caller, envelope),
			Synchronous:  synchronous(c, door, route) != "" && !door.lossless || node != nil && !route.Worker,
			NotifyOnExit: exec.NotifyOnExit, Cleanup: durationpb.New(exec.Cleanup), Warnings: warnings,
		},
		Start: &pb.Start{
			AgentId: c.AgentID, Command: command, Argv: request.Argv, Workspace: c.agent.Workspace, Workdir: request.Workdir,
			Env: request.Env, PassEnv: exec.PassEnv, Launch: envelope.GetLaunch(), Input: request.Input,
			OpenStdin: openStdin, Timeout: timeout, AwaitTree: background,
			Policy: policy, RunAs: exec.RunAs, Patch: patch,
			Terminal: terminalSize(request), Term: door.term, PathPrepend: exec.PathPrepend,
			Lossless: door.lossless, CaptureBytes: textview.BytesFor(int(budget)),
			RunOutputBytes: limits.RunOutputBytes, HostOutputBytes: limits.HostOutputBytes, InputBytes: int64(limits.InputBytes),
		},
	}
	draft.Record.Requester = s.requester(c, envelope)
	if route.Elevated {
		draft.Record.Elevation = &pb.RunRecord_Elevation{Channel: envelope.GetChannel(), SenderId: envelope.GetSenderId()}
	}
	if draft.Start.Host = registry.HostLabel(draft.Record); node != nil {
		// A caller's surroundings mean nothing there, and are none of a node's business.
		draft.Start.Launch, draft.Start.Workspace, draft.Start.PathPrepend = nil, "", nil
		draft.Start.Grants = s.Grants.For(node.Pod.GetPool(), c.AgentID)
	} else if route.Host == config.HostSandbox {
		err = s.draftSandboxed(draft.Start, sandboxRequest(c, key, envelope.GetLaunch()))
	}
	if request.Transfer != nil && err == nil {
		err = draftTransfer(&draft, request.Transfer, door)
	}
	return draft, err
}

// synchronous says why a call can't yield, if it can't.
func synchronous(c call, door door, route routing.Route) string {
	switch {
	case door.lossless:
		return "a stream never yields"
	case c.mayUse(ProcessTool) != nil:
		return "the process tool is denied, so exec waits for the end"
	case route.Host == config.HostNode && !route.Worker:
		return "on a node exec waits for the end, unless the operator has made it the conversation's worker"
	}
	return ""
}
