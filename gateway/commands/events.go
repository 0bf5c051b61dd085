package commands

import (
	"cmp"
	"context"

	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

// eventChars is the budget of the output in an event.
const eventChars = 2000

// WatchEvents streams the ends of the caller's sessions.
func (s *Service) WatchEvents(request *pb.WatchEventsRequest, stream pb.ProcessService_WatchEventsServer) error {
	return s.Watch(stream.Context(), request, stream.Send)
}

// Watch is WatchEvents for any door. It returns only with an error.
func (s *Service) Watch(ctx context.Context, request *pb.WatchEventsRequest, send func(*pb.WatchEventsResponse) error) error {
	c, err := s.processCall(ctx)
	if err != nil {
		return err
	}
	sessionKey := c.SessionKey
	if request.SessionKey != "" {
		if sessionKey, err = c.conversation(request.SessionKey); err != nil {
			return err
		}
	}
	cursor, err := s.Registry.LastEvent(ctx)
	if err != nil {
		return err
	}
	if request.Cursor != nil {
		if *request.Cursor < 0 || *request.Cursor > cursor {
			return rpc.Invalid("cursor %d is not one that this gateway gave out: pass 0 for all events", *request.Cursor)
		}
		cursor = *request.Cursor
	}
	if err := send(&pb.WatchEventsResponse{Cursor: cursor}); err != nil {
		return err
	}
	more, stop := s.Registry.Subscribe(c.AgentID, sessionKey)
	defer stop()
	for {
		page, err := s.Registry.Events(ctx, c.AgentID, sessionKey, cursor)
		if err != nil {
			return err
		}
		for _, event := range page.Events {
			if !c.owns(event.Run.Record()) {
				continue
			}
			message, err := describeEvent(ctx, event)
			if err == nil {
				err = send(message)
			}
			if err != nil {
				return err
			}
		}
		if cursor = page.Next; len(page.Events) == 0 {
			select {
			case <-more:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

func describeEvent(ctx context.Context, event registry.Event) (*pb.WatchEventsResponse, error) {
	if event.Exited {
		run, err := report(ctx, event.Run, eventChars)
		return &pb.WatchEventsResponse{Cursor: event.Cursor, Event: &pb.WatchEventsResponse_Exited{Exited: run}}, err
	}
	record := event.Run.Record()
	approval := &pb.ApprovalEvent{Run: describe(record)}
	if event.Resolved {
		// The event is stored a moment before an ending run shows it.
		approval.Resolution = cmp.Or(record.Approval.GetResolution(), &pb.Resolution{Decision: pb.Decision_DECISION_WITHDRAWN})
	}
	return &pb.WatchEventsResponse{Cursor: event.Cursor, Event: &pb.WatchEventsResponse_Approval{Approval: approval}}, nil
}
