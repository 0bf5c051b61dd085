//go:build unix

package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/deploy/stack"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/pairing"
	"github.com/reins/reins/services/sandbox"
)

// history names what live has stored.
type history struct {
	Token, RevokedToken, UnusedCode, AuditHead string
	// These are runs.
	Small, Large, Terminal, Denied, Unfinished, Waiting string
}

const largeOutputLines = 20000

// lasting has no path of the test's, and lets nothing expire for a century.
const lasting = `{
  agents: {defaults: {workspace: "/usr"}},
  tools: {exec: {backgroundMs: 600000, cleanupMs: 3000000000000, timeoutSeconds: 0}},
  approver: {expirySeconds: 3000000000},
  limits: {outputRetentionSeconds: 3000000000, recordRetentionSeconds: 3000000000, auditRetentionSeconds: 3000000000},
}
`

// live gives a stack something of each kind to store. The node's home also has a login that decides.
func live(w *harness.World) (h history, node *stack.Node) {
	w.Config(lasting)
	w.Rules(`{"version": 1, "agents": {"main": {"asklist": [{"pattern": "id"}]}, "careful": {"security": "allowlist", "ask": "on-miss"}}}`)
	h.Token, h.RevokedToken = w.Token("main"), w.Token("retired")
	w.CLI("token", "revoke", h.RevokedToken)
	h.Small = w.Exec("echo héllo; exit 3", args{"idempotencyKey": "first"}).Exited(3, "héllo\n").RunID
	h.Large = w.Exec(fmt.Sprint("seq ", largeOutputLines), args{"maxOutputChars": 1000}).Ended("completed", "exit").RunID
	h.Terminal = w.Start("echo on a terminal", args{"pty": true})
	w.Finish(h.Terminal)
	denied := ask(w, "id")
	w.CLI("approve", denied.ApprovalID, "deny", "--reason", "not today")
	h.Denied = w.Finish(denied.SessionID).RunID
	careful := w.Token("careful")
	always := w.Send(careful, args{"tool": "exec", "args": args{"command": "uname -s", "yieldMs": 0}}).Pending()
	w.CLI("approve", always.ApprovalID, "allow-always")
	w.Await("the approved run's end", func() bool {
		return w.Send(careful, args{"tool": "process", "args": args{"action": "poll", "sessionId": always.SessionID, "timeout": 1000}}).ExitReason != ""
	})
	w.CLI("directive", "--session", "strict", "/exec security=deny")
	w.SignIn()

	node = w.NewNode()
	w.Must(node.Configure(lasting))
	w.Join(node, "laptop", "--mode", "ask")
	w.CLI("nodes", "label", "laptop", "role=web")
	_, err := node.Reins("login", w.CLI("pair", "--approver", "--name", "ana"), "--context", "work")
	w.Must(err)
	h.UnusedCode = w.CLI("pair", "--name", "later", "--ttl", "36000d")
	h.Unfinished, h.Waiting = w.Start("sleep 3600"), ask(w, "id -u").SessionID
	var verified struct{ Head string }
	w.Must(json.Unmarshal([]byte(w.CLI("audit", "verify", "--json")), &verified))
	h.AuditHead = verified.Head
	return h, node
}

