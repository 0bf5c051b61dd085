//go:build !linux && !darwin

package owner

import (
	"errors"
	"net"

	"github.com/reins/reins/services/home"
)

var errUnsupported = errors.New("only on Linux and macOS can a node tell a companion from its own commands")

func admit(*net.UnixConn, home.Dir) error { return errUnsupported }
