package signin

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/subtle"
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins/reins/approver/webreply"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/idtoken"
	"github.com/reins/reins/services/person"
	"github.com/reins/reins/services/rpc"
	"github.com/reins/reins/services/store"
)

const (
	proofHeader     = "Reins-Proof"
	gatewayPatience = 10 * time.Second
)

var errStranger = status.Error(codes.Unauthenticated, "sign in first: run `reins console`")

type session struct {
	person     Person
	cookieHash []byte
	expires    time.Time
	// lasting ends with the session, or with the service.
	lasting context.Context
	end     context.CancelFunc
}

// keyOf gives a session's private key, so that the database alone can't act for anybody.
func keyOf(proof string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(person.Hash(person.Derive(proof, "key")))
}

func publicKeyOf(proof string) ed25519.PublicKey { return keyOf(proof).Public().(ed25519.PublicKey) }

// certify has the gateway check a person's proof for itself.
func (s *Service) certify(ctx context.Context, proof string, request *pb.SignInRequest) (*pb.SignInResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, gatewayPatience)
	defer cancel()
	request.PublicKey = publicKeyOf(proof)
	response, err := s.gateway.SignIn(ctx, request, grpc.WaitForReady(true))
	if rpc.IsDisconnect(err) || status.Code(err) == codes.DeadlineExceeded {
		return nil, rpc.Unavailable("the gateway does not answer: start it with `reins up`, and try again")
	}
	return response, err
}

// begin starts a session for someone whom the approver has checked. The gateway's answer can only lower the level.
func (s *Service) begin(w http.ResponseWriter, r *http.Request, proof string, who *pb.Person, certified *pb.SignInResponse) error {
	who.Level = min(who.Level, certified.Person.GetLevel())
	cookie, lifetime, now := rand.Text(), s.settings().Session, time.Now()
	if _, err := s.config.DB.Write(
		store.SQL(`INSERT INTO sessions (proof_hash, cookie_hash, name, expires_at, certificate, person) VALUES ($1, $2, $3, $4, $5, $6)`,
			person.Hash(proof), person.Hash(cookie), who.Name, now.Add(lifetime).UnixMilli(), certified.Certificate, store.Message(who)),
		store.SQL(`DELETE FROM sessions WHERE expires_at < $1`, now.UnixMilli()),
		s.config.Trail.Entry(&pb.AuditEntry{
			Kind: pb.AuditKind_AUDIT_KIND_ACCESS_GRANTED, Actor: actor(r, who.Name), Target: r.URL.Path, Detail: fmt.Sprintf("signed in as %v", Level(who.Level)),
		}),
	); err != nil {
		return err
	}
	s.setCookie(w, r, cookie, int(lifetime.Seconds()))
	return webreply.OK(w, struct {
		Proof string `json:"proof"`
	}{proof})
}

// cookieName differs between the consoles on one host, which share their cookies.
func cookieName(r *http.Request) string { return fmt.Sprintf("reins-%.4x", person.Hash(r.Host)) }

func (s *Service) setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	// With a public address, the listener can still be opened on loopback, where browsers differ about Secure.
	public := s.settings().PublicURL
	proxied := public != nil && public.Scheme == "https" && strings.EqualFold(r.Host, public.Host) || strings.HasPrefix(r.Header.Get("Origin"), "https:")
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: value, MaxAge: maxAge, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || proxied,
	})
}

// sessionOf returns the session of which a request has both halves.
func (s *Service) sessionOf(r *http.Request) (*session, error) {
	proof := r.Header.Get(proofHeader)
	if proof == "" {
		return nil, errStranger
	}
	found, err := s.resume(r.Context(), proof)
	if err != nil {
		return nil, err
	}
	// Another port of this host can add cookies of the same name.
	hasCookie := slices.ContainsFunc(r.CookiesNamed(cookieName(r)), func(cookie *http.Cookie) bool {
		return subtle.ConstantTimeCompare(person.Hash(cookie.Value), found.cookieHash) == 1
	})
	// The settings may have changed since the provider named the groups.
	demoted := len(found.person.Groups) > 0 && idtoken.LevelOf(s.settings().OIDC, found.person.Groups) < found.person.Level
	// The deadline of lasting stands still while a laptop sleeps.
	if demoted || time.Now().After(found.expires) {
		found.end()
	}
	if !hasCookie || found.lasting.Err() != nil {
		return nil, errStranger
	}
	return found, nil
}

