package commands

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/registry"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/auditentry"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

const (
	defaultHistoryPage = 50
	maxHistoryPage     = 500
)

// History implements HistoryService. It never attaches to a run, so no agent can tell that it looks.
type History struct{ Commands *Service }

func details(record *pb.RunRecord) *pb.RunDetails {
	return &pb.RunDetails{
		Run: describe(record), AgentId: record.AgentId, Actor: record.Actor, Ruling: record.Ruling, Resolution: record.Approval.GetResolution(),
		CreatedAt: record.CreatedAt, EndedAt: record.EndedAt, Background: record.Background, Host: registry.HostLabel(record), EnvNames: record.EnvNames,
	}
}

func wholeDetails(record *pb.RunRecord) *pb.RunDetails {
	whole := details(record)
	whole.Run.Command = record.Command
	return whole
}

func (h History) find(ctx context.Context, id string) (*registry.Run, error) {
	if err := checkName("the run's id", id); err != nil {
		return nil, err
	}
	run, err := h.Commands.Registry.Find(ctx, strings.ToLower(strings.TrimSpace(id)))
	if err == nil && run == nil {
		err = status.Errorf(codes.NotFound, "there is no run %.60q: it may have been refused, or be older than limits.recordRetentionSeconds", id)
	}
	return run, err
}

// SearchRuns returns a page.
func (h History) SearchRuns(ctx context.Context, request *pb.SearchRunsRequest) (*pb.SearchRunsResponse, error) {
	limit := int(cmp.Or(request.Limit, defaultHistoryPage))
	if limit < 0 || limit > maxHistoryPage {
		return nil, rpc.Invalid("limit is %d: give 1 to %d", limit, maxHistoryPage)
	} else if err := cmp.Or(checkName("text", request.Text), checkName("cursor", request.Cursor)); err != nil {
		return nil, err
	}
	filter, page := newRunFilter(request), &pb.SearchRunsResponse{}
	search := registry.Search{
		Before: request.Cursor, Since: request.Since.AsTime(), MayMatch: filter.mayMatch,
		Unfinished: request.Status == pb.RunStatus_RUN_STATUS_RUNNING || request.Status == pb.RunStatus_RUN_STATUS_APPROVAL_PENDING,
		Take: func(record *pb.RunRecord) bool {
			if !filter.matches(record) {
				return true
			}
			if found := details(record); request.Status == pb.RunStatus_RUN_STATUS_UNSPECIFIED || request.Status == found.Run.Status {
				page.Runs = append(page.Runs, found)
			}
			return len(page.Runs) < limit
		},
	}
	if request.Until != nil {
		search.Until = request.Until.AsTime()
	}
	var err error
	if page.Cursor, err = h.Commands.Registry.Search(ctx, search); page.Cursor != "" {
		page.SearchedTo = timestamppb.New(registry.TimeOf(page.Cursor))
	}
	return page, err
}

// runFilter is a search's conditions on text, in lower case where case does not count.
type runFilter struct {
	agent, conversation, host string
	words                     []string
	// lowered is a buffer.
	lowered []byte
}

func newRunFilter(request *pb.SearchRunsRequest) *runFilter {
	return &runFilter{
		agent: strings.ToLower(request.AgentId), conversation: request.SessionKey, host: strings.ToLower(request.Host),
		words: strings.Fields(strings.ToLower(request.Text)),
	}
}

// mayMatch looks for the filter's texts anywhere in a record's bytes.
func (f *runFilter) mayMatch(encoded []byte) bool {
	host, _, _ := strings.Cut(f.host, " ")
	for _, exact := range [...]string{f.agent, f.conversation, host} {
		if !bytes.Contains(encoded, []byte(exact)) {
			return false
		}
	}
	if len(f.words) == 0 {
		return true
	}
	f.lowered = append(f.lowered[:0], encoded...)
	for i, char := range f.lowered {
		if 'A' <= char && char <= 'Z' {
			f.lowered[i] += 'a' - 'A'
		}
	}
	return !slices.ContainsFunc(f.words, func(word string) bool {
		isASCII := utf8.RuneCountInString(word) == len(word)
		return isASCII && !bytes.Contains(f.lowered, []byte(word))
	})
}

func (f *runFilter) matches(record *pb.RunRecord) bool {
	if f.agent != "" && record.AgentId != f.agent || f.conversation != "" && record.SessionKey != f.conversation ||
		!auditentry.IsHost(registry.HostLabel(record), f.host) {
		return false
	} else if len(f.words) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join([]string{record.Command, record.Title, record.Cwd, record.Id}, "\n"))
	return !slices.ContainsFunc(f.words, func(word string) bool { return !strings.Contains(text, word) })
}

// GetRun returns one run.
func (h History) GetRun(ctx context.Context, request *pb.GetRunRequest) (*pb.GetRunResponse, error) {
	run, err := h.find(ctx, request.RunId)
	if err != nil {
		return nil, err
	}
	return &pb.GetRunResponse{Run: wholeDetails(run.Record())}, nil
}

// StopRun ends a run.
func (h History) StopRun(ctx context.Context, request *pb.StopRunRequest) (*pb.StopRunResponse, error) {
	run, err := h.find(ctx, request.RunId)
	if err != nil {
		return nil, err
	}
	if h.Commands.stop(ctx, &pb.Stop{Kill: request.Kill}, "kill", run); !awaitEnd(ctx, stopPatience, run) {
		return nil, notYetStopped(run)
	}
	return &pb.StopRunResponse{Run: wholeDetails(run.Record())}, nil
}

// StopConversation does what /stop does.
func (h History) StopConversation(ctx context.Context, request *pb.StopConversationRequest) (*pb.StopConversationResponse, error) {
	agent, err := identity.ParseName(request.AgentId)
	if err != nil {
		return nil, rpc.Invalid("agent: %v", err)
	}
	stopped, spared, err := h.Commands.StopConversation(ctx, agent, cmp.Or(request.SessionKey, identity.DefaultName))
	return &pb.StopConversationResponse{Stopped: int32(stopped), Spared: int32(spared)}, err
}

// StopAgent ends all of an agent's runs.
func (h History) StopAgent(ctx context.Context, request *pb.StopAgentRequest) (*pb.StopAgentResponse, error) {
	agent, err := identity.ParseName(request.AgentId)
	if err != nil {
		return nil, rpc.Invalid("agent: %v", err)
	}
	stopped, err := h.Commands.stopWhere(ctx, agent, "stop all of the agent", func(*pb.RunRecord) bool { return true })
	return &pb.StopAgentResponse{Stopped: int32(stopped)}, err
}
