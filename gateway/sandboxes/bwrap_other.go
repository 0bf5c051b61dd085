//go:build !linux

package sandboxes

import (
	"errors"
	"net"
	"os"
)

// Listen returns nil, since only Linux has sandboxes.
func (*Manager) Listen() (net.Listener, error) { return nil, nil }

func launch(jail) (*os.File, error) { return nil, errors.New("sandboxes need Linux") }

func fileID(string) string { return "" }
