// Package sandboxadmin is what operators ask of sandboxes. No agent's credential reaches it.
package sandboxadmin

import (
	"context"
	"math"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/audit"
	"github.com/reins/reins/gateway/commands"
	"github.com/reins/reins/gateway/egress"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
	"github.com/reins/reins/services/tunnel"
)

// Service implements SandboxService.
type Service struct {
	Commands *commands.Service
	Network  *egress.Service
	Audit    *audit.Log

	forwards forwardLog
}

// ListSandboxes lists those that run.
func (s *Service) ListSandboxes(context.Context, *pb.ListSandboxesRequest) (*pb.ListSandboxesResponse, error) {
	records, response := s.Commands.Sandboxes.List(), &pb.ListSandboxesResponse{}
	slices.SortStableFunc(records, func(a, b sandbox.Record) int { return a.StartedAt.Compare(b.StartedAt) })
	for _, record := range records {
		host := s.Commands.Hosts.Sandbox(record.ID)
		response.Sandboxes = append(response.Sandboxes, &pb.Sandbox{
			Id: record.ID, Owner: rpc.Text(record.Owner), Backend: record.Backend, WorkspaceAccess: record.WorkspaceAccess, Workspace: rpc.Text(record.Workspace),
			Pid: int32(record.Pid), StartedAt: timestamppb.New(record.StartedAt),
			Running: host.Running.Load() + host.RunningElsewhere.Load(), AllowHosts: s.Commands.Sandboxes.AllowHosts(record.ID),
		})
	}
	return response, nil
}

// Recreate ends sandboxes side by side.
func (s *Service) Recreate(ctx context.Context, request *pb.RecreateRequest) (*pb.RecreateResponse, error) {
	if request.All == (request.Id != "") {
		return nil, rpc.Invalid("give either --all or an id from `reins sandbox list`")
	} else if !request.All {
		return &pb.RecreateResponse{}, s.recreate(ctx, request.Id)
	}
	var stopping errgroup.Group
	for _, record := range s.Commands.Sandboxes.List() {
		stopping.Go(func() error { return s.recreate(ctx, record.ID) })
	}
	return &pb.RecreateResponse{}, stopping.Wait()
}

func (s *Service) recreate(ctx context.Context, id string) error {
	err := s.Commands.Sandboxes.Stop(ctx, id)
	if err == nil {
		s.Audit.Note(&pb.AuditEntry{Kind: pb.AuditKind_AUDIT_KIND_SANDBOX_RECREATED, Actor: audit.By(ctx), Target: id})
	}
	return err
}

// Trust lets the host's policy rely on a folder again.
func (s *Service) Trust(ctx context.Context, request *pb.TrustRequest) (*pb.TrustResponse, error) {
	folder := string(request.Folder)
	if !filepath.IsAbs(folder) {
		return nil, rpc.Invalid("give the folder's absolute path, not %.200q", folder)
	}
	return &pb.TrustResponse{}, s.Commands.Sandboxes.Trust(ctx, folder, func() error {
		return s.Audit.Write(&pb.AuditEntry{Kind: pb.AuditKind_AUDIT_KIND_SANDBOX_TRUSTED, Actor: audit.By(ctx), Target: rpc.Text(folder)})
	})
}

// Explain says where a conversation's commands run, and why.
func (s *Service) Explain(ctx context.Context, request *pb.ExplainRequest) (*pb.ExplainResponse, error) {
	return s.Commands.Explain(ctx, request)
}

// Forward connects to a port inside a sandbox.
func (s *Service) Forward(stream pb.SandboxService_ForwardServer) error {
	open, err := tunnel.Opening(stream)
	switch {
	case err != nil:
		return err
	case open.Port == 0 || open.Port > math.MaxUint16:
		return rpc.Invalid("a port is a number from 1 to 65535")
	case !s.Commands.Sandboxes.Alive(open.Id):
		return rpc.Conflict("sandbox %.60q does not run: see `reins sandbox list`", open.Id)
	}
	bounded, cancel := context.WithTimeout(stream.Context(), tunnel.DialPatience)
	defer cancel()
	link, err := s.Commands.Hosts.Sandbox(open.Id).AwaitLink(bounded)
	if err != nil {
		return err
	}
	if err := s.forwards.note(s.Audit, audit.By(stream.Context()), open); err != nil {
		return err
	}
	return s.Network.Forward(stream.Context(), stream, open.Id, open.Port, link.Send)
}
