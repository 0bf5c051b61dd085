package doctor

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/daemon"
	"github.com/reins/reins/services/version"
)

// restart says how to restart the services of this home.
func (e *exam) restart() string {
	if daemon.Supervised(e.dir) {
		return "have their supervisor restart the services"
	}
	return "run `reins down && reins up`, which ends the running commands"
}

// local returns the services that belong in this home.
func (e *exam) local() []daemon.Service {
	return slices.DeleteFunc([]daemon.Service{daemon.Gateway, daemon.Host, daemon.Approver}, func(service daemon.Service) bool {
		return !e.servesLocally() || e.statusOf(service).Elsewhere || service == daemon.Host && !daemon.HasHost()
	})
}

func (e *exam) statusOf(service daemon.Service) ServiceStatus {
	return map[daemon.Service]ServiceStatus{daemon.Gateway: e.status.Gateway, daemon.Host: e.status.Host, daemon.Approver: e.status.Approver}[service]
}

func (e *exam) programs(ctx context.Context) {
	const fix = "Put reins, reins-gateway, reins-node and reins-approver of one release in one folder."
	needed, own := e.local(), version.String()
	if e.node != nil {
		needed = append(needed, daemon.Host)
	}
	for _, service := range needed {
		if found, err := service.Version(ctx, e.dir); err != nil {
			e.note(Problem, err.Error(), fix)
		} else if found != own {
			e.note(Problem, fmt.Sprintf("%s is version %s, and reins is %s", service, found, own), fix)
		}
	}
	if running := e.status.Version; running != "" && running != own {
		e.note(Warning, fmt.Sprintf("the gateway that runs is version %s, and reins is %s", running, own), "To finish the upgrade, "+e.restart()+".")
	}
	e.passed("version %s", own)
}

func (e *exam) services(context.Context) {
	if !e.servesLocally() {
		return
	}
	local := e.local()
	if !daemon.Supervised(e.dir) && !slices.ContainsFunc(local, func(service daemon.Service) bool { return service.Running(e.dir) }) {
		for _, service := range local {
			// Its lines of logging begin with a time, and only the error that it exits with begins so.
			if last := lastLine(service.LogFile(e.dir)); strings.HasPrefix(last, string(service)+": ") {
				e.note(Warning, "the last start failed: "+last, "Put that right, unless you have, and run `reins up`.")
			}
		}
		e.passed("stopped; the next command starts them, and then more can be checked")
		return
	}
	for _, service := range []daemon.Service{daemon.Gateway, daemon.Host, daemon.Approver} {
		found := e.statusOf(service)
		switch {
		case found.Ready:
		case found.Elsewhere && found.silence != "":
			e.note(Problem, found.silence, "Check that it runs, and that this machine can reach "+found.GRPC+".")
		case !slices.Contains(local, service):
		case !service.Running(e.dir) && daemon.Supervised(e.dir):
			e.note(Problem, fmt.Sprintf("%s is not running", service), "Ask its supervisor why, as with `systemctl status 'reins*'`.")
		case !service.Running(e.dir):
			e.note(Problem, fmt.Sprintf("%s is not running%s", service, lastWords(found.Log)), "Put right what its log complains of, if anything, and run `reins up`.")
		case service.Info(e.dir).Waiting.Why != "":
			e.note(Problem, fmt.Sprintf("%s waits for its database: %s", service, service.Info(e.dir).Waiting.Why), "Start PostgreSQL. The service then goes on by itself.")
		case found.Pid == 0:
			e.note(Problem, fmt.Sprintf("%s has not finished starting%s", service, lastWords(found.Log)), "Wait a moment. If it stays so, read its log.")
		case found.silence != "":
			e.note(Problem, found.silence+lastWords(found.Log), fmt.Sprintf("If it is stuck, end it with `kill -9 %d` and start it again. Commands go on meanwhile.", found.Pid))
		case e.status.Gateway.Ready:
			e.note(Problem, fmt.Sprintf("%s runs, but the gateway gets no answer from it%s", service, lastWords(found.Log)), "If it stays so, "+e.restart()+".")
		}
	}
	e.passed("ready; commands running: %d", e.status.Running)
}

// lastWords continues a sentence with the last line of a log, if there is one.
func lastWords(path string) string {
	if last := lastLine(path); last != "" {
		return fmt.Sprintf("; %s ends with: %s", path, last)
	}
	return ""
}

func lastLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return ""
	}
	tail := make([]byte, min(info.Size(), 500))
	size, _ := file.ReadAt(tail, info.Size()-int64(len(tail)))
	tail = bytes.TrimSpace(tail[:size])
	return string(tail[bytes.LastIndexByte(tail, '\n')+1:])
}

// ports tries those of the services that are stopped.
func (e *exam) ports(ctx context.Context) {
	if e.settings == nil || !e.servesLocally() {
		return
	}
	gateway, approver := daemon.Gateway.Info(e.dir), daemon.Approver.Info(e.dir)
	for _, port := range []struct {
		service                     daemon.Service
		key, configured, remembered string
	}{
		{daemon.Gateway, "gateway.grpcListen", e.settings.Gateway.GRPCListen, gateway.GRPC},
		{daemon.Gateway, "gateway.httpListen", e.settings.Gateway.HTTPListen, gateway.HTTP},
		{daemon.Approver, "approver.grpcListen", e.settings.Approver.GRPCListen, approver.GRPC},
		{daemon.Approver, "approver.listen", e.settings.Approver.Console.Listen, approver.HTTP},
	} {
		remembered := port.remembered[strings.LastIndexByte(port.remembered, '/')+1:]
		if port.service.Running(e.dir) || port.service.Elsewhere() != "" {
			if _, wanted, _ := net.SplitHostPort(port.configured); wanted != "" && wanted != "0" && remembered != "" && !strings.HasSuffix(remembered, ":"+wanted) {
				e.note(Warning, fmt.Sprintf("%s is %s, and %s still listens at %s", port.key, port.configured, port.service, remembered), "To apply it, "+e.restart()+".")
			}
		} else if err := tryPort(ctx, port.configured); err != nil {
			e.note(Problem, fmt.Sprintf("%s can't be used: %v", port.key, err), "Stop the program that has the port, or change "+port.key+" in reins.json.")
		} else if err := tryPort(ctx, remembered); err != nil && port.configured == "" {
			e.note(Warning, fmt.Sprintf("%s will move to another port, where those who knew %s won't find it: %v", port.service, remembered, err),
				"Stop the program that has the port, or choose one with "+port.key+" in reins.json.")
		}
	}
	e.passed("in use by Reins, or free")
}

func tryPort(ctx context.Context, address string) error {
	if address == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}

func (e *exam) containment(context.Context) {
	const tracked = "process trees are tracked by %s"
	switch how := e.status.Host.Containment; {
	case how == "":
	case how == "subreaper":
		e.passed(tracked+", which ends all but what sudo starts", how)
	case how != "process-group":
		e.passed(tracked, how)
	default:
		fix := "Run commands that must leave nothing behind in a sandbox."
		if runtime.GOOS == "linux" {
			fix = "Run Reins outside this emulator, on a kernel that has subreapers or cgroup v2."
		}
		e.note(Warning, fmt.Sprintf(tracked+", so a daemon that a command starts can outlive it", how), fix)
	}
}

func (e *exam) shell(context.Context) {
	if preferred := os.Getenv("SHELL"); preferred != "" && runtime.GOOS != "windows" {
		if _, err := exec.LookPath(preferred); err != nil {
			e.note(Warning, fmt.Sprintf("$SHELL is %s, which can't be run, so bash or sh stands in", preferred), "Set $SHELL to your shell's path.")
		}
	}
	// The gateway tells of the settings files, which have a check of their own, and of its host's start-up files.
	for _, problem := range e.status.Gateway.problems {
		if !strings.Contains(problem, config.FileName) && !strings.Contains(problem, config.ApprovalsFileName) {
			e.note(Warning, problem, `In those files, put what exits, waits or takes over the shell behind [ -z "$REINS_SNAPSHOT" ] &&`)
		}
	}
	for _, host := range []daemon.Service{daemon.Host, daemon.Node} {
		if path := host.Info(e.dir).Shell; path != "" && host.Running(e.dir) {
			if _, err := exec.LookPath(path); err != nil {
				e.note(Problem, fmt.Sprintf("the shell of %s is gone: %v", host, err), "Install it again, or restart that service.")
			}
			e.passed("commands run in %s", path)
		}
	}
}
