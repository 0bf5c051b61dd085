package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/store/testdb"
)

func TestServicesWaitForTheirDatabase(t *testing.T) {
	w := newWorld(t)
	server, url := testdb.Start(t)
	dir := home.Dir(w.Home)
	w.UseSQLite()
	up := func(wanted string) {
		t.Helper()
		w.Await("`reins up` to say "+wanted, func() bool {
			_, err := w.Reins("up")
			return err != nil && strings.Contains(err.Error(), wanted)
		})
	}

	w.Env = append(w.Env, home.DatabaseVariable+"="+strings.Replace(url, "reins@", "stranger@", 1))
	if up(`"stranger" does not exist`); daemon.Gateway.Running(dir) {
		t.Error("the gateway waits, though no wait mends a wrong user")
	}

	w.Env[len(w.Env)-1] = home.DatabaseVariable + "=" + url
	w.Must(server.Crash())
	up("waits for its database")
	if w.CLI("down"); daemon.Gateway.Running(dir) {
		t.Error("`reins down` has left the gateway waiting")
	}

	up("waits for its database")
	waiting := daemon.Gateway.Info(dir).Waiting.Pid
	w.Must(server.Start())
	w.Await("the same process to get ready", func() bool { return daemon.Gateway.Info(dir).Pid == waiting })
	w.Exec("echo back").Exited(0, "back\n")
}

func TestPolicyShowNeedsNoHost(t *testing.T) {
	r := newReplicated(t, patientReplicas, "")
	r.other.CLI("policy", "deny", "shutdown")
	if shown := r.other.CLI("policy", "show"); !strings.Contains(shown, "shutdown") {
		t.Errorf("it shows %s", shown)
	}
}

// A poll's cursor used to go back to 0, or be refused, once the output had gone with its host.
func TestACursorOutlivesALostRunsOutput(t *testing.T) {
	w := newWorld(t)
	session := w.Start("echo before; sleep 600")
	w.Process("poll", session, args{"waitFor": "before\n", "timeout": 90000}).OK()
	w.Signal(w.State().Host.Pid, os.Kill)
	w.Await("the host to die", func() bool { return !daemon.Host.Running(home.Dir(w.Home)) })
	w.Must(os.RemoveAll(filepath.Join(home.Dir(w.Home).Data(), "host")))
	w.Up()
	lost := w.Finish(session).Ended("failed", "lost")
	lost.Check(lost.TotalBytes == 7 && strings.Contains(lost.Aggregated, "7 bytes omitted"), "what was read to count as a gap")
	for _, cursor := range []int64{7, 9} {
		reply := w.Process("poll", session, args{"cursor": cursor}).Ended("failed", "lost")
		reply.Check(reply.Cursor == cursor && reply.Output == "", "the cursor to stay")
	}
}

// The host used to overwrite what the gateway had read, though that died with the gateway.
func TestAStreamWithLittleRoomRejoins(t *testing.T) {
	w := newWorld(t)
	const size = 30_000_000
	w.Config(`{limits: {runOutputBytes: 1000000}}`)
	finish := stuckReader(w, size)
	gateway, err := w.Client(t.Context(), "")
	w.Must(err)
	defer gateway.Close()
	runs, err := gateway.History.SearchRuns(t.Context(), &pb.SearchRunsRequest{})
	w.Must(err)
	last := int64(-1)
	w.Await("the output to stall", func() bool {
		time.Sleep(200 * time.Millisecond)
		before := last
		last = w.Process("log", runs.Runs[0].Run.RunId, args{"limit": 1, "maxOutputChars": 1000}).OK().TotalBytes
		return last == before
	})
	crashGateway(w)
	if read, err := finish(); read != size || err != nil {
		t.Errorf("read %d bytes: %v", read, err)
	}
}