// relive requires all of it from a stack and a node that were restored, and have not started.
func (h history) relive(w *harness.World, node *stack.Node) {
	as := func(token, tool string, with args) harness.Reply {
		w.T.Helper()
		return w.Send(token, args{"tool": tool, "args": with})
	}
	process := func(action, run string) harness.Reply {
		w.T.Helper()
		return as(h.Token, "process", args{"action": action, "sessionId": run}).OK()
	}
	w.CLI("audit", "verify", "--head", h.AuditHead)
	wantText(w, w.CLI("audit", "-n", "0"), "echo héllo", "token.revoked", "pairing.joined", "not today")
	as(h.RevokedToken, "exec", args{"command": "true"}).Refused(401)
	process("poll", h.Small).Exited(3, "héllo\n")
	large := process("poll", h.Large)
	large.Check(strings.HasPrefix(large.Aggregated, "1\n2\n") && strings.HasSuffix(large.Aggregated, fmt.Sprintln(largeOutputLines)), "the head and the tail")
	wantText(w, process("log", h.Terminal).Output, "on a terminal")
	process("poll", h.Denied).Denied("not today")
	w.Send(h.Token, args{"tool": "exec", "sessionKey": "strict", "args": args{"command": "true"}}).Refused(403)
	wantText(w, w.CLI("policy", "check", "--agent", "careful", "--workdir", "/usr", "--json", "--", "uname -s"), `"verdict": "allow"`)
	wantText(w, w.CLI("pair", "--list"), "later")
	// What was under way is not run again.
	for _, run := range []string{h.Unfinished, h.Waiting} {
		w.Finish(run).Ended("failed", "lost")
	}
	w.Await("the request to be withdrawn", func() bool { return len(pending(w)) == 0 })

	// The ports that the backup remembers may have gone to another test.
	state, login := w.State(), filepath.Join(home.Dir(node.Home).Contexts(), "work")
	for dir, address := range map[string]string{login: state.Gateway.GRPC, filepath.Join(login, "approver"): state.Approver.GRPC} {
		member, err := pairing.Load(dir)
		w.Must(err)
		member.Gateway = address
		w.Must(member.Save())
	}
	w.Must(node.Start("--gateway", state.Gateway.GRPC))
	w.Must(w.AwaitNode(node, "laptop"))
	// The node still asks, and takes this approver's ticket on the word of the login.
	w.CLI("directive", "/exec worker=role=web")
	asked := ask(w, "echo back")
	_, err := node.Reins("approve", asked.ApprovalID, "allow-once")
	w.Must(err)
	w.Finish(asked.SessionID).Exited(0, "back\n")
	w.CLI("directive", "/exec worker=off")
}

