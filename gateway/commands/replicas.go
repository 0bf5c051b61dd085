package commands

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// What concerns the runs of many hosts can't be forwarded whole, so each run's replica is asked for its part.

var errNoGatewayHost = rpc.Denied("this gateway has replicas, and so no machine of its own: use a sandbox or a node")

// stopWhere ends the agent's unfinished runs that wanted picks, and returns how many those were.
func (s *Service) stopWhere(ctx context.Context, agentID, how string, wanted func(*pb.RunRecord) bool) (int, error) {
	runs := slices.DeleteFunc(s.Registry.Live(), func(run *registry.Run) bool {
		record := run.Record()
		return record.AgentId != agentID || record.Outcome != nil || !wanted(record)
	})
	var stops errgroup.Group
	stops.Go(func() error { return s.stopAndWait(ctx, how, runs...) })
	far, err := s.Registry.Elsewhere(ctx, agentID)
	far = slices.DeleteFunc(far, func(record *pb.RunRecord) bool { return !wanted(record) })
	for _, record := range far {
		request := &pb.StopOwnRunRequest{RunId: record.Id, Why: how}
		stops.Go(func() error {
			return s.Replicas.Route(ctx, true, func() error {
				_, err := s.StopOwnRun(ctx, request)
				return err
			}, func(ctx context.Context, conn *grpc.ClientConn) error {
				_, err := pb.NewReplicaServiceClient(conn).StopOwnRun(rpc.OnBehalf(ctx), request)
				return err
			})
		})
	}
	return len(runs) + len(far), cmp.Or(stops.Wait(), err)
}

func (s *Service) stopAndWait(ctx context.Context, how string, runs ...*registry.Run) error {
	if s.stop(ctx, &pb.Stop{}, how, runs...); !awaitEnd(ctx, stopPatience, runs...) {
		return notYetStopped(runs[max(0, slices.IndexFunc(runs, func(run *registry.Run) bool { return run.Record().Outcome == nil }))])
	}
	return nil
}

// StopOwnRun implements its part of ReplicaService.
func (s *Service) StopOwnRun(ctx context.Context, request *pb.StopOwnRunRequest) (*pb.StopOwnRunResponse, error) {
	run, err := s.Registry.Find(ctx, request.RunId)
	if run != nil {
		err = s.stopAndWait(ctx, request.Why, run)
	}
	return &pb.StopOwnRunResponse{}, err
}

// refresh describes an unfinished session as its replica knows it, which is more than is stored. It returns nil if that does not answer.
func (s *Service) refresh(ctx context.Context, id string) (session *pb.Run) {
	request, response := &pb.DescribeRunRequest{RunId: id}, &pb.DescribeRunResponse{}
	_ = s.Replicas.Route(ctx, true, func() (err error) {
		response, err = s.DescribeRun(ctx, request)
		return err
	}, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		response, err = pb.NewReplicaServiceClient(conn).DescribeRun(ctx, request)
		return err
	})
	return response.GetRun()
}

// DescribeRun implements its part of ReplicaService. It also finds out whether the run waits for input, if its host answers.
func (s *Service) DescribeRun(ctx context.Context, request *pb.DescribeRunRequest) (*pb.DescribeRunResponse, error) {
	run, err := s.Registry.Find(ctx, request.RunId)
	if run == nil {
		return &pb.DescribeRunResponse{}, err
	}
	record := run.Record()
	session := describe(record)
	if record.Outcome == nil && (record.OpenStdin || record.Pty) && run.Host.Link() != nil {
		excerpt, _, _ := run.Read(ctx, &pb.OutputQuery{ProbeInput: true}, nil)
		session.WaitingForInput, session.TotalBytes = excerpt.GetWaitingForInput(), excerpt.GetTotalBytes()
	}
	return &pb.DescribeRunResponse{Run: session}, nil
}
