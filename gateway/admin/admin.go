// Package admin is what operators ask of the gateway. No agent's credential reaches it.
package admin

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/gateway/audit"
	"github.com/reins/reins/gateway/commands"
	"github.com/reins/reins/gateway/openclawdb"
	"github.com/reins/reins/gateway/tokens"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/version"
)

const (
	// An issued certificate can't be revoked, so it is short-lived.
	defaultCertificateLifetime = 24 * time.Hour
	maxCertificateLifetime     = 30 * 24 * time.Hour
	hostPatience               = 2 * time.Second
)

// Service implements AdminService.
type Service struct {
	Commands  *commands.Service
	Tokens    *tokens.Tokens
	Authority *identity.Authority
	Policies  *audit.PolicyWatch
	// ApproverKey and Listening are what a join code must hold.
	ApproverKey func() (ed25519.PublicKey, error)
	Listening   func() *net.TCPAddr
}

// Status reports on the gateway and its local host.
func (s *Service) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	response := &pb.StatusResponse{Version: version.String(), Running: int32(s.Commands.Registry.Running())}
	if problem := s.Commands.Settings.Problem(); problem != nil {
		response.Problems = append(response.Problems, rpc.Text(problem.Error()))
	}
	if link := s.Commands.Hosts.Local.Link(); link != nil {
		ctx, cancel := context.WithTimeout(ctx, hostPatience)
		defer cancel()
		reply, err := link.Host.Call(ctx, &pb.Call{Operation: &pb.Call_Problem{Problem: true}})
		response.HostConnected, response.HostContainment = err == nil, link.Containment
		if problem := reply.GetProblem(); problem != "" {
			response.Problems = append(response.Problems, problem)
		}
	}
	return response, nil
}

// Directive applies a chat directive.
func (s *Service) Directive(ctx context.Context, request *pb.DirectiveRequest) (*pb.DirectiveResponse, error) {
	sessionKey := cmp.Or(request.SessionKey, identity.DefaultName)
	switch words := append(strings.Fields(request.Text), ""); strings.ToLower(words[0]) {
	case "/exec":
		text, err := s.Commands.SetExec(ctx, sessionKey, request.RequestId, words[1:len(words)-1])
		return &pb.DirectiveResponse{Text: text}, err
	case "/elevated":
		text, err := s.Commands.SetElevated(ctx, sessionKey, strings.TrimSpace(strings.Join(words[1:], " ")))
		return &pb.DirectiveResponse{Text: text}, err
	case "/approve":
		return nil, rpc.Denied("a gateway can't decide: send /approve to the approver, as `reins directive` does")
	case "/stop":
		if words[1] != "" {
			return nil, rpc.Invalid("/stop takes no arguments")
		}
	default:
		return nil, rpc.Invalid("unknown directive %.60q: use /stop, /exec, /elevated or /approve", request.Text)
	}
	stopped, spared, err := s.Commands.StopConversation(ctx, identity.CallerFrom(ctx).AgentID, sessionKey)
	return &pb.DirectiveResponse{Text: fmt.Sprintf("Commands stopped: %d. Left running in the background: %d.", stopped, spared)}, err
}

// CheckPolicy makes a dry run.
func (s *Service) CheckPolicy(ctx context.Context, request *pb.CheckPolicyRequest) (*pb.CheckPolicyResponse, error) {
	return s.Commands.CheckPolicy(ctx, request)
}

// ReadOpenClawApprovals reads a database for `reins import openclaw`.
func (s *Service) ReadOpenClawApprovals(ctx context.Context, request *pb.ReadOpenClawApprovalsRequest) (*pb.ReadOpenClawApprovalsResponse, error) {
	document, err := openclawdb.ReadApprovals(ctx, request.Path)
	if err != nil {
		return nil, rpc.Invalid("%v", err)
	}
	return &pb.ReadOpenClawApprovalsResponse{Document: document}, nil
}

// CreateToken makes a bearer token.
func (s *Service) CreateToken(ctx context.Context, request *pb.CreateTokenRequest) (*pb.CreateTokenResponse, error) {
	agent, err := identity.ParseName(request.AgentId)
	if err != nil {
		return nil, rpc.Invalid("agent: %v", err)
	}
	if request.Ttl != nil && request.Ttl.AsDuration() <= 0 {
		return nil, rpc.Invalid("ttl must be above zero")
	}
	token, secret, err := s.Tokens.Create(audit.By(ctx), agent, request.SessionKey, request.RequireSandbox, request.Ttl.AsDuration())
	return &pb.CreateTokenResponse{Token: token, Secret: secret}, err
}

// ListTokens lists the tokens.
func (s *Service) ListTokens(context.Context, *pb.ListTokensRequest) (*pb.ListTokensResponse, error) {
	return &pb.ListTokensResponse{Tokens: s.Tokens.List()}, nil
}

// RevokeToken revokes a token.
func (s *Service) RevokeToken(ctx context.Context, request *pb.RevokeTokenRequest) (*pb.RevokeTokenResponse, error) {
	return &pb.RevokeTokenResponse{}, s.Tokens.Revoke(ctx, request.Id)
}

// IssueCertificate signs an agent's public key.
func (s *Service) IssueCertificate(ctx context.Context, request *pb.IssueCertificateRequest) (*pb.IssueCertificateResponse, error) {
	agent, err := identity.ParseName(request.AgentId)
	if err != nil {
		return nil, rpc.Invalid("agent: %v", err)
	}
	key, err := x509.ParsePKIXPublicKey(request.PublicKey)
	if err != nil {
		return nil, rpc.Invalid("public_key: %v", err)
	}
	lifetime := cmp.Or(request.Ttl.AsDuration(), defaultCertificateLifetime)
	if lifetime < 0 || lifetime > maxCertificateLifetime {
		return nil, rpc.Invalid("ttl must be above zero and at most %v, since a certificate can't be revoked", maxCertificateLifetime)
	}
	certificate, err := s.Authority.Confining(request.RequireSandbox).Issue(identity.ID{Role: identity.Agent, Name: agent}, key, lifetime)
	if err != nil {
		return nil, rpc.Conflict("%v", err)
	}
	if err := s.Commands.Audit.Write(&pb.AuditEntry{
		Kind: pb.AuditKind_AUDIT_KIND_CERTIFICATE_ISSUED, Actor: audit.By(ctx), AgentId: agent, Target: fmt.Sprintf("key sha256:%x", sha256.Sum256(request.PublicKey)),
		Detail: audit.Terms(timestamppb.New(time.Now().Add(lifetime)), request.RequireSandbox),
	}); err != nil {
		return nil, err
	}
	return &pb.IssueCertificateResponse{Certificate: certificate, Roots: s.Authority.Roots()}, nil
}
