// Package approver puts the approval service together. It never runs anything.
package approver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/reflection"

	"github.com/reins/reins/approver/console"
	"github.com/reins/reins/approver/queue"
	"github.com/reins/reins/approver/reviewer"
	"github.com/reins/reins/approver/roster"
	"github.com/reins/reins/approver/signin"
	"github.com/reins/reins/approver/trail"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/metrics"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/servermetrics"
	"github.com/reins/reins/services/store"
	"github.com/reins/reins/services/ticket"
	"github.com/reins/reins/services/tracing"
)

const (
	standardPort        = 7422
	standardConsolePort = 7423
)

// Serve runs the approver until ctx ends.
func Serve(ctx context.Context, instance *daemon.Instance) error {
	dir, log := instance.Home, instance.Log
	file := config.Open(string(dir))
	settings, err := file.Current()
	if err != nil {
		return err
	}
	deciders, err := identity.OpenAuthority(dir.Approver(), identity.Decider, identity.Approver)
	if err != nil {
		return err
	}
	key, err := ticket.OpenKey(dir.Approver())
	if err != nil {
		return err
	}
	files := identity.LocalFiles(dir.Identity(), identity.Approver)
	files.DeciderRoots = identity.LocalFiles(dir.Approver(), identity.Decider).Roots
	files.ForDeciders = identity.LocalFiles(dir.Approver(), identity.Approver).Cert
	credentials, err := files.ServerTLS(func() {
		if err := deciders.Renew(); err != nil {
			log.Error("could not renew the local certificate", "error", err)
		}
	})
	if err != nil {
		return err
	}
	set, err := metrics.Serve(ctx, instance)
	if err != nil {
		return err
	}
	defer set.Close()
	var active atomic.Bool
	exposeReplica(set, &active, file, files, settings().Approver.Console)
	tracer := tracing.Open(ctx, daemon.Approver, log)
	defer tracer.Close()
	db, err := openActive(ctx, instance, settings())
	if db == nil {
		return err
	}
	defer db.Close()
	ctx, stopServing := db.Serving(ctx)
	defer stopServing()
	gateway, err := rpc.Dial(daemon.Gateway.Address(dir), identity.LocalFiles(dir.Identity(), identity.Approver).ClientTLS(identity.Gateway), rpc.WithPings())
	if err != nil {
		return err
	}
	defer gateway.Close()
	audit := trail.New(db, gateway, log)
	requests, err := queue.Open(ctx, queue.Config{DB: db, Key: key, Settings: settings, Trail: audit, Log: log})
	if err != nil {
		return err
	}
	listener, err := instance.Listen(ctx, settings().Approver.GRPCListen, instance.Previous.GRPC, standardPort)
	if err != nil {
		return err
	}
	defer listener.Close()
	exposed := settings().Approver.Console
	webListener, localURL, err := instance.ListenWeb(ctx, exposed.Listen, standardConsolePort, exposed.TLS.CertFile, exposed.TLS.KeyFile)
	if err != nil {
		return fmt.Errorf("approver.listen or approver.tls: %w", err)
	}
	defer webListener.Close()
	people := &roster.Roster{DB: db, Authority: deciders, Address: listener.Addr().String(), Trail: audit}
	entrance := signin.New(signin.Config{
		DB: db, Gateway: gateway, GatewayAddress: daemon.Gateway.Address(dir), Roots: files.Roots, Settings: settings, LocalURL: localURL, LevelOf: people.LevelOf, Trail: audit, Log: log,
	})
	defer entrance.Close()
	people.Sessions = entrance
	chats := newChat(requests, entrance, audit)
	exposeActive(set, requests, chats)
	active.Store(true)
	web := entrance.Server(withCallbacks(console.New(console.Config{Queue: requests, Trail: audit, Settings: settings}), chats))
	if err := instance.Announce(daemon.Info{GRPC: daemon.DialAddress(listener), HTTP: localURL, Console: entrance.URL()}); err != nil {
		return err
	}

	server := rpc.NewServer(credentials, people.Admit, log, servermetrics.Interceptors(set), tracer.Interceptors())
	reflection.Register(server)
	pb.RegisterRosterServiceServer(server, people)
	pb.RegisterPairingServiceServer(server, people)
	pb.RegisterApprovalServiceServer(server, requests)
	pb.RegisterConsoleServiceServer(server, entrance)
	pb.RegisterChatServiceServer(server, chats)
	pb.RegisterTrailServiceServer(server, audit)
	ctx, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	workers.Go(func() {
		defer stop()
		err = server.Serve(listener)
	})
	workers.Go(func() { audit.Run(ctx) })
	workers.Go(func() { reviewer.Run(ctx, requests, settings, log) })
	workers.Go(func() { chats.Run(ctx) })
	workers.Go(func() {
		defer stop()
		if err := web.Serve(webListener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the console has stopped", "error", err)
		}
	})
	requests.Run(ctx)
	_ = web.Close()
	server.Stop()
	workers.Wait()
	if cause := context.Cause(ctx); errors.Is(cause, store.ErrFenced) {
		return cause
	}
	return err
}
