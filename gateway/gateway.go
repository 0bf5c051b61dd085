// Package gateway puts the gateway together. An exec comes in by a door
// (httpdoor and tools, or gRPC), is checked in commands, placed by routing,
// stored in registry, and reaches its host through hosts.
package gateway

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/reflection"

	"github.com/reins/reins/gateway/admin"
	"github.com/reins/reins/gateway/approvals"
	"github.com/reins/reins/gateway/audit"
	"github.com/reins/reins/gateway/commands"
	"github.com/reins/reins/gateway/conversations"
	"github.com/reins/reins/gateway/egress"
	"github.com/reins/reins/gateway/grants"
	"github.com/reins/reins/gateway/hosts"
	"github.com/reins/reins/gateway/httpdoor"
	"github.com/reins/reins/gateway/members"
	"github.com/reins/reins/gateway/monitor"
	"github.com/reins/reins/gateway/people"
	"github.com/reins/reins/gateway/provision"
	"github.com/reins/reins/gateway/registry"
	"github.com/reins/reins/gateway/replicas"
	"github.com/reins/reins/gateway/sandboxadmin"
	"github.com/reins/reins/gateway/sandboxes"
	"github.com/reins/reins/gateway/schema"
	"github.com/reins/reins/gateway/tokens"
	"github.com/reins/reins/gateway/tools"
	"github.com/reins/reins/gateway/workloads"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/metrics"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/servermetrics"
	"github.com/reins/reins/services/store"
	"github.com/reins/reins/services/ticket"
	"github.com/reins/reins/services/tracing"
)

const expireEvery = time.Minute

