package nodehost

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/sandbox"
)

// enrollPatience outlasts a restart of the gateway, and a NetworkPolicy that is slow to take effect.
const enrollPatience = 45 * time.Second

// seedPod is a pod's init container.
func seedPod() error {
	signer, key, err := identity.NewKey()
	if err != nil {
		return err
	}
	public, err := x509.MarshalPKIXPublicKey(signer.Public())
	if err != nil {
		return err
	}
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	program, err := os.OpenFile(sandbox.Program, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(program, self)
	if err = errors.Join(err, program.Close(), os.WriteFile(sandbox.KeyFile, key, 0o600)); err != nil {
		return err
	}
	return os.WriteFile(sandbox.PublicKeyFile, base64.StdEncoding.AppendEncode(nil, public), 0o644)
}

// settleInPod takes the key into memory, has it certified, and returns the way to the gateway.
func settleInPod(ctx context.Context, credential *sandbox.Credential) (func(context.Context) (net.Conn, error), error) {
	name, gateway := os.Getenv(sandbox.PodNameVariable), os.Getenv(sandbox.PodGatewayVariable)
	described, err := base64.StdEncoding.DecodeString(os.Getenv(sandbox.PodVariable))
	if err = errors.Join(err, json.Unmarshal(described, credential)); err != nil {
		return nil, fmt.Errorf("$%s: %w", sandbox.PodVariable, err)
	}
	credential.ID = identity.ID{Role: identity.Sandbox, Name: name}.String()
	credential.Key, err = os.ReadFile(sandbox.KeyFile)
	err = errors.Join(err, os.Remove(sandbox.KeyFile), os.Unsetenv(sandbox.PodVariable), os.Unsetenv(sandbox.PodNameVariable), os.Unsetenv(sandbox.PodGatewayVariable), filterCalls())
	if err != nil {
		return nil, err
	}
	// What the pod's Secrets have put there is meant for commands.
	credential.Env = append(os.Environ(), credential.Env...)

	dial := func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", gateway) }
	conn, err := rpc.DialBy(dial, identity.AnonymousTLS(credential.Roots))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	for limit := time.Now().Add(enrollPatience); ; time.Sleep(100 * time.Millisecond) {
		bounded, cancel := context.WithTimeout(ctx, enrollPatience)
		enrolled, err := pb.NewPodServiceClient(conn).Enroll(bounded, &pb.EnrollRequest{Pod: name})
		if cancel(); err == nil {
			credential.Certificate = enrolled.Certificate
			return dial, nil
		} else if ctx.Err() != nil || time.Now().After(limit) {
			return nil, fmt.Errorf("the pod got no certificate from the gateway at %s: %w", gateway, err)
		}
	}
}
