package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/reins/reins/gateway/commands"
	"github.com/reins/reins/gateway/hosts"
	"github.com/reins/reins/gateway/registry"
	"github.com/reins/reins/gateway/replicas"
	"github.com/reins/reins/gateway/workloads"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/rpc"
)

// replicaDoors are where the other replicas reach this one. They learn the ports from the database.
type replicaDoors struct {
	grpcListener, httpListener net.Listener
	typed                      *grpc.Server
	web                        *http.Server
	// endWatches ends the HTTP requests that would never finish by themselves.
	endWatches context.CancelFunc
}

// drainPatience lets a foreground command yield, and is within Kubernetes's default grace period.
const drainPatience = 20 * time.Second

// listenForReplicas returns nil unless this gateway is one of several.
func listenForReplicas(ctx context.Context) (_ *replicaDoors, address string, err error) {
	host, err := home.ReplicaAddress()
	if host == "" || err != nil {
		return nil, "", err
	}
	d, anyPort := &replicaDoors{}, net.JoinHostPort(host, "0")
	if d.grpcListener, err = new(net.ListenConfig).Listen(ctx, "tcp", anyPort); err == nil {
		d.httpListener, err = new(net.ListenConfig).Listen(ctx, "tcp", anyPort)
	}
	if err != nil {
		return nil, "", fmt.Errorf("$%s: %w", home.ReplicaVariable, err)
	}
	return d, replicas.Ports{GRPC: d.grpcListener.Addr().String(), HTTP: d.httpListener.Addr().String()}.String(), nil
}

// serveWeb lets the other replicas reach the HTTP door.
func (d *replicaDoors) serveWeb(credentials *tls.Config, door *http.Server) {
	routes := door.Handler
	var watches context.Context
	watches, d.endWatches = context.WithCancel(context.Background())
	door.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(watches, cancel)()
			r = r.WithContext(ctx)
		}
		routes.ServeHTTP(w, r)
	})
	d.httpListener = tls.NewListener(d.httpListener, credentials)
	d.web = &http.Server{
		ReadHeaderTimeout: door.ReadHeaderTimeout, IdleTimeout: door.IdleTimeout, ErrorLog: door.ErrorLog,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if rpc.FromGateway(r.TLS) {
				door.Handler.ServeHTTP(w, r)
			} else {
				http.Error(w, "this port is for the gateway's replicas", http.StatusForbidden)
			}
		}),
	}
}

// finishCalls takes no more HTTP requests, and waits for those in progress: unlike gRPC's, their callers don't rejoin.
func (d *replicaDoors) finishCalls(ctx context.Context, door *http.Server) {
	ctx, cancel := context.WithTimeout(ctx, drainPatience)
	defer cancel()
	d.endWatches()
	var closing sync.WaitGroup
	for _, server := range []*http.Server{door, d.web} {
		closing.Go(func() { _ = server.Shutdown(ctx) })
	}
	closing.Wait()
}

// replicaService implements ReplicaService.
type replicaService struct {
	*replicas.Router
	*commands.Service
}

// adopter applies to the runs that it takes over the revocations that came while no gateway had them.
type adopter struct {
	hosts.Observer
	core *commands.Service
}

func (a adopter) Adopt(host *hosts.Host) error {
	err := a.Observer.Adopt(host)
	if host.Running.Load() > 0 {
		a.stopRevoked(slices.DeleteFunc(a.core.Registry.Live(), func(run *registry.Run) bool { return run.Host != host }))
	}
	return err
}

func (a adopter) stopRevoked(runs []*registry.Run) {
	settings := a.core.Hosts.Settings()
	for _, run := range runs {
		if record := run.Record(); a.core.Hosts.Members.Get(record.LoginId).GetRevokedAt() != nil || workloads.Unmapped(record, settings) {
			run.Stop(&pb.Stop{})
		}
	}
}

// registrars offers a service on each of several servers.
type registrars []grpc.ServiceRegistrar

func (all registrars) RegisterService(description *grpc.ServiceDesc, service any) {
	for _, server := range all {
		server.RegisterService(description, service)
	}
}
