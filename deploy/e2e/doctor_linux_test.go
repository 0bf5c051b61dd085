package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/services/home"
)

func TestDoctorOnAFullDiskAndAnothersFile(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to mount a small filesystem and to give a file away")
	}
	w := newWorld(t)
	shrinkHome(w, "tmpfs")
	wantFinding(w, "warning", "disk", "MiB are free", "limits.hostOutputBytes")
	w.Must(os.WriteFile(w.Path("filler"), make([]byte, 240<<20), 0o600))
	wantFinding(w, "problem", "disk", "can't be recorded", "Free some space")

	logs := home.Dir(w.Home).Logs()
	w.Must(os.Mkdir(logs, 0o700))
	w.Must(os.Chown(logs, 65534, 65534))
	wantFinding(w, "problem", "home", filepath.Base(logs)+" belongs to another user", "chown")
}

func TestDoctorTriesBubblewrap(t *testing.T) {
	needJails(t)
	w := newWorld(t)
	w.Config(`{agents: {defaults: {sandbox: {mode: "all"}}}}`)
	wantFinding(w, "ok", "sandboxes", "backend works", "")
}

func TestDoctorOnServersThatAreDown(t *testing.T) {
	harness.Need(t, "docker")
	w := newWorld(t)
	w.Config(`{agents: {defaults: {sandbox: {mode: "all", backend: "docker"}}}}`)
	w.Env = append(w.Env, "DOCKER_HOST=unix://"+w.Path("no-engine.sock"), home.DatabaseVariable+"=postgres:///reins?host="+w.Workspace)
	wantFinding(w, "problem", "sandboxes", "engine does not answer", "docker info")
	wantFinding(w, "problem", "databases", "failed to connect", "check the server")
}
