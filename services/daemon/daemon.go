// Package daemon is how the services of one machine find, start and stop each
// other: a lock that says a service runs, and a file that says where.
package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-hclog"

	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/seats"
)

// Service is the name of a service's program.
type Service string

// The services.
const (
	Gateway  Service = "reins-gateway"
	Host     Service = "reins-node"
	Approver Service = "reins-approver"
	// Node is reins-node as a paired node, which can share a home with a gateway's own Host.
	Node Service = "reins-node-paired"
)

// Info is what a service announces once it is ready. It stays after the
// service has stopped, which is how ports are remembered.
type Info struct {
	Pid  int    `json:"pid,omitempty"`
	GRPC string `json:"grpc,omitempty"`
	// HTTP is a base URL.
	HTTP string `json:"http,omitempty"`
	// Console is the address under which people open the approver's HTTP.
	Console string `json:"console,omitempty"`
	// Cgroup names the one below which a host's commands run.
	Cgroup string `json:"cgroup,omitempty"`
	// Shell is the path of a host's.
	Shell string `json:"shell,omitempty"`
	// Waiting is set in place of Pid while the service can't get ready.
	Waiting Waiting `json:"waiting,omitzero"`
}

// Waiting is a process that waits for its database.
type Waiting struct {
	Pid int    `json:"pid"`
	Why string `json:"why"`
}

func (s Service) lock(dir home.Dir, options ...flock.Option) *flock.Flock {
	return flock.New(filepath.Join(dir.Run(), string(s)+".lock"), options...)
}

// InfoFile holds the service's Info.
func (s Service) InfoFile(dir home.Dir) string { return filepath.Join(dir.Run(), string(s)+".json") }

// LogFile is where a service that `reins up` started writes its log.
func (s Service) LogFile(dir home.Dir) string { return filepath.Join(dir.Logs(), string(s)+".log") }

// Running reports whether a process holds the service's lock.
func (s Service) Running(dir home.Dir) bool {
	// It makes no file, which under sudo the service could not open.
	lock := s.lock(dir, flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	_ = lock.Close()
	return err == nil && !free
}

// Info returns the service's last announcement, or nothing.
func (s Service) Info(dir home.Dir) Info {
	var info Info
	if data, err := os.ReadFile(s.InfoFile(dir)); err != nil || json.Unmarshal(data, &info) != nil {
		return Info{}
	}
	return info
}

// Address returns a function that looks up the service's gRPC address.
func (s Service) Address(dir home.Dir) func() (string, error) {
	return func() (string, error) {
		if address := cmp.Or(s.Elsewhere(), s.Info(dir).GRPC); address != "" {
			return address, nil
		} else if Supervised(dir) {
			return "", fmt.Errorf("%s has not started in %s: see its log", s, dir)
		}
		return "", fmt.Errorf("%s has not run in %s: run `reins up`", s, dir)
	}
}

// Instance is the one running copy of a service in a home.
type Instance struct {
	Home home.Dir
	Log  hclog.Logger
	// Previous is what the last instance announced.
	Previous Info
	// Seats holds the connections of all its listeners.
	Seats *seats.Hall

	service Service
	lock    *flock.Flock
}

// Claim takes the service's lock until Close.
func (s Service) Claim(ctx context.Context, dir home.Dir, log hclog.Logger) (*Instance, error) {
	if err := dir.Create(); err != nil {
		return nil, err
	}
	// Running holds the lock for an instant, so one try is not enough.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := s.lock(dir)
	locked, err := lock.TryLockContext(ctx, time.Millisecond)
	if !locked && ctx.Err() != nil {
		// On a stalled machine the time may have passed without a single try.
		locked, err = lock.TryLock()
	}
	if err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is already running in %s", s, dir)
	}
	instance := &Instance{Home: dir, Log: log, Previous: s.Info(dir), Seats: seats.NewHall(), service: s, lock: lock}
	// The last instance's pid may be another process's by now.
	if starting := instance.Previous; starting.Pid != 0 || starting.Waiting.Pid != 0 {
		starting.Pid, starting.Waiting = 0, Waiting{}
		if err := instance.write(starting); err != nil {
			instance.Close()
			return nil, err
		}
	}
	return instance, nil
}

// Announce says that the service is ready, and where.
func (i *Instance) Announce(info Info) error {
	info.Pid = os.Getpid()
	i.Log.Info("ready", "pid", info.Pid, "grpc", info.GRPC, "http", info.HTTP)
	return i.write(info)
}

// AnnounceWait says why the service is not ready, and lets Down stop it meanwhile.
func (i *Instance) AnnounceWait(why error) {
	i.Log.Error("waiting for the database", "error", why)
	info := i.Previous
	info.Pid, info.Waiting = 0, Waiting{os.Getpid(), why.Error()}
	_ = i.write(info) // If this fails, so will Announce.
}

func (i *Instance) write(info Info) error {
	data, err := json.Marshal(info)
	if err != nil {
		return err
	}
	return home.WriteFile(i.service.InfoFile(i.Home), data)
}

// Close lets another instance start.
func (i *Instance) Close() { _ = i.lock.Close() }

// Listen binds the configured address. With none it stays on loopback and
// takes the remembered port, else the standard one in the standard home, else
// a free one.
func (i *Instance) Listen(ctx context.Context, configured, remembered string, standardPort int) (net.Listener, error) {
	listener, err := i.bind(ctx, configured, remembered, standardPort)
	if err != nil {
		return nil, err
	}
	return i.Seats.Listen(listener), nil
}

func (i *Instance) bind(ctx context.Context, configured, remembered string, standardPort int) (net.Listener, error) {
	var config net.ListenConfig
	if configured != "" {
		return config.Listen(ctx, "tcp", configured)
	}
	_, port, _ := net.SplitHostPort(remembered)
	if port == "" && i.Home.IsStandard() {
		port = fmt.Sprint(standardPort)
	}
	if port != "" {
		listener, err := config.Listen(ctx, "tcp", "127.0.0.1:"+port)
		if err == nil {
			return listener, nil
		}
		i.Log.Warn("port is taken, choosing a free one", "error", err)
	}
	return config.Listen(ctx, "tcp", "127.0.0.1:0")
}

// DialAddress is how a program on this machine reaches a listener.
func DialAddress(listener net.Listener) string {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return address.String()
}
