//go:build unix

package e2e

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/services/doctor"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/identity"
)

// examine also requires that the exit code and the fixes fit the findings.
func examine(w *harness.World) (findings []doctor.Finding) {
	w.T.Helper()
	exit, code := w.Try(nil, "doctor", "--json"), 0
	if err := json.Unmarshal([]byte(exit.Stdout), &findings); err != nil {
		w.T.Fatalf("%v: %+v", err, exit)
	}
	for _, found := range findings {
		if found.Level == doctor.Problem {
			code = 1
		}
		if (found.Fix == "") != (found.Level == doctor.OK) {
			w.T.Errorf("%+v", found)
		}
	}
	if exit.Code != code {
		w.T.Errorf("want exit code %d: %+v", code, exit)
	}
	return findings
}

func among(findings []doctor.Finding, level doctor.Level, check, message, fix string) bool {
	return slices.ContainsFunc(findings, func(found doctor.Finding) bool {
		return found.Level == level && found.Check == check && strings.Contains(found.Message, message) && strings.Contains(found.Fix, fix)
	})
}

// wantFinding waits for one, since a service may take a moment to notice.
func wantFinding(w *harness.World, level doctor.Level, check, message, fix string) {
	w.T.Helper()
	var last []doctor.Finding
	found := false
	defer func() {
		if !found {
			w.T.Logf("the doctor found %+v", last)
		}
	}()
	w.Await(fmt.Sprintf("the %s %q of the check %s", level, message, check), func() bool {
		last = examine(w)
		found = among(last, level, check, message, fix)
		return found
	})
}

// wantHealth waits until the report for people has no finding but of the disk, the kernel and /etc/profile, which are the machine's.
func wantHealth(w *harness.World) (report string) {
	w.T.Helper()
	defer func() { w.T.Log(report) }()
	trouble := regexp.MustCompile(`(?m)^(?:problem|warning) +(\w+)`)
	w.Await("a healthy report", func() bool {
		report = w.Try(nil, "doctor").Stdout
		return report != "" && !slices.ContainsFunc(trouble.FindAllStringSubmatch(report, -1), func(found []string) bool {
			return !slices.Contains([]string{"disk", "containment", "shell"}, found[1])
		})
	})
	return report
}

// treeOf describes each file below a folder.
func treeOf(w *harness.World, dir string) map[string]string {
	tree := map[string]string{}
	w.Must(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		// A service may still be logging as it exits.
		if err == nil && filepath.Ext(path) != ".log" {
			tree[path] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
		}
		return err
	}))
	return tree
}

func writeCA(w *harness.World, dir string, from, until time.Time) {
	key, keyPEM, err := identity.NewKey()
	w.Must(err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Test CA " + rand.Text()[:8]}, NotBefore: from, NotAfter: until, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	w.Must(errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "ca.key"), keyPEM, 0o600),
		os.WriteFile(filepath.Join(dir, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600)))
}

func TestDoctorChangesNothing(t *testing.T) {
	w := newWorld(t)
	unchanged := func() {
		t.Helper()
		before := treeOf(w, w.Dir)
		for _, found := range examine(w) {
			// Another test may have taken a port that was remembered.
			if found.Level == doctor.Problem && found.Check != "disk" {
				t.Errorf("%+v", found)
			}
		}
		if after := treeOf(w, w.Dir); !maps.Equal(before, after) {
			t.Errorf("before: %v\nafter: %v", before, after)
		}
	}
	unchanged()
	w.Exec("true").Exited(0, "")
	wantText(w, wantHealth(w), "ok       services      ready", "bash")
	w.CLI("down")
	w.Must(os.Remove(filepath.Join(home.Dir(w.Home).Run(), "reins-node.lock")))
	unchanged()
}

func TestDoctorOnAHomeThatCannotStart(t *testing.T) {
	w := newWorld(t)
	day := 24 * time.Hour
	w.Config(`{tools: {exec: {timeoutSecnds: 5}}}`)
	w.Rules(`{"version": 1, "defaults": {"securty": "deny"}}`)
	w.Must(os.Chmod(w.Home, 0o755))
	writeCA(w, home.Dir(w.Home).Identity(), time.Now().Add(-9*day), time.Now().Add(-day))
	writeCA(w, home.Dir(w.Home).Approver(), time.Now().Add(2*day), time.Now().Add(900*day))
	want := func(all ...[4]string) {
		t.Helper()
		findings := examine(w)
		for _, one := range all {
			if !among(findings, doctor.Level(one[0]), one[1], one[2], one[3]) {
				t.Errorf("%q is missing from %+v", one, findings)
			}
		}
	}
	want([4]string{"problem", "settings", `"timeoutSeconds"`, "Correct"}, [4]string{"problem", "settings", "securty", "Correct"},
		[4]string{"problem", "home", "0755", "chmod 700"},
		[4]string{"problem", "certificates", "ca.pem expired", "new ca.pem"}, [4]string{"problem", "certificates", "clock is behind", "Set the clock"})

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	defer taken.Close()
	writeCA(w, filepath.Join(w.Home, "tls"), time.Now().Add(-80*day), time.Now().Add(3*day))
	w.Config(fmt.Sprintf(`{
		gateway: {grpcListen: %q, httpTls: {certFile: "tls/ca.pem", keyFile: "tls/ca.key"}}, tools: {exec: {mode: "auto"}},
		agents: {entries: {jailed: {sandbox: {mode: "all", backend: "bwrap"}}, boxed: {sandbox: {mode: "all", backend: "docker"}}}},
	}`, taken.Addr()))
	// A CLI that was copied away from its release.
	built, lone := w.Bin, filepath.Join(w.Dir, "lone")
	w.Must(errors.Join(os.Mkdir(lone, 0o700), os.Link(filepath.Join(built, "reins"), filepath.Join(lone, "reins")), os.Symlink(harness.Need(t, "echo"), filepath.Join(lone, "reins-node"))))
	w.Bin, w.Env = lone, append(w.Env, "PATH="+lone, "SHELL=/no/such/shell")
	defer func() { w.Bin = built }()
	want([4]string{"problem", "ports", "gateway.grpcListen", "Stop the program"}, [4]string{"warning", "certificates", "tls/ca.pem expires", "gateway.httpTls"},
		[4]string{"problem", "programs", "reins-gateway is neither", "one folder"}, [4]string{"problem", "programs", "reins-node is version", "one release"},
		[4]string{"problem", "sandboxes", "bwrap is in no", "bubblewrap"}, [4]string{"problem", "sandboxes", "docker is in no", "Install"},
		[4]string{"warning", "shell", "/no/such/shell", "SHELL"}, [4]string{"warning", "approvals", "no reviewer", "tools.exec.reviewer"})
}