// resume loads a session on its first use.
func (s *Service) resume(ctx context.Context, proof string) (*session, error) {
	hash := person.Hash(proof)
	s.mu.Lock()
	defer s.mu.Unlock()
	if open := s.live[string(hash)]; open != nil {
		return open, nil
	}
	open, who := &session{}, &pb.Person{}
	query := store.SQL(`SELECT cookie_hash, expires_at, person, certificate FROM sessions WHERE proof_hash = $1 AND expires_at > $2`, hash, time.Now().UnixMilli())
	certificates, err := s.config.DB.Query(ctx, query, func(rows *sql.Rows) (certificate []byte, err error) {
		var expires int64
		var stored []byte
		err = rows.Scan(&open.cookieHash, &expires, &stored, &certificate)
		open.expires = time.UnixMilli(expires)
		return certificate, errors.Join(err, proto.Unmarshal(stored, who))
	})
	if err != nil {
		return nil, err
	} else if len(certificates) == 0 {
		return nil, errStranger
	}
	conn, err := s.dial(certificates[0], keyOf(proof))
	if err != nil {
		return nil, err
	}
	open.person = Person{Name: who.Name, Level: Level(who.Level), Groups: who.Groups, Gateway: conn}
	open.lasting, open.end = context.WithDeadline(context.Background(), open.expires)
	s.live[string(hash)] = open
	context.AfterFunc(open.lasting, func() {
		_ = conn.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.live, string(hash))
	})
	return open, nil
}

func (s *Service) dial(certificate []byte, key ed25519.PrivateKey) (*grpc.ClientConn, error) {
	roots, err := os.ReadFile(s.config.Roots)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	credential, err := identity.HeldTLS(roots, certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	if err != nil {
		return nil, err
	}
	return rpc.Dial(s.config.GatewayAddress, credential)
}

// Sessions lists those that last.
func (s *Service) Sessions(ctx context.Context) ([]*pb.ListPeopleResponse_Session, error) {
	query := store.SQL(`SELECT expires_at, person FROM sessions WHERE expires_at > $1 ORDER BY name, expires_at`, time.Now().UnixMilli())
	return s.config.DB.Query(ctx, query, func(rows *sql.Rows) (*pb.ListPeopleResponse_Session, error) {
		var expires int64
		var stored []byte
		who, err := &pb.Person{}, rows.Scan(&expires, &stored)
		return &pb.ListPeopleResponse_Session{Person: who, ExpiresAt: timestamppb.New(time.UnixMilli(expires))}, errors.Join(err, proto.Unmarshal(stored, who))
	})
}

// EndSessions ends those of a name, and its links. It returns how many there were.
func (s *Service) EndSessions(name string) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended, err := s.config.DB.WriteSynced(
		store.SQL(`DELETE FROM sessions WHERE name = $1 AND expires_at > $2`, name, time.Now().UnixMilli()),
		store.SQL(`DELETE FROM links WHERE name = $1 AND NOT used`, name))
	for _, open := range s.live {
		if open.person.Name == name {
			open.end()
		}
	}
	return ended, err
}

// signOut works while the gateway is down too: the certificate goes with the row.
func (s *Service) signOut(w http.ResponseWriter, r *http.Request) error {
	open, err := s.sessionOf(r)
	if err != nil {
		return err
	}
	defer open.end()
	if _, err := s.config.DB.WriteSynced(store.SQL(`DELETE FROM sessions WHERE proof_hash = $1`, person.Hash(r.Header.Get(proofHeader)))); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), gatewayPatience)
	defer cancel()
	if _, err := pb.NewPeopleServiceClient(open.person.Gateway).SignOut(ctx, &pb.SignOutRequest{}); err != nil {
		s.config.Log.Warn("could not tell the gateway of a sign-out", "error", err)
	}
	s.setCookie(w, r, "", -1)
	return webreply.OK(w, struct{}{})
}
