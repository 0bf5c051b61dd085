package client

import (
	"context"
	"fmt"
	"os"

	"google.golang.org/grpc"

	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/workload"
)

// The variables with which [Connect] signs in from a pod, in place of a login.
const (
	TokenFileVariable = "REINS_TOKEN_FILE"
	CAFileVariable    = "REINS_CA_FILE"
	gatewayVariable   = "REINS_GATEWAY_ADDRESS"
)

// podAccount returns nil unless the environment names a token.
func podAccount() (*workload.Account, error) {
	account := &workload.Account{Gateway: os.Getenv(gatewayVariable), TokenFile: os.Getenv(TokenFileVariable), Roots: os.Getenv(CAFileVariable)}
	if account.TokenFile == "" {
		return nil, nil
	} else if account.Gateway == "" || account.Roots == "" {
		return nil, fmt.Errorf("$%s is set, so $%s must be the gateway's host:port, and $%s its CA", TokenFileVariable, gatewayVariable, CAFileVariable)
	}
	return account, nil
}

// SignIn returns a client that acts as the agent to which the gateway maps a Kubernetes service account.
func SignIn(ctx context.Context, account workload.Account, options Options) (*Client, error) {
	extra, err := options.actAs()
	if err != nil {
		return nil, err
	}
	credential, err := workload.New(account)
	if err != nil {
		return nil, err
	} else if _, err := credential.SignIn(ctx); err != nil {
		return nil, err
	}
	conn, err := rpc.DialRemote(account.Gateway, credential.TLS(), append(extra, grpc.WithPerRPCCredentials(credential))...)
	if err != nil {
		return nil, err
	}
	return newClient(&connection{conn: conn}, true), nil
}
