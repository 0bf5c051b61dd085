package terminal

import (
	"errors"
	"os"
)

const maxLine = 1000

var errUnsupported = errors.New("terminals are not supported on Windows: run the command without pty")

func openPair(Size) (master, slave *os.File, err error) { return nil, nil, errUnsupported }

func setSize(*os.File, Size) error { return errUnsupported }

func readDiscipline(*os.File) (discipline, error) { return discipline{}, errUnsupported }