// Serve runs the gateway until ctx ends. Commands go on without it.
func Serve(ctx context.Context, instance *daemon.Instance) error {
	dir, log := instance.Home, instance.Log
	file := config.Open(string(dir))
	settings, err := file.Current()
	if err != nil {
		return err
	}
	defer file.Follow()()
	set, err := metrics.Serve(ctx, instance)
	if err != nil {
		return err
	}
	defer set.Close()
	tracer := tracing.Open(ctx, daemon.Gateway, log)
	defer tracer.Close()
	authority, err := identity.OpenAuthority(dir.Identity(), identity.Gateway, identity.Approver, identity.Node, identity.Operator)
	if err != nil {
		return err
	}
	credentials, err := identity.LocalFiles(dir.Identity(), identity.Gateway).ServerTLS(func() { renew(authority, log) })
	if err != nil {
		return err
	}
	hashKey, err := loadHashKey(dir)
	if err != nil {
		return err
	}
	siblings, address, err := listenForReplicas(ctx)
	if err != nil {
		return err
	}
	db, err := database(instance).Open(ctx, address, settings().Gateway.ReplicaSilence)
	if err != nil {
		return err
	}
	defer db.Close()
	trail := audit.New(db, hashKey, log)
	defer trail.Seal()
	bearers, err := tokens.Open(ctx, db, trail)
	if err != nil {
		return err
	}
	joined, err := members.Open(ctx, db, authority, trail.Entry)
	if err != nil {
		return err
	}
	granted, err := grants.Open(ctx, db, trail)
	if err != nil {
		return err
	}
	placed, err := conversations.Open(ctx, db)
	if err != nil {
		return err
	}
	approver, err := rpc.Dial(daemon.Approver.Address(dir), identity.LocalFiles(dir.Identity(), identity.Gateway).ClientTLS(identity.Approver), rpc.WithPings())
	if err != nil {
		return err
	}
	defer approver.Close()

	asked := ctx
	ctx, shutDown := db.Serving(context.WithoutCancel(ctx))
	defer shutDown()
	links := &hosts.Server{Local: localHost(dir), Members: joined, Settings: settings, Log: log}
	var router *replicas.Router
	if siblings != nil {
		links.Replica = db.Replica()
		router = replicas.NewRouter(links.Replica, identity.LocalFiles(dir.Identity(), identity.Gateway).ClientTLS(identity.Gateway))
	}
	approverKey := func() (ed25519.PublicKey, error) { return ticket.PublicKey(dir.Approver()) }
	jails := &sandboxes.Manager{Home: dir, Authority: authority, ApproverKey: approverKey, Hosts: links, Settings: settings}
	jails.Adopt()
	if err := jails.OpenPods(log); err != nil {
		return err
	}
	links.SandboxAlive, links.SandboxOutOfMemory = jails.Alive, jails.OutOfMemory
	rules := config.OpenApprovalsText(string(dir))
	defer rules.Follow()()
	core := &commands.Service{Settings: file, Hosts: links, Sandboxes: jails, Approvals: rules, Conversations: placed, Grants: granted, Audit: trail, HashKey: hashKey, Replicas: router}
	core.Monitor = monitor.New(set, tracer, log)
	broker := approvals.New(approver, core.Permit, log)
	runs, err := registry.Open(ctx, db, links.Replica, links.Find, broker, trail, core.Monitor, log)
	if err != nil {
		return err
	}
	defer runs.Close()
	policies := trail.WatchPolicy(file, rules, runs)
	trail.CommandOf = runs.CommandOf
	trail.BeforeReading(runs.AuditStarts, policies.Look, audit.FromApprover(approver))
	core.Registry = runs
	heir := adopter{policies, core}
	links.Start(ctx, heir)
	exposeState(set, dir, db, core, settings())
	joined.OnRevoke(core.Dismiss)
	toolbox := &tools.Service{Commands: core, Settings: settings}

	persons := &people.Service{DB: db, Authority: authority, Members: joined, Roster: pb.NewRosterServiceClient(approver), Settings: settings}
	pods := workloads.New(workloads.Config{Authority: authority, Hosts: links, Settings: settings, Others: persons.Admit, Dismiss: core.Dismiss, Log: log})
	// From here on, both kinds of revocation are followed.
	heir.stopRevoked(runs.Live())
	outer, inner := slices.Concat(servermetrics.Interceptors(set), trail.Interceptors()), slices.Concat(tracer.Interceptors(), router.Forwarding())
	doors := &doors{typed: rpc.NewServer(credentials, pods.Admit, log, outer, inner), siblings: siblings, quiesce: runs.Quiesce, drain: links.Drain}
	reflection.Register(doors.typed)
	server := registrars{doors.typed}
	if siblings != nil {
		siblings.typed = rpc.NewReplicaServer(credentials, log, tracer.Interceptors()...)
		pb.RegisterReplicaServiceServer(siblings.typed, replicaService{router, core})
		server = append(server, siblings.typed)
	}
	pb.RegisterWorkloadServiceServer(server, pods)
	pb.RegisterPeopleServiceServer(server, persons)
	pb.RegisterExecServiceServer(server, core)
	pb.RegisterProcessServiceServer(server, core)
	pb.RegisterToolServiceServer(server, toolbox)
	pb.RegisterHistoryServiceServer(server, commands.History{Commands: core})
	pb.RegisterAuditServiceServer(server, trail)
	pb.RegisterAdminServiceServer(server, persons.Bound(&admin.Service{
		Commands: core, Tokens: bearers, Authority: authority, Listening: func() *net.TCPAddr { return doors.listening },
		ApproverKey: approverKey, Policies: policies,
	}))
	pb.RegisterPairingServiceServer(server, provision.Certifying(joined, authority))
	pb.RegisterLinkServiceServer(server, links)
	// Any command in a sandbox can reach this one, so it serves nothing else.
	doors.inward, doors.listenInward = rpc.NewServer(credentials, joined.Admit, log, nil, router.Forwarding()), jails.Listen
	pb.RegisterLinkServiceServer(doors.inward, links)
	network := &egress.Service{Sandboxes: jails, Log: log}
	pb.RegisterSandboxLinkServiceServer(doors.inward, network)
	if siblings != nil {
		pb.RegisterSandboxLinkServiceServer(siblings.typed, network)
	}
	pb.RegisterSandboxServiceServer(server, &sandboxadmin.Service{Commands: core, Network: network, Audit: trail})
	doors.web = (&httpdoor.Door{Tools: toolbox, Commands: core, Tokens: bearers, Workloads: pods, Settings: settings, Replicas: router, Log: log}).NewServer()

	var chores sync.WaitGroup
	defer chores.Wait()
	chores.Go(func() { trail.Run(ctx, func() time.Duration { return settings().Limits.AuditRetention }) })
	chores.Go(func() { pods.Run(ctx) })
	chores.Go(func() { policies.Run(ctx) })
	chores.Go(func() { broker.Tidy(ctx, runs) })
	chores.Go(func() { maintain(ctx, runs, placed, jails, authority, settings, log) })
	if jails.Pods != nil {
		pb.RegisterPodServiceServer(doors.inward, jails.Pods)
		chores.Go(func() { jails.Pods.Run(ctx) })
	}
	if siblings != nil {
		siblings.serveWeb(credentials, doors.web)
		chores.Go(func() { router.Run(ctx) })
		chores.Go(func() { links.Tend(ctx, runs.Survey) })
	}
	return doors.serve(ctx, asked.Done(), shutDown, instance, settings().Gateway)
}

func database(instance *daemon.Instance) store.Service {
	return store.Service{Name: "gateway", Home: instance.Home, Migrations: schema.Migrations, Log: instance.Log, Waiting: instance.AnnounceWait}
}

// Database returns the gateway's, for what is done in place of serving.
func Database(instance *daemon.Instance) daemon.Database { return database(instance) }

// maintain expires old runs and renews certificates until ctx ends.
func maintain(ctx context.Context, runs *registry.Registry, placed *conversations.Settings, jails *sandboxes.Manager, authority *identity.Authority, settings func() *config.Config, log hclog.Logger) {
	for {
		limits := settings().Limits
		if err := errors.Join(runs.Expire(time.Now(), limits), placed.ExpirePins(time.Now()), jails.Prune(ctx, time.Now())); err != nil {
			log.Error("could not expire old runs", "error", err)
		}
		renew(authority, log)
		select {
		case <-time.After(min(expireEvery, max(limits.OutputRetention, time.Second))):
		case <-ctx.Done():
			return
		}
	}
}

func renew(authority *identity.Authority, log hclog.Logger) {
	if err := authority.Renew(); err != nil {
		log.Error("could not renew the local certificates", "error", err)
	}
}

// loadHashKey keeps the key apart from the database, so that a copy of that alone tells nothing.
func loadHashKey(dir home.Dir) ([]byte, error) {
	path := daemon.IdentityPath(dir, daemon.HashKeyFile)
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key = []byte(rand.Text())
		err = home.WriteFile(path, key)
	}
	return key, err
}
