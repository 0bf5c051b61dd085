//go:build !linux

package sandboxes

import (
	"context"
	"errors"
	"net"

	"github.com/reins/reins/services/sandbox"
)

// listen returns nil, since only Linux has bubblewrap.
func (bwrap) listen() (net.Listener, error) { return nil, nil }

func (bwrap) start(context.Context, jail, *sandbox.Record) (instance, error) {
	return nil, errors.New(`bubblewrap needs Linux: set sandbox.backend to "docker" or "podman"`)
}

func (*process) linked() {}
