package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/reins/reins/deploy/conformance"
	"github.com/reins/reins/deploy/harness"
	"github.com/reins/reins/services/home"
	"github.com/reins/reins/services/sandbox"
)

var imagePrograms = strings.Fields(`bash busybox sh cat chmod cp curl cut dd env git grep head id ln ls mkdir mv od perl printf rm sed seq setsid sleep stty tail tee touch tr true uname unshare wc yes`)

// backendWorld has sandboxes of one backend.
type backendWorld struct {
	*harness.World
	backend, image string
}

func newBackendWorld(t *testing.T, backend string) backendWorld {
	if backend == "bwrap" {
		return backendWorld{World: jailWorld(t), backend: backend}
	}
	// Only an engine that was named for the tests is used.
	if variable := map[string]string{"docker": "DOCKER_HOST", "podman": "CONTAINERS_STORAGE_CONF"}[backend]; os.Getenv(variable) == "" {
		t.Skipf("needs %s, as .ci/with-engines sets it", variable)
	}
	for _, program := range append([]string{backend}, imagePrograms...) {
		harness.Need(t, program)
	}
	w := backendWorld{World: newWorld(t), backend: backend}
	w.UseEngine()
	var err error
	w.image, err = w.MakeImage(backend, imagePrograms...)
	w.Must(err)
	t.Cleanup(func() {
		w.CLI("down")
		if left := w.containers(); left != "" {
			t.Errorf("reins down left %s", left)
		}
		w.engine("rmi", "--force", w.image)
	})
	w.set(writable, "")
	return w
}

func forBackends(t *testing.T, backends string, test func(backendWorld)) {
	t.Parallel()
	for backend := range strings.FieldsSeq(backends) {
		t.Run(backend, func(t *testing.T) { test(newBackendWorld(t, backend)) })
	}
}

// settings returns the keys of sandbox, given further ones for it and for sandbox.docker.
func (w backendWorld) settings(box, docker string) string {
	if w.image != "" {
		docker = fmt.Sprintf("image: %q, %s", w.image, docker)
	}
	return fmt.Sprintf("backend: %q, docker: {%s}, %s", w.backend, docker, box)
}

func (w backendWorld) set(box, docker string) { w.Config(sandboxConfig(w.settings(box, docker), "")) }

func (w backendWorld) engine(args ...string) string {
	w.T.Helper()
	out, err := exec.Command(w.backend, args...).Output()
	w.Must(err)
	return strings.TrimSpace(string(out))
}

func (w backendWorld) containers() string {
	return w.engine("ps", "-a", "--filter", "label=stack="+filepath.Base(w.Dir), "--format", "{{.Names}}")
}

func (w backendWorld) records() []sandbox.Record { return sandbox.List(home.Dir(w.Home)) }

func (w backendWorld) fails(commands ...string) {
	w.T.Helper()
	for _, command := range commands {
		reply := w.Exec(command)
		reply.Check(reply.ExitCode != nil && *reply.ExitCode != 0 && *reply.ExitCode != 127, "a failure of "+command)
	}
}

func TestContainerConforms(t *testing.T) {
	forBackends(t, "docker podman", func(w backendWorld) {
		conformance.Run(w.T, conformance.Host{World: w.World, Kind: "sandbox", Sessions: true})
	})
}

func TestContainerSeesAndMayLittle(t *testing.T) {
	forBackends(t, "docker podman", func(w backendWorld) {
		w.Env = append(w.Env, "PLAIN=from-the-host")
		w.fails("ls "+w.Home, "touch /x", "touch "+sandbox.Program, "unshare --user true", "touch f && chmod u+s f", `test -n "$PLAIN"`, "grep -rqs PRIVATE "+sandbox.HostScratch)
		w.Exec("grep -E '^(CapBnd|NoNewPrivs):' /proc/self/status | cut -f2; sed 1,2d /proc/net/dev | grep -c lo:; ls /sys/class/net | grep -c eth; echo $FROM_IMAGE $HOME").
			Exited(0, "0000000000000000\n1\n1\n0\nyes /home/sandbox\n")
		// The first process, the host and the relay.
		w.Exec(`for p in /proc/[0-9]*; do grep -qs ^reins-node $p/comm && echo closed &&
			{ cat $p/environ $p/maps; (: <$p/fd/0) && echo open; (: <$p/mem) && echo open; } 2>/dev/null; done; true`).Exited(0, "closed\nclosed\nclosed\n")
		if info, err := os.Stat(w.Path("f")); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
			w.T.Errorf("a file that a command made is not the user's: %v", err)
		}
		if described := w.engine("inspect", w.containers()); strings.Contains(described, "PRIVATE") || strings.Contains(described, "ApproverKey") {
			w.T.Error("the engine knows the credential")
		}
	})
}

func TestContainerHonoursItsKeys(t *testing.T) {
	forBackends(t, "docker podman", func(w backendWorld) {
		tools := filepath.Join(w.UserHome, `odd, "name"`)
		w.Must(os.Mkdir(tools, 0o755))
		w.Must(os.WriteFile(filepath.Join(tools, "file"), []byte("bound\n"), 0o644))
		w.set("", fmt.Sprintf(`containerPrefix: "mine-", user: "1234:1234", env: {API_TOKEN: "a b"}, setupCommand: ["cd /scratch", "echo $API_TOKEN >made"],
			tmpfs: ["/tmp", "/run", "/scratch"], ulimits: {nofile: {soft: 777, hard: 777}, nproc: 4096}, extraHosts: ["db:192.0.2.1"], binds: [%q]`, tools+":/opt/tools:ro"))
		w.Exec("id -u; echo $API_TOKEN; cat /scratch/made /opt/tools/file; ulimit -Hn; grep -c 192.0.2.1 /etc/hosts; touch mine ~/mine").Exited(0, "1234\na b\na b\nbound\n777\n1\n")
		if name := w.containers(); !strings.HasPrefix(name, "mine-") {
			w.T.Errorf("the container is %q", name)
		}
		w.set("", "readOnlyRoot: false, user: '0:0', capDrop: []")
		w.Exec("touch /x").Exited(0, "")
	})
}

