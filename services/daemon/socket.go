package daemon

import (
	"context"
	"net"
	"os"
	"path/filepath"

	"github.com/reins/reins/services/buffers"
	"github.com/reins/reins/services/home"
)

func (s Service) socket(dir home.Dir) string { return filepath.Join(dir.Run(), string(s)+".sock") }

// ListenSocket opens a Unix socket in the home, for a service to serve just as it does its gRPC port.
// It costs less than TCP, but not every home can have one: the path may be too long, or on a network.
func (i *Instance) ListenSocket(ctx context.Context) (net.Listener, error) {
	path := i.service.socket(i.Home)
	_ = os.Remove(path) // a killed instance's
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	return i.Seats.Listen(buffers.FittingListener{Listener: listener}), nil
}

// Dialer returns a function that connects to the service by its socket, or else at its Address.
func (s Service) Dialer(dir home.Dir) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		var dialer net.Dialer
		if s.Elsewhere() == "" {
			if conn, err := dialer.DialContext(ctx, "unix", s.socket(dir)); err == nil {
				return conn, nil
			}
		}
		address, err := s.Address(dir)()
		if err != nil {
			return nil, err
		}
		return dialer.DialContext(ctx, "tcp", address)
	}
}