func TestDoctorOnDamagedFiles(t *testing.T) {
	w := newWorld(t)
	dir := home.Dir(w.Home)
	w.Must(dir.Create())
	writeCA(w, dir.Identity(), time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0))
	key, ticketKey := filepath.Join(dir.Identity(), "ca.key"), filepath.Join(dir.Approver(), "ticket.key")
	w.Must(errors.Join(os.Truncate(key, 50), os.WriteFile(ticketKey, nil, 0o600)))
	wantFailure(w, "the CA in", "up")
	wantFinding(w, "warning", "services", "the last start failed: reins-gateway: the CA in", "reins up")
	wantFinding(w, "problem", "certificates", "the CA in "+dir.Identity(), "from a backup")
	wantFinding(w, "problem", "certificates", "ticket.key", "from a backup")

	w.Config(fmt.Sprintf(`{agents: {defaults: {workspace: %q}}}`, filepath.Join(key, "work")))
	wantFinding(w, "problem", "settings", "ca.key is not a folder", "workspace")
	w.Must(os.WriteFile(filepath.Join(dir.Logs(), "old.log"), nil, 0o400))
	wantFinding(w, "problem", "home", "old.log can't be written", "chmod")
}

func TestDoctorOnRunningServices(t *testing.T) {
	w := newWorld(t)
	w.Up()
	w.Must(os.WriteFile(filepath.Join(w.UserHome, ".bashrc"), []byte("exit 1\n"), 0o644))
	w.Must(os.WriteFile(filepath.Join(w.UserHome, ".bash_profile"), []byte("exit 1\n"), 0o644))
	w.Exec("true").Exited(0, "")
	wantFinding(w, "warning", "shell", "start-up files of bash", "REINS_SNAPSHOT")

	w.Config(`{agents: {defaults: {sandbox: {mode: "non-main", backend: "kubernetes"}}}}`)
	wantFinding(w, "problem", "sandboxes", "Helm chart", "sandbox explain")
	w.Config(`{agents: {entries: {far: {tools: {exec: {host: "node"}}}, other: {tools: {exec: {runAs: "no-such-user"}}}}}}`)
	wantFinding(w, "problem", "nodes", "agent far runs its commands on a node", "agents.entries.far.tools.exec.host")
	wantFinding(w, "problem", "settings", `there is no user "no-such-user"`, "agents.entries.other.tools.exec.runAs")
	w.Config(`{agents: {entries: {far: {tools: {exec: {host: "node"}}}}}}`)

	w.Rules(`{"version": 1, "agents": {"main": {"asklist": [{"pattern": "id", "approvers": 2}]}}}`)
	ask(w, "id")
	wantFinding(w, "problem", "approvals", "needs 2 different people", "reins pair --approver")
	node := w.Pair("laptop")
	far := w.For(t)
	far.Stack = node.Stack
	far.CLI("login", w.CLI("pair", "--approver", "--name", "ana"))
	wantFinding(w, "warning", "approvals", "wait for an answer: 1", "approvals watch")
	if findings := examine(w); among(findings, "problem", "approvals", "different people", "") || among(findings, "problem", "nodes", "", "") {
		t.Errorf("with a node and a second person: %+v", findings)
	}
	wantFinding(far, "ok", "gateways", "is connected", "")
	wantHealth(far)
	far.Config(`{tools: {exec: {runAs: "no-such-user"}}}`)
	wantFinding(far, "problem", "settings", `there is no user "no-such-user"`, "tools.exec.runAs")
	far.Config(`{}`)
	node.Stop()
	wantFinding(w, "warning", "nodes", "offline: laptop", "reins doctor")
	wantFinding(far, "warning", "gateways", "is not running", "reins-node")
	w.CLI("nodes", "revoke", "ana")
	wantFinding(far, "problem", "gateways", "refuses ana", "new code")

	w.Signal(w.State().Approver.Pid, os.Kill)
	wantFinding(w, "problem", "services", "reins-approver is not running", "reins up")
	w.CLI("down")
	wantFinding(far, "problem", "gateways", "can't be reached", "reins context use local")
}

func TestDoctorOnAStuckService(t *testing.T) {
	w := newWorld(t)
	w.Up()
	pid := w.State().Approver.Pid
	w.Signal(pid, syscall.SIGSTOP)
	defer w.Signal(pid, syscall.SIGCONT)
	wantFinding(w, "problem", "services", "reins-approver does not answer", fmt.Sprint("kill -9 ", pid))
}
