//go:build !linux

package nodehost

import (
	"context"
	"errors"
	"net"

	"github.com/reins/reins/services/sandbox"
)

var errNotLinux = errors.New("a container runs the Linux build of reins-node")

func filterCalls() error { return errNotLinux }

func relay() error { return errNotLinux }

func settleInContainer(*sandbox.Expectation) (func(context.Context) (net.Conn, error), error) {
	return nil, errNotLinux
}
