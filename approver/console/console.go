// Package console is the web console: its pages, and the data routes below /api/ that they call. It knows nothing
// about signing in, and holds no credential: it calls the gateway as the person who is asking.
//
// Text goes out as it is, but for commands. The pages put all of it through web/lib/dom.js.
package console

import (
	"cmp"
	"context"
	"embed"
	"io/fs"
	"mime"
	"net"
	"net/http"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/approver/queue"
	"github.com/reins/reins/approver/signin"
	"github.com/reins/reins/approver/trail"
	"github.com/reins/reins/approver/webreply"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/identity"
	"github.com/reins/reins/services/rpc"
)

//go:embed web
var web embed.FS

// Config is what the console depends on.
type Config struct {
	Queue    *queue.Queue
	Trail    *trail.Trail
	Settings func() *config.Config
}

// The levels that may do more than look.
const (
	deciding = signin.Approver
	stopping = signin.Approver
	managing = signin.Admin
)

// call is one request of a person.
type call struct {
	Config
	*signin.Person
	w http.ResponseWriter
	r *http.Request
}

type handler func(context.Context, call) error

var routes = []struct {
	pattern string
	level   signin.Level
	handle  handler
}{
	{"GET /api/me", signin.Viewer, answer(whoAmI)},

	{"GET /api/approvals", signin.Viewer, answer(listRequests)},
	{"GET /api/approvals/events", signin.Viewer, stream(watchRequests)},
	{"GET /api/approvals/{id}", signin.Viewer, answer(getRequest)},
	{"POST /api/approvals/{id}", deciding, act(decide)},

	{"GET /api/runs", signin.Viewer, answer(searchRuns)},
	{"GET /api/runs/{id}", signin.Viewer, answer(getRun)},
	{"GET /api/runs/{id}/output", signin.Viewer, stream(watchOutput)},
	{"GET /api/runs/{id}/text", signin.Viewer, downloadText},
	{"GET /api/runs/{id}/screen", signin.Viewer, stream(watchScreen)},
	{"GET /api/runs/{id}/frames", signin.Viewer, stream(replayFrames)},
	{"GET /api/runs/{id}/asciicast", signin.Viewer, downloadAsciicast},
	{"POST /api/runs/{id}/stop", stopping, answer(stopRun)},
	{"POST /api/stop/conversation", stopping, act(stopConversation)},
	{"POST /api/stop/agent", stopping, act(stopAgent)},

	{"GET /api/audit", signin.Viewer, answer(listEntries)},
	{"POST /api/audit/verify", signin.Viewer, answer(verifyLog)},

	{"GET /api/machines", signin.Viewer, answer(listMachines)},
	{"POST /api/invitations", managing, act(invite)},
	{"POST /api/invitations/{id}/cancel", managing, answer(cancelInvitation)},
	{"POST /api/nodes/{id}", managing, act(changeNode)},
	{"POST /api/sandboxes/{id}/recreate", managing, answer(recreateSandbox)},

	{"GET /api/policy", signin.Viewer, answer(showPolicy)},
	{"POST /api/policy/check", signin.Viewer, act(checkPolicy)},
	{"POST /api/policy/revoke", managing, act(revokeRule)},
}

// New returns the console, which belongs behind signin's guard.
func New(given Config) http.Handler {
	// The system's own table may call these plain text, which a browser refuses.
	_ = mime.AddExtensionType(".js", "text/javascript")
	_ = mime.AddExtensionType(".css", "text/css")
	pages, _ := fs.Sub(web, "web")
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(pages))
	mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		webreply.Fail(w, status.Errorf(codes.NotFound, "the console has no route %.20s %.100q", r.Method, r.URL.Path))
	})
	for _, route := range routes {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			c := call{given, signin.From(r.Context()), w, r}
			if c.Level < route.level {
				webreply.Fail(w, c.refused(rpc.Denied("this needs the level %s, and you are signed in as %s", route.level, c.Level)))
			} else if err := route.handle(r.Context(), c); err != nil {
				webreply.Fail(w, err)
			}
		})
	}
	return mux
}

// refused puts a refusal in the audit log, and returns it.
func (c call) refused(err error) error {
	address, _, _ := net.SplitHostPort(c.r.RemoteAddr)
	c.Trail.Refused(&pb.Actor{Id: c.Name, Channel: queue.Console, Address: address}, c.r.URL.Path, status.Convert(err).Message())
	return err
}

func (c call) id() string { return rpc.Text(c.r.PathValue("id")) }

func (c call) query(name string) string { return rpc.Text(c.r.URL.Query().Get(name)) }

func (c call) cursor() (int64, error) {
	cursor, err := strconv.ParseInt(cmp.Or(c.query("cursor"), "0"), 10, 64)
	if err != nil {
		return 0, rpc.Invalid("the cursor must be a number")
	}
	return cursor, nil
}

// asAgent makes the gateway answer for an agent, or for the default one.
func asAgent(ctx context.Context, name string) (context.Context, string, error) {
	if name == "" {
		return ctx, identity.DefaultName, nil
	}
	agent, err := identity.ParseName(name)
	if err != nil {
		return nil, "", rpc.Invalid("agent: %v", err)
	}
	return metadata.AppendToOutgoingContext(ctx, rpc.AgentHeader, agent), agent, nil
}

type me struct {
	Name  string `json:"name"`
	Level string `json:"level"`
	May   rights `json:"may"`
}

// rights tells the pages which controls to offer.
type rights struct {
	Decide bool `json:"decide"`
	Stop   bool `json:"stop"`
	Manage bool `json:"manage"`
}

func whoAmI(_ context.Context, c call) (me, error) {
	return me{c.Name, c.Level.String(), rights{c.Level >= deciding, c.Level >= stopping, c.Level >= managing}}, nil
}
