//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins/deploy/conformance"
	"github.com/reins/reins/deploy/harness"
)

func TestGatewayHostConforms(t *testing.T) {
	conformance.Run(t, conformance.Host{World: newWorld(t), Kind: "gateway", Sessions: true})
}

func TestShellChoice(t *testing.T) {
	for shell, want := range map[string]string{"zsh": "zsh", "dash": "dash", "fish": "bash", "/no/such/shell": "bash", "": "bash"} {
		t.Run(filepath.Base(shell), func(t *testing.T) {
			if shell != "" && !strings.Contains(shell, "/") {
				shell = harness.Need(t, shell)
			}
			w := newWorld(t)
			w.Env = append(w.Env, "SHELL="+shell)
			w.Exec("echo $0").Exited(0, want+"\n")
			w.Exec("x="+strings.Repeat("y", 200_000)+"; echo ${#x}").Exited(0, "200000\n")
			if got := w.CLI("exec", "--", "printf", "[%s]", "=ls", "a b", "", "$x", "~", "*", "it's\n"); got != "[=ls][a b][][$x][~][*][it's\n]" {
				t.Errorf("argv arrived as %q", got)
			}
		})
	}
}

func TestSecretsAreWithheld(t *testing.T) {
	w := newWorld(t)
	w.Env = append(w.Env, "DEPLOY_TOKEN=t", "NPM_TOKEN=n", "DATABASE_URL=postgres://u:p@db/x", "SSH_AUTH_SOCK=/s", "PLAIN=p")
	w.Config(`{tools: {exec: {passEnv: ["NPM_TOKEN"]}}}`)
	const show = `echo "$DEPLOY_TOKEN|$NPM_TOKEN|$DATABASE_URL|$SSH_AUTH_SOCK|$PLAIN|$LENT|$LENT_SECRET"`
	w.Exec(show).Exited(0, "|n||/s|p||\n")
	w.Env = append(w.Env, "LENT=l", "LENT_SECRET=s")
	if got := w.CLI("exec", "--", show); got != "|n||/s|p|l|" {
		t.Errorf("the CLI lent %q", got)
	}
}

func TestOutputIsBounded(t *testing.T) {
	w := newWorld(t)
	w.Config(`{limits: {runOutputBytes: 400000, hostOutputBytes: 1000000}}`)
	first := w.Exec("seq 1 1000000").OK()
	for want, page := range map[string]args{"1000\n": {"offset": 999, "limit": 1}, "999000\n": {"offset": 998999, "limit": 1}} {
		reply := w.Process("log", first.RunID, page)
		reply.Check(reply.Output == want && reply.TotalLines == 1000000, want)
	}
	gap := w.Process("log", first.RunID, args{"offset": 500000, "limit": 1}).Warned("no longer stored")
	gap.Check(gap.Output == "" && gap.DroppedBytes == first.TotalBytes-400000, "the gap, counted")

	for range 3 {
		w.Exec("seq 1 1000000").OK()
	}
	if used := diskUse(w); used > 1000000+4096 || used < 800000 {
		t.Errorf("output takes %d bytes", used)
	}
	// The first run has made room, and its stored head and tail remain.
	tail := w.Process("log", first.RunID, args{"limit": 1})
	tail.Check(tail.Output == "1000000\n", "the last line")

	// A lossless reader gets everything, however little room there is.
	if got := w.CLI("exec", "--", "seq 1 1000000"); int64(len(got)) != first.TotalBytes-1 || !strings.Contains(got, "\n500000\n") {
		t.Errorf("streamed %d bytes", len(got))
	}
}

func TestOutputAndSessionsExpire(t *testing.T) {
	w := newWorld(t)
	w.Config(`{limits: {outputRetentionSeconds: 3}, gateway: {hostGraceSeconds: 4}, tools: {exec: {cleanupMs: 1000}}}`)
	session := w.Start("seq 1 100000")
	w.Await("the session to be cleaned up", func() bool { return w.Process("poll", session).Code == 404 })
	list := w.Call("process", args{"action": "list"}).OK()
	list.Check(len(list.Sessions) == 0, "no sessions")
	w.Await("the output to go", func() bool { return diskUse(w) == 0 })
	w.Process("log", session).Refused(404, "expired")
}

func diskUse(w *harness.World) (total int64) {
	entries, err := os.ReadDir(filepath.Join(w.Home, "data", "host", "output"))
	w.Must(err)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}
