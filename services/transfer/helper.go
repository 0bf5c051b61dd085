package transfer

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	pb "github.com/reins/reins/proto/reins/v1"
)

// helperFlag is the first argument of a host's program when it is to be the host's end of a copy.
const helperFlag = "--copy-helper"

// Helper returns the program and argv that carry out a request for an absolute path. It is a process
// of its own, so that it has a command's user, deadline and containment.
func Helper(request *pb.Transfer, path string) (program string, args []string, err error) {
	args = []string{"reins-node", helperFlag, path}
	if upload := request.Upload; upload != nil {
		args = append(args, fmt.Sprint(upload.Size, upload.Mode, " ", upload.Sha256))
	}
	if runtime.GOOS == "linux" {
		// This works after an upgrade, and for a user who may not enter the program's directory.
		return "/proc/self/exe", args, nil
	}
	program, err = os.Executable()
	return program, args, err
}

// RunHelper never returns if this process was started as Helper says.
func RunHelper() {
	if len(os.Args) < 3 || os.Args[1] != helperFlag {
		return
	}
	var receipt Receipt
	var err error
	if len(os.Args) == 3 {
		receipt, err = sendToStdout(os.Args[2])
	} else {
		receipt, err = receiveFromStdin(os.Args[2], os.Args[3])
	}
	if err == nil {
		err = json.NewEncoder(os.Stderr).Encode(receipt)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func sendToStdout(path string) (Receipt, error) {
	file, err := Open(path)
	if err != nil {
		return Receipt{}, err
	}
	defer file.Close()
	return Send(os.Stdout, file)
}

func receiveFromStdin(path, expected string) (Receipt, error) {
	sent := Receipt{Path: path}
	var mode uint32
	if _, err := fmt.Sscan(expected, &sent.Size, &mode, &sent.SHA256); err != nil {
		return sent, err
	}
	sent.Mode = fs.FileMode(mode)
	stopped := make(chan os.Signal, 1)
	signal.Notify(stopped, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	draft, err := Create(path)
	if err != nil {
		return sent, err
	}
	defer draft.Discard()
	copied := make(chan error, 1)
	// It ends with the process. One byte too many is enough to fail the check.
	go func() {
		_, err := pour(draft, io.LimitReader(os.Stdin, sent.Size+1))
		copied <- err
	}()
	select {
	case <-stopped:
		return sent, fmt.Errorf("stopped before %q was written", path)
	case err := <-copied:
		if err != nil {
			return sent, err
		}
	}
	return sent, draft.Commit(sent)
}
