package signin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"net/http"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/person"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

const (
	// keepLinks is how long a dead link can still be told from a wrong one.
	keepLinks = 7 * 24 * time.Hour
	newLink   = "get a new one from `reins console`"
)

var errLinkUsed = rpc.Denied("this link has been used: %s", newLink)

// RegisterLink stores a link for the caller's own name.
func (s *Service) RegisterLink(ctx context.Context, request *pb.RegisterLinkRequest) (*pb.RegisterLinkResponse, error) {
	if len(request.SecretHash) != sha256.Size {
		return nil, rpc.Invalid("secret_hash must be a SHA-256")
	}
	own, err := s.config.LevelOf(ctx)
	if err != nil {
		return nil, err
	}
	who := &pb.Person{Name: identity.CallerFrom(ctx).ID.Name, Level: own.Limit(request.Level)}
	expires := time.Now().Add(person.LinkLifetime)
	added, err := s.config.DB.Write(
		store.SQL(`INSERT INTO links (secret_hash, name, expires_at, person) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, request.SecretHash, who.Name, expires.UnixMilli(), store.Message(who)),
		store.SQL(`DELETE FROM links WHERE expires_at < $1`, time.Now().Add(-keepLinks).UnixMilli()))
	if err == nil && added == 0 {
		err = rpc.Conflict("secret_hash was used before: make a new secret")
	}
	return &pb.RegisterLinkResponse{Url: s.URL(), Public: s.settings().Public(), ExpiresAt: timestamppb.New(expires)}, err
}

// openLink uses a link up only once the gateway has answered, so that an outage does not waste it.
func (s *Service) openLink(w http.ResponseWriter, r *http.Request) error {
	secret := r.PostFormValue("secret")
	who, err := s.findLink(r.Context(), secret)
	if err != nil {
		return err
	}
	proof := rand.Text()
	certified, err := s.certify(r.Context(), proof, &pb.SignInRequest{Proof: &pb.SignInRequest_Code{Code: person.GatewayCode(secret)}})
	if err != nil {
		return err
	}
	// A revocation comes before the link is taken or after the session has begun.
	s.mu.Lock()
	defer s.mu.Unlock()
	if taken, err := s.config.DB.WriteSynced(store.SQL(`UPDATE links SET used = TRUE WHERE secret_hash = $1 AND NOT used`, person.Hash(secret))); err != nil {
		return err
	} else if taken == 0 {
		return errLinkUsed
	}
	return s.begin(w, r, proof, who, certified)
}

func (s *Service) findLink(ctx context.Context, secret string) (*pb.Person, error) {
	var used bool
	var expires int64
	found, err := s.config.DB.Query(ctx, store.SQL(`SELECT used, expires_at, person FROM links WHERE secret_hash = $1`, person.Hash(secret)), func(rows *sql.Rows) (stored []byte, err error) {
		err = rows.Scan(&used, &expires, &stored)
		return stored, err
	})
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, rpc.Denied("this link is mistyped, cut short, revoked or for another gateway: %s", newLink)
	case used:
		return nil, errLinkUsed
	case time.Now().UnixMilli() > expires:
		return nil, rpc.Denied("this link has expired: %s", newLink)
	}
	who := &pb.Person{}
	return who, proto.Unmarshal(found[0], who)
}