func wantText(w *harness.World, text string, parts ...string) {
	w.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.T.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func wantFailure(w *harness.World, part string, args ...string) {
	w.T.Helper()
	if exit := w.Try(nil, args...); exit.Code == 0 || !strings.Contains(exit.Stderr, part) {
		w.T.Fatalf("%q: want a failure with %q, got %+v", args, part, exit)
	}
}

func TestBackupWhileCommandsRun(t *testing.T) {
	w := newWorld(t)
	h, node := live(w)
	saved, nodeSaved := filepath.Join(w.Dir, "saved"), filepath.Join(w.Dir, "node")

	var busy sync.WaitGroup
	stop := make(chan struct{})
	busy.Go(func() {
		for {
			select {
			case <-stop:
				return
			default:
				if _, err := w.Post(t.Context(), h.Token, args{"tool": "exec", "args": args{"command": "true"}}.JSON()); err != nil {
					t.Error(err)
					return
				}
			}
		}
	})
	said, err := w.Reins("backup", saved)
	close(stop)
	busy.Wait()
	w.Must(err)
	wantText(w, said, "not in the backup: workspace")
	_, err = node.Reins("backup", nodeSaved)
	w.Must(err)
	wantFailure(w, "exists", "backup", saved)
	wantFailure(w, "reins down", "restore", saved)
	node.Stop()
	w.CLI("down")
	wantFailure(w, "has state already", "restore", saved)
	w.Must(filepath.Walk(saved, func(path string, info os.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))

	fresh := harness.New(t)
	wantFailure(fresh, "not a folder that", "restore", w.UserHome)
	fresh.Config("{}")
	wantFailure(fresh, "reins.json differs", "restore", saved)
	fresh.Must(os.Remove(filepath.Join(fresh.Home, "reins.json")))
	fresh.CLI("restore", saved)
	node = fresh.NewNode()
	_, err = node.Reins("restore", nodeSaved)
	fresh.Must(err)
	h.relive(fresh, node)
	again := fresh.Exec("echo héllo; exit 3", args{"idempotencyKey": "first"})
	again.Check(again.RunID == h.Small, "the first run")
}

func TestNewerOrDamagedStateIsRefused(t *testing.T) {
	w := newWorld(t)
	w.UseSQLite()
	w.Up()
	w.CLI("down")
	saved := filepath.Join(w.Dir, "saved")
	w.CLI("backup", saved)

	db := w.Database("approver")
	_, err := db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
	w.Must(errors.Join(err, db.Close()))
	wantFailure(w, "format 9999", "up")
	wantFinding(w, "problem", "databases", "format 9999", "release that wrote it")
	w.CLI("down")
	newer := filepath.Join(w.Dir, "newer")
	w.CLI("backup", newer)

	format := home.Dir(w.Home).FormatFile()
	known, err := os.ReadFile(format)
	w.Must(errors.Join(err, os.WriteFile(format, []byte("9999\r\n"), 0o600)))
	wantFailure(w, "upgrade Reins", "exec", "--", "true")
	wantFailure(w, "upgrade Reins", "backup", saved+"2")
	wantFinding(w, "problem", "home", "format 9999", "release that wrote it")
	fresh := harness.New(t)
	wantFailure(fresh, "upgrade Reins", "restore", w.Home)
	w.Must(os.WriteFile(format, known, 0o600))
	wantFailure(fresh, "format 9999", "restore", newer)

	w.Must(os.Truncate(home.Dir(saved).Database("gateway"), 10000))
	wantFailure(fresh, "nothing was restored", "restore", saved)
	if dir := home.Dir(fresh.Home); dir.HasDatabase("approver") || dir.HasGateway() {
		t.Error("a part was restored")
	}

	fresh.Rules(`{"version": 2}`)
	wantFinding(fresh, "problem", "settings", "upgrade Reins", "release that wrote it")
	paired := home.Dir(fresh.Home).Paired()
	w.Must(errors.Join(os.Mkdir(paired, 0o700), os.WriteFile(filepath.Join(paired, "membership.json"), []byte(`{"version": 2, "later": true}`), 0o600)))
	wantFinding(fresh, "problem", "gateways", "format 2", "release that wrote it")
}

// Each of these was once restored without a word.
func TestOnlyAWholeBackupIsRestored(t *testing.T) {
	w := newWorld(t)
	w.UseSQLite()
	w.Config(`{tools: {exec: {mode: "deny"}}}`)
	w.Up()
	w.CLI("down")
	saved := filepath.Join(w.Dir, "my backup")
	w.CLI("backup", saved)
	const list = "backup.sha256"
	sums, err := os.ReadFile(filepath.Join(saved, list))
	w.Must(errors.Join(err, os.WriteFile(filepath.Join(w.Dir, "outside"), nil, 0o600)))

	fresh := harness.New(t)
	fresh.UseSQLite()
	for i, damage := range []struct {
		file string
		// content is nil for a file that is lost.
		content []byte
		want    string
	}{
		{"data/gateway.db", []byte{}, `"data/gateway.db" has changed`},
		{"reins.json", []byte("{}"), `"reins.json" has changed`},
		{"data", nil, "approver.db: no such file"},
		{"identity", nil, "no such file"},
		{list, nil, "has no " + list},
		{list, sums[:bytes.IndexByte(sums, '\n')+1], "cut short"},
		{list, fmt.Appendf(nil, "%x  ../outside\n%s", sha256.Sum256(nil), sums), "has the line"},
	} {
		copied := filepath.Join(w.Dir, fmt.Sprint("copy", i))
		w.Must(errors.Join(os.CopyFS(copied, os.DirFS(saved)), os.RemoveAll(filepath.Join(copied, damage.file))))
		if damage.content != nil {
			w.Must(os.WriteFile(filepath.Join(copied, damage.file), damage.content, 0o600))
		}
		wantFailure(fresh, damage.want, "restore", copied)
	}
	wantFailure(fresh, "unpack it", "restore", filepath.Join(saved, list))
	if left, _ := os.ReadDir(fresh.Home); len(left) != 1 {
		t.Errorf("beside the workspace: %v", left)
	}

	// One that stops half way has brought the policy, and can be tried again.
	w.Must(os.WriteFile(filepath.Join(saved, ".DS_Store"), nil, 0o600))
	fresh.Env = append(fresh.Env, home.DatabaseVariable+"=postgres:///reins?host="+fresh.Workspace)
	wantFailure(fresh, "restore again", "restore", saved)
	if _, err := os.Stat(filepath.Join(fresh.Home, "reins.json")); err != nil {
		t.Error(err)
	}
	fresh.UseSQLite()
	wantFinding(fresh, "problem", "databases", "its database is not in", "reins restore")
	fresh.CLI("restore", saved)
}

func TestNoBackupGoesWhereAgentsWork(t *testing.T) {
	w := newWorld(t)
	dir, project, link := home.Dir(w.Home), filepath.Join(w.Dir, "project"), filepath.Join(w.Dir, "link")
	w.Must(errors.Join(dir.Create(), os.Mkdir(project, 0o700), os.Symlink(project, link), sandbox.SaveWritten(dir, []string{project})))
	wantFailure(w, "holds the keys", "backup", "here")
	wantFailure(w, "holds the keys", "backup", filepath.Join(link, "saved"))
	wantFailure(w, "itself backed up", "backup", filepath.Join(dir.Identity(), "saved"))
	w.CLI("backup", project+"-saved")
}
