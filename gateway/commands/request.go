package commands

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/environ"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/shellquote"
)

// The budget of a result's text, in characters.
const (
	DefaultOutputChars = 30000
	MaxOutputChars     = 200000
)

// maxWait bounds timeouts and yields, so that they fit a time.Duration.
const maxWait = 100 * 365 * 24 * time.Hour

// checkRequest refuses what is wrong whatever the policy, and returns the command's text.
func checkRequest(c call, request *pb.ExecRequest) ([]byte, error) {
	limits := c.settings.Limits
	if proto.Size(request) > limits.RequestBytes {
		return nil, rpc.TooLarge("the request", "requestBytes", limits.RequestBytes)
	}
	command, err := commandText(request)
	switch timeout := request.GetTimeoutSeconds(); {
	case err != nil:
		return nil, err
	case len(command) > limits.CommandBytes:
		return nil, rpc.TooLarge("command", "commandBytes", limits.CommandBytes)
	case len(request.Input) > limits.InputBytes:
		return nil, rpc.TooLarge("input", "inputBytes", limits.InputBytes)
	case bytes.IndexByte(command, 0) >= 0:
		return nil, rpc.Invalid("command holds a NUL byte at offset %d, which no shell can take: send such data as input", bytes.IndexByte(command, 0))
	case strings.IndexByte(request.Workdir, 0) >= 0:
		return nil, rpc.Invalid("workdir holds a NUL byte")
	case !(timeout >= 0 && timeout <= maxWait.Seconds()):
		return nil, rpc.Invalid("timeoutSeconds is %v: give a number of seconds, or 0 for no limit", timeout)
	}
	for _, name := range slices.Sorted(maps.Keys(request.Env)) {
		if err := environ.CheckOverride(name, request.Env[name]); err != nil {
			return nil, rpc.Invalid("%v", err)
		}
	}
	var sizeErr error
	if request.Pty {
		sizeErr = checkSize(request.Cols, request.Rows)
	}
	return command, cmp.Or(
		checkMillis("yieldMs", request.GetYieldMs()), checkBudget(request.MaxOutputChars),
		checkName("title", request.Title), checkName("node", request.Node),
		sizeErr, checkEnvelope(c, request.Envelope),
	)
}

func checkEnvelope(c call, envelope *pb.Envelope) error {
	if envelope.GetLaunch() != nil && !c.isLocalOperator() {
		return rpc.Denied("only the operator on the gateway's machine may lend a directory or an environment")
	}
	return cmp.Or(
		checkName("idempotencyKey", envelope.GetIdempotencyKey()), checkName("resume_key", envelope.GetResumeKey()),
		checkName("requestId", envelope.GetRequestId()), checkName("senderId", envelope.GetSenderId()),
	)
}

func (c call) isLocalOperator() bool {
	return c.ID == identity.ID{Role: identity.Operator, Name: identity.Local}
}

func commandText(request *pb.ExecRequest) ([]byte, error) {
	if request.Transfer != nil {
		return nil, checkTransfer(request)
	}
	var given [][]byte
	for _, text := range [][]byte{[]byte(request.Command), request.CommandBytes, []byte(shellquote.Join(request.Argv))} {
		if len(bytes.TrimSpace(text)) > 0 {
			given = append(given, text)
		}
	}
	switch len(given) {
	case 0:
		return nil, rpc.Invalid("command is required")
	case 1:
		return given[0], nil
	}
	return nil, rpc.Invalid("give only one of command, command_bytes and argv")
}

func checkName(parameter, value string) error {
	if len(value) > maxName || strings.IndexByte(value, 0) >= 0 || rpc.Text(value) != value {
		return rpc.Invalid("%s must be text of at most %d bytes, without NUL", parameter, maxName)
	}
	return nil
}

func checkMillis(parameter string, value int64) error {
	if value < 0 || value > maxWait.Milliseconds() {
		return rpc.Invalid("%s is %d: give a number of milliseconds, from 0", parameter, value)
	}
	return nil
}

func checkBudget(chars int32) error {
	if chars < 0 || chars > MaxOutputChars {
		return rpc.Invalid("maxOutputChars is %d: give 1 to %d, and page through the rest with process log", chars, MaxOutputChars)
	}
	return nil
}

// parseOptional leaves an absent enum empty.
func parseOptional[T any](text string, parse func(string) (T, error)) (value T, err error) {
	if text != "" {
		if value, err = parse(text); err != nil {
			err = rpc.Invalid("%v", err)
		}
	}
	return value, err
}

// retryKey returns the key under which a request is stored, if any.
func retryKey(envelope *pb.Envelope) string {
	if key := envelope.GetIdempotencyKey(); key != "" {
		return "i:" + key
	} else if key := envelope.GetResumeKey(); key != "" {
		return "r:" + key
	}
	return ""
}

// hashRequest covers what decides the command's effects, and not how its caller waits.
func (s *Service) hashRequest(request *pb.ExecRequest, command []byte, door door) []byte {
	same := &pb.ExecRequest{
		CommandBytes: command, Workdir: request.Workdir, Env: request.Env, Input: request.Input,
		Background: request.Background, TimeoutSeconds: request.TimeoutSeconds, Host: strings.ToLower(request.Host),
		Node: request.Node, Security: request.Security, Ask: request.Ask, Elevated: request.Elevated, Pty: request.Pty, Transfer: request.Transfer,
		Envelope: &pb.Envelope{Launch: &pb.Launch{Dir: request.Envelope.GetLaunch().GetDir(), Sandbox: request.Envelope.GetLaunch().GetSandbox()}},
	}
	// The strings came through protobuf or JSON, so they are valid and this can't fail.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(same)
	mac := hmac.New(sha256.New, s.HashKey)
	mac.Write(encoded)
	fmt.Fprint(mac, door.lossless, door.patch)
	return mac.Sum(nil)
}
