package cli

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
)

// lifetime is a flag's duration, which may also count days. It is nil until set.
type lifetime struct{ *durationpb.Duration }

func (l *lifetime) Set(text string) error {
	duration, err := time.ParseDuration(text)
	if count, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		duration = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || duration <= 0 {
		return errors.New("give a duration above zero, such as 90m, 12h or 30d")
	}
	l.Duration = durationpb.New(duration)
	return nil
}

func (*lifetime) Type() string { return "duration" }

func (l *lifetime) String() string {
	if l.Duration == nil {
		return ""
	}
	return l.AsDuration().String()
}

func tokenCommand() *cobra.Command {
	return group("token", "Manage bearer tokens for the HTTP door", "  reins token create --agent main --ttl 30d\n  reins token revoke ID", createToken(), listTokens(), revokeToken())
}

func createToken() *cobra.Command {
	var request pb.CreateTokenRequest
	var ttl lifetime
	cmd := &cobra.Command{
		Use: "create --agent ID", Short: "Print a new token. It can't be shown again", Args: cobra.NoArgs,
		Example: "  TOKEN=$(reins token create --agent main --ttl 30d)",
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			request.Ttl = ttl.Duration
			response, err := gateway.Admin.CreateToken(ctx, &request)
			if err == nil {
				_, err = fmt.Println(response.Secret)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&request.AgentId, "agent", identity.DefaultName, "the agent that the token stands for")
	cmd.Flags().StringVar(&request.SessionKey, "session", "", "bind the token to this conversation")
	requireSandboxFlag(cmd, &request.RequireSandbox)
	cmd.Flags().Var(&ttl, "ttl", "how long it lasts, such as 12h or 30d (default: until revoked)")
	return cmd
}

type tokenRow struct {
	ID             string `json:"id"`
	AgentID        string `json:"agentId"`
	SessionKey     string `json:"sessionKey,omitempty"`
	CreatedAt      string `json:"createdAt"`
	ExpiresAt      string `json:"expiresAt,omitempty"`
	RequireSandbox bool   `json:"requireSandbox,omitempty"`
}

func listTokens() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "list", Short: "List the tokens", Args: cobra.NoArgs,
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, _ []string) error {
			response, err := gateway.Admin.ListTokens(ctx, &pb.ListTokensRequest{})
			if err != nil {
				return err
			}
			tokens, rows := []tokenRow{}, [][]string{{"ID", "AGENT", "CONVERSATION", "CREATED", "EXPIRES"}}
			for _, token := range response.Tokens {
				row := tokenRow{ID: token.Id, AgentID: token.AgentId, SessionKey: token.SessionKey, RequireSandbox: token.RequireSandbox, CreatedAt: token.CreatedAt.AsTime().Format(time.RFC3339)}
				if token.ExpiresAt != nil {
					row.ExpiresAt = token.ExpiresAt.AsTime().Format(time.RFC3339)
				}
				tokens = append(tokens, row)
				rows = append(rows, []string{row.ID, row.AgentID, cmp.Or(row.SessionKey, "any"), row.CreatedAt, cmp.Or(row.ExpiresAt, "never")})
			}
			if asJSON {
				return printJSON(tokens)
			}
			return printTable(rows)
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func revokeToken() *cobra.Command {
	return &cobra.Command{
		Use: "revoke ID", Short: "Revoke a token, named by its id or by itself", Args: cobra.ExactArgs(1),
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			_, err := gateway.Admin.RevokeToken(ctx, &pb.RevokeTokenRequest{Id: args[0]})
			return err
		}),
	}
}

func certCommand() *cobra.Command {
	var agent string
	var confined bool
	var ttl lifetime
	issue := &cobra.Command{
		Use: "issue DIR", Short: "Write an agent's cert.pem, key.pem and ca.pem into a folder", Args: cobra.ExactArgs(1),
		Example: `  reins cert issue --agent main creds
  grpcurl -cacert creds/ca.pem -cert creds/cert.pem -key creds/key.pem 127.0.0.1:7420 list`,
		RunE: new(caller).connected(func(ctx context.Context, gateway *client.Client, args []string) error {
			return issueCertificate(ctx, gateway, &pb.IssueCertificateRequest{AgentId: agent, Ttl: ttl.Duration, RequireSandbox: confined}, args[0])
		}),
	}
	issue.Flags().StringVar(&agent, "agent", identity.DefaultName, "the agent that the certificate stands for")
	requireSandboxFlag(issue, &confined)
	issue.Flags().Var(&ttl, "ttl", "how long it lasts, at most 30d (default 24h)")
	return group("cert", "Issue client certificates for the gRPC door", "  reins cert issue --agent main creds", issue)
}

func issueCertificate(ctx context.Context, gateway *client.Client, request *pb.IssueCertificateRequest, dir string) error {
	key, keyPEM, err := identity.NewKey()
	if err != nil {
		return err
	}
	if request.PublicKey, err = x509.MarshalPKIXPublicKey(key.Public()); err != nil {
		return err
	}
	response, err := gateway.Admin.IssueCertificate(ctx, request)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return errors.Join(
		home.WriteFile(filepath.Join(dir, "key.pem"), keyPEM),
		home.WriteFile(filepath.Join(dir, "cert.pem"), response.Certificate),
		home.WriteFile(filepath.Join(dir, "ca.pem"), response.Roots),
	)
}
