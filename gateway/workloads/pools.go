package workloads

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reins/reins/gateway/audit"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// nodeName takes nothing from the node's own word.
func nodeName(proven pod, account config.ServiceAccount) (string, error) {
	const maxName = 64
	name := proven.name
	switch {
	case proven.name == "" || proven.uid == "":
		return "", rpc.Denied("a node needs a token that is bound to its pod, as a projected one is")
	case account.PerNode && proven.node == "":
		return "", rpc.Denied("the pool %s is perNode, and the token names no Kubernetes node: that needs Kubernetes 1.30", account.Pool)
	case account.PerNode:
		name = account.Pool + "-" + proven.node
	}
	if sum := digest(name); len(name) > maxName {
		name = name[:maxName-len(sum)-1] + "-" + sum
	}
	return name, nil
}

func (s *Service) connected(id string) bool { return s.Hosts.Connected(s.Hosts.Node(id)) }

// join gives a pod the same id each time, so that a restarted container keeps its conversations.
func (s *Service) join(ctx context.Context, proven pod, account config.ServiceAccount, signing *x509.CertificateRequest) (*pb.ExchangeTokenResponse, error) {
	name, err := nodeName(proven, account)
	if err != nil {
		return nil, err
	}
	id := identity.ID{Role: identity.Node, Name: digest(account.Pool + "/" + name + "/" + proven.uid)}
	member, err := s.Hosts.Members.Seat(&pb.Actor{Id: id.String(), LoginId: accountPrefix + proven.account, Address: rpc.PeerAddress(ctx)}, &pb.Member{
		Id: id.Name, Role: string(id.Role), Name: name, Labels: account.Labels, PublicKey: signing.RawSubjectPublicKeyInfo,
		Pod: &pb.Member_Pod{Pool: account.Pool, ServiceAccount: proven.account, Name: proven.name},
	}, s.connected)
	if err != nil {
		return nil, err
	}
	certificate, err := s.Authority.IssueMember(id, member.Id, signing.PublicKey)
	return &pb.ExchangeTokenResponse{Certificate: certificate, Member: member}, err
}

func mapped(member *pb.Member, settings *config.Config) bool {
	return settings.Workloads.ServiceAccounts[member.Pod.ServiceAccount].Pool == member.Pod.Pool
}

// checkNode refuses a pool's node whose mapping is gone, or whose pod has joined with another key since.
func (s *Service) checkNode(ctx context.Context, id string) error {
	switch member := s.Hosts.Members.Get(id); {
	case member.GetPod() == nil:
	case !mapped(member, s.Settings()):
		return unauthenticated("the service account %s is no longer in the pool %s", member.Pod.ServiceAccount, member.Pod.Pool)
	case !bytes.Equal(member.PublicKey, rpc.PeerCertificate(ctx).RawSubjectPublicKeyInfo):
		return unauthenticated("another process has joined as node %s", member.Name)
	}
	return nil
}

// LeavePool implements WorkloadService.
func (s *Service) LeavePool(ctx context.Context, request *pb.LeavePoolRequest) (_ *pb.LeavePoolResponse, err error) {
	id, members := identity.CallerFrom(ctx).Member, s.Hosts.Members
	switch {
	case members.Get(id).GetPod() == nil:
		err = rpc.Denied("this node is in no pool")
	case request.Gone:
		err = members.Remove(id, "left its pool", func(*pb.Member) bool { return true })
	default:
		_, err = members.Change(audit.By(ctx), id, func(member *pb.Member) error {
			member.Draining, member.Pod.Leaving = true, true
			return nil
		})
	}
	return &pb.LeavePoolResponse{}, err
}

// gardener is what one look at the pools leaves for the next.
type gardener struct {
	settings *config.Config
	lookedAt time.Time
	// away has, by id, when this replica first found a node without a link since it last had one.
	away map[string]absence
}

type absence struct{ since, lastLink time.Time }

func (g *gardener) due(settings *config.Config, patience time.Duration) bool {
	const looks = 8
	if settings == g.settings && time.Since(g.lookedAt) < patience/looks {
		return false
	}
	g.settings, g.lookedAt = settings, time.Now()
	return true
}

// tendPools removes the nodes that are unmapped or have stayed away, and gives the others their pool's labels.
func (s *Service) tendPools(g *gardener) (failure error) {
	members, before := s.Hosts.Members, g.away
	g.away = map[string]absence{}
	for _, member := range members.List() {
		if member.Pod == nil {
			continue
		}
		away := absence{time.Now(), lastLink(member)}
		if earlier, was := before[member.Id]; was && earlier.lastLink.Equal(away.lastLink) {
			away = earlier
		}
		if !s.connected(member.Id) {
			g.away[member.Id] = away
		}
		var err error
		switch labels := g.settings.Workloads.ServiceAccounts[member.Pod.ServiceAccount].Labels; {
		// Another replica may have admitted it by settings that have yet to arrive here.
		case !mapped(member, g.settings) && s.Hosts.Node(member.Id).Link() != nil:
			err = members.Remove(member.Id, "its service account is no longer in the pool", func(now *pb.Member) bool { return !mapped(now, s.Settings()) })
		case time.Since(away.since) > s.Hosts.Patience():
			err = members.Remove(member.Id, "pruned, as it stayed away", func(now *pb.Member) bool { return lastLink(now).Equal(away.lastLink) && !s.connected(now.Id) })
		case !maps.Equal(member.Labels, labels) && s.Hosts.Node(member.Id).Link() != nil:
			_, err = members.Change(nil, member.Id, func(member *pb.Member) error {
				member.Labels = labels
				return nil
			})
		}
		failure = cmp.Or(failure, err)
	}
	s.Hosts.ForgetDeparted()
	return failure
}

func lastLink(member *pb.Member) time.Time {
	return slices.MaxFunc([]time.Time{member.JoinedAt.AsTime(), member.ConnectedAt.AsTime()}, time.Time.Compare)
}
