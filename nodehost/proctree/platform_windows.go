package proctree

import "errors"

var errUnsupported = errors.New("running commands on Windows is not supported yet")

func runHelper() {}

func newBackend(Options) (backend, string, error) { return nil, "", errUnsupported }

func knownSignal(string) bool { return false }

func (member) signal(...string) error { return errUnsupported }
