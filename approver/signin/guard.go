package signin

import (
	"context"
	"embed"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"github.com/reins/reins/approver/webreply"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/rpc"
)

const (
	maxBodyBytes = 2 << 20
	// maxStrangerBytes is ample for signing in and for a chat's callback.
	maxStrangerBytes = 32 << 10

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; connect-src 'self'; manifest-src 'self'; " +
		"base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

//go:embed page
var page embed.FS

// Server returns a web server for the guarded console.
func (s *Service) Server(console http.Handler) *http.Server {
	return rpc.NewWebServer(s.Guard(console), s.config.Log)
}

// Guard puts sign-in in front of the console, which sees paths without the prefix of approver.publicUrl.
func (s *Service) Guard(console http.Handler) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("/", console)
	routes.Handle("/api/", s.route(func(w http.ResponseWriter, r *http.Request) error {
		open, err := s.sessionOf(r)
		if err != nil {
			return err
		}
		if err := rpc.Serving(r, &s.open, open.person.Name); err != nil {
			return err
		}
		defer s.open.End(open.person.Name)
		ctx, cancel := context.WithCancel(context.WithValue(r.Context(), personKey{}, &open.person))
		defer cancel()
		defer context.AfterFunc(open.lasting, cancel)()
		console.ServeHTTP(w, r.WithContext(ctx))
		return nil
	}))
	routes.HandleFunc("GET /signin", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, "page/signin.html") })
	routes.HandleFunc("GET /signin/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, page, "page/"+r.PathValue("file"))
	})
	routes.Handle("POST /signin/link", s.route(s.openLink))
	routes.Handle("GET /signin/ways", s.route(s.listWays))
	routes.Handle("POST /signin/start", s.route(s.startOIDC))
	routes.Handle("POST /signin/finish", s.route(s.finishOIDC))
	routes.Handle("POST /signin/out", s.route(s.signOut))

	return s.route(func(w http.ResponseWriter, r *http.Request) error {
		s.harden(w.Header())
		prefix := s.prefix()
		if prefix != "" && r.URL.Path == prefix {
			http.Redirect(w, r, prefix+"/", http.StatusTemporaryRedirect)
			return nil
		}
		// Some proxies strip the prefix themselves.
		if strings.HasPrefix(r.URL.Path, prefix+"/") {
			r.URL.Path, r.URL.RawPath = strings.TrimPrefix(r.URL.Path, prefix), strings.TrimPrefix(r.URL.RawPath, prefix)
		}
		if err := s.checkOrigin(r); err != nil {
			return err
		}
		limit := int64(maxStrangerBytes)
		if strings.HasPrefix(r.URL.Path, "/api/") {
			limit = maxBodyBytes
		}
		r.Body = http.MaxBytesReader(w, r.Body, limit)
		routes.ServeHTTP(w, r)
		return nil
	})
}

func (s *Service) harden(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cache-Control", "no-store")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	// It holds for every port of the host, so it is only for a console that has the standard one.
	if settings := s.settings(); settings.Public() && settings.PublicURL.Port() == "" {
		header.Set("Strict-Transport-Security", "max-age=31536000")
	}
}

// checkOrigin refuses what another site makes a browser send, but for a link to a page.
func (s *Service) checkOrigin(r *http.Request) error {
	settings, protection := s.settings(), http.NewCrossOriginProtection()
	listening, _, _ := net.SplitHostPort(settings.Listen)
	name := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	// Only a name can be pointed here by someone else.
	_, isName := netip.ParseAddr(name)
	known := isName == nil || name == "localhost" || name != "" && strings.EqualFold(name, listening)
	if public := settings.PublicURL; public != nil {
		known = known || name == public.Hostname()
		_ = protection.AddTrustedOrigin(public.Scheme + "://" + public.Host)
	}
	if !known {
		return rpc.Denied("the console does not answer to the name %.100q: set approver.publicUrl, and have a proxy pass on the Host header", r.Host)
	}
	checked := *r
	if strings.HasPrefix(path.Clean(r.URL.Path), "/api/") {
		// Reading is no more for other sites than writing is.
		checked.Method = http.MethodPost
	}
	if protection.Check(&checked) != nil {
		return rpc.Denied("the request comes from another site, %.100q", r.Header.Get("Origin"))
	}
	return nil
}

// route answers with a handler's error, and records it if it is a refusal.
func (s *Service) route(handle func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := handle(w, r)
		if err == nil {
			return
		}
		switch failure := webreply.FailureOf(err); failure.Code {
		case http.StatusForbidden:
			s.config.Trail.Refused(actor(r, ""), r.URL.Path, failure.Message)
		case http.StatusInternalServerError:
			s.config.Log.Error("could not sign in", "error", err)
			err = errors.New("internal error: see the approver's log")
		}
		webreply.Fail(w, err)
	})
}

func actor(r *http.Request, name string) *pb.Actor {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	return &pb.Actor{Id: name, Channel: "console", Address: address}
}