func TestSetupCommandRunsFirstOrNothingDoes(t *testing.T) {
	forBackends(t, "bwrap docker", func(w backendWorld) {
		w.set(writable, `setupCommand: "echo no such package; exit 3"`)
		w.Exec("touch marker").Refused(503, "setupCommand", "no such package")
		w.Absent("marker")
		w.set(writable, `setupCommand: "echo once >>log"`)
		w.Exec("true").Exited(0, "")
		w.Exec("cat log").Exited(0, "once\n")
	})
}

func TestContainerOutlivesTheGatewayAndComesBack(t *testing.T) {
	forBackends(t, "docker podman", func(w backendWorld) {
		for _, signal := range []os.Signal{os.Kill, syscall.SIGTERM} {
			talks, ends := w.Start("read -r line; echo $line"), w.Start("until [ -e go ]; do sleep .05; done; mv go gone; echo meanwhile")
			w.Exec("rm -f gone").Exited(0, "")
			w.Signal(w.State().Gateway.Pid, signal)
			w.Await("the gateway to end", func() bool { return w.State().Gateway.Pid == 0 })
			w.Write("go", "x")
			w.Await("a command to end without the gateway", func() bool { return w.Read("gone") == "x" })
			w.Up()
			w.Process("write", talks, args{"data": "kept\n"}).OK()
			for session, output := range map[string]string{talks: "kept", ends: "meanwhile"} {
				w.Finish(session).Ended("completed", "exit")
				w.See(session, output)
			}
		}
		session := w.Start("echo up; sleep 600")
		w.See(session, "up")
		w.engine("kill", w.containers())
		w.Finish(session).Ended("failed", "lost")
		w.Exec("echo back").Exited(0, "back\n")
		w.CLI("sandbox", "recreate", "--all")
		if left := w.containers(); left != "" {
			w.T.Errorf("recreate left %s", left)
		}
		w.Exec("cat gone").Exited(0, "x")
	})
}

func TestLaterCommandsNeedNoEngine(t *testing.T) {
	w := newBackendWorld(t, "docker")
	// The gateway knows the engine by a link, which then goes.
	link := filepath.Join(w.Dir, "engine.sock")
	socket, local := strings.CutPrefix(os.Getenv("DOCKER_HOST"), "unix://")
	if !local {
		t.Skip("needs an engine with a Unix socket")
	}
	w.Env = append(w.Env, "DOCKER_HOST=unix://"+link)
	w.Exec("touch marker").Refused(503, "engine does not answer", "start it")
	w.Must(os.Symlink(socket, link))
	w.Config(sandboxConfig(`backend: "docker", docker: {image: "localhost/absent:local"}`, ""))
	w.Exec("touch "+w.Path("marker")).Refused(503, "docker pull localhost/absent:local")
	w.Absent("marker")

	w.set(writable, "")
	w.Exec("true").Exited(0, "")
	w.Must(os.Remove(link))
	w.Exec("echo still").Exited(0, "still\n")

	// The services stop all the same, and the container is not forgotten.
	if exit := w.Try(nil, "down"); exit.Code != 0 || !strings.Contains(exit.Stderr, "left for a later") || len(w.records()) != 1 {
		t.Errorf("got %+v and %d records", exit, len(w.records()))
	}
	w.Must(os.Symlink(socket, link))
}

func TestMissingEngineRunsNothing(t *testing.T) {
	w := newWorld(t)
	w.Config(sandboxConfig(writable+`, backend: "podman"`, ""))
	w.Env = append(w.Env, "PATH="+w.UserHome)
	w.Exec(": >marker").Refused(503, "podman", "install it")
	w.Absent("marker")
}

func TestIdleSandboxIsPrunedAndKeepsItsFiles(t *testing.T) {
	forBackends(t, "bwrap docker", func(w backendWorld) {
		// The retention is also how often the gateway tidies up.
		config := func(hours string) {
			w.Config(sandboxConfig(w.settings(`scope: "session", prune: {idleHours: `+hours+`}`, ""), "limits: {outputRetentionSeconds: 1}"))
		}
		config("0")
		busy := w.Start("cat")
		inSession(w.World, "idle", "echo kept >file").Exited(0, "")
		config("0.0001")
		w.Await("the idle one to go", func() bool { return len(w.records()) == 1 })
		w.Process("write", busy, args{"data": "alive\n"}).OK()
		w.See(busy, "alive")
		config("0")
		inSession(w.World, "idle", "cat file").Exited(0, "kept\n")
	})
}

func inSession(w *harness.World, session, command string) harness.Reply {
	w.T.Helper()
	return w.Send(w.Token("main"), args{"tool": "exec", "sessionKey": session, "args": args{"command": command, "yieldMs": 120000}})
}

func TestAllowHostsWorksInAContainer(t *testing.T) {
	w := newBackendWorld(t, "docker")
	server := greeter(t, httptest.NewServer)
	get := fmt.Sprintf(`exec 3<>/dev/tcp/%s; printf 'GET %s/ HTTP/1.0\r\n\r\n' >&3; tail -n 1 <&3`, strings.Replace(sandbox.ProxyAddress, ":", "/", 1), server.URL)
	w.set(allowing(server), fmt.Sprintf("setupCommand: %q", "bash get >early"))
	w.Write("get", get)
	w.Exec("bash get; cat early").Exited(0, "hellohello")
}
