package runner

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/output"
	"github.com/reins/reins/services/rpc"
)

// maxRead keeps a reply within what a message can hold.
const maxRead = 4 << 20

var errEnded = rpc.Conflict("the command has ended: poll it for the result")

// Answer serves a call, which may wait until ctx ends.
func (r *Runner) Answer(ctx context.Context, call *pb.Call) *pb.Reply {
	reply := &pb.Reply{Id: call.Id}
	var err error
	switch operation := call.Operation.(type) {
	case *pb.Call_Read:
		result := &pb.Reply_Excerpt{}
		result.Excerpt, err = r.read(ctx, call.RunId, operation.Read)
		reply.Result = result
	case *pb.Call_Check:
		var j *job
		if j, err = r.judge(operation.Check, true); err == nil {
			reply.Result, err = &pb.Reply_Judgement{Judgement: j.result.Judgement}, r.stale()
		}
	case *pb.Call_Policy:
		result := &pb.Reply_Policy{}
		result.Policy, err = r.ownPolicy(operation.Policy)
		reply.Result = result
	case *pb.Call_Problem:
		if problem := r.Approvals.Problem(); problem != nil {
			reply.Result = &pb.Reply_Problem{Problem: rpc.Text(problem.Error())}
		} else if problem := r.Snapshots.Problem(); problem != "" {
			reply.Result = &pb.Reply_Problem{Problem: rpc.Text(problem)}
		}
	default:
		err = r.steer(ctx, call, reply)
	}
	if err != nil {
		reply.Result = &pb.Reply_Failure{Failure: rpc.ToFailure(err)}
	}
	return reply
}

func (r *Runner) read(ctx context.Context, id string, query *pb.OutputQuery) (*pb.Excerpt, error) {
	var excerpt *pb.Excerpt
	var log *output.Log
	err := fs.ErrNotExist
	if file := r.spool.Find(id); file != nil {
		log, err = file.Log()
	}
	if err == nil {
		query.HeadBytes, query.TailBytes = min(query.HeadBytes, maxRead), min(query.TailBytes, maxRead)
		excerpt, err = log.Read(ctx, query)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// The file may also go in the middle of a read.
		return nil, status.Errorf(codes.NotFound, "%s no longer has this output", r.Name)
	case errors.Is(err, output.ErrDropped):
		return nil, status.Error(codes.DataLoss, err.Error())
	case err == nil && query.ProbeInput && !excerpt.Complete:
		if run := r.find(id); run != nil {
			excerpt.WaitingForInput = run.waitsForInput()
		}
	}
	return excerpt, err
}

// steer serves the calls that need a running process.
func (r *Runner) steer(ctx context.Context, call *pb.Call, reply *pb.Reply) error {
	run := r.find(call.RunId)
	if run == nil {
		return errEnded
	}
	select {
	case <-run.launched:
	case <-ctx.Done():
		return ctx.Err()
	}
	process := run.current()
	if process == nil {
		return errEnded
	}
	switch operation := call.Operation.(type) {
	case *pb.Call_Input:
		process.touched.Store(&touch{time.Now(), run.log.Total()})
		return process.accept(ctx, operation.Input)
	case *pb.Call_Signal:
		return run.signal(operation.Signal)
	case *pb.Call_Screen:
		if process.terminal != nil {
			run.awaitQuiet(ctx, process)
			screen := process.terminal.Screen()
			state := &pb.ScreenState{Screen: screenMessage(screen), Offset: screen.Fed, WaitingForInput: run.waitsForInput()}
			if reply.Result = (&pb.Reply_Screen{Screen: state}); operation.Screen {
				state.Repaint = screen.Repaint
			}
			return nil
		}
	case *pb.Call_Timeline:
		reply.Result = &pb.Reply_Timeline{Timeline: process.timeline.message()}
		return nil
	case *pb.Call_Resize:
		if process.terminal != nil {
			process.touched.Store(&touch{time.Now(), run.log.Total()})
			before, err := process.resize(operation.Resize)
			reply.Result = &pb.Reply_Screen{Screen: &pb.ScreenState{Screen: &pb.Screen{Size: before}}}
			return err
		}
	}
	return status.Errorf(codes.Unimplemented, "%s does not know this call: upgrade it", r.Name)
}

// A program has finished reacting once it has been quiet for quietTime. It gets
// reactionWait to begin, and is not waited for beyond settleWait after its input.
const (
	quietTime    = 30 * time.Millisecond
	reactionWait = 100 * time.Millisecond
	settleWait   = 300 * time.Millisecond
)

// awaitQuiet lets a program redraw after an input or a resize, so that its screen shows the effect.
func (r *run) awaitQuiet(ctx context.Context, process *process) {
	touched := *process.touched.Load()
	ctx, cancel := context.WithDeadline(ctx, touched.at.Add(settleWait))
	defer cancel()
	for seen := touched.total; ctx.Err() == nil; {
		patience := quietTime
		if seen == touched.total {
			patience = reactionWait
		}
		bounded, cancel := context.WithTimeout(ctx, patience)
		excerpt, err := r.log.Read(bounded, &pb.OutputQuery{WaitBeyond: &seen})
		if cancel(); err != nil || excerpt.Complete {
			return
		}
		seen = excerpt.TotalBytes
	}
}
