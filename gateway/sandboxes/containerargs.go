package sandboxes

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/reins/reins/services/cgroups"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/sandbox"
)

// userArguments make what a container writes belong to the gateway's user, unless another is configured.
func userArguments(ctx context.Context, engine sandbox.Engine, configured string) (args []string, err error) {
	user := fmt.Sprint(os.Getuid(), ":", os.Getgid())
	if engine.Name() == string(config.BackendPodman) {
		var rootless string
		if rootless, err = engine.Ask(ctx, "info", "--format", "{{.Host.Security.Rootless}}"); rootless == "true" {
			args = []string{"--userns=keep-id"}
		}
	} else {
		var features string
		// Not `info`, which with a format succeeds without an engine.
		if _, err = engine.Ask(ctx, "version"); err == nil {
			features, err = engine.Ask(ctx, "info", "--format", "{{.SecurityOptions}}")
		}
		if strings.Contains(features, "name=rootless") {
			user = "0:0"
		} else if strings.Contains(features, "name=userns") {
			args = []string{"--userns=host"}
		}
	}
	return append(args, "--user="+cmp.Or(configured, user)), err
}

// runArguments start the container, with the credential on stdin.
func (j jail) runArguments(engine, name string, user []string) []string {
	c := j.container
	args := append(strings.Fields(`run --rm --interactive --sig-proxy=false --pull=never --log-driver=none --no-healthcheck --stop-signal=SIGTERM
		--label=reins.sandbox --hostname=sandbox --ipc=private --security-opt=no-new-privileges --workdir=/`), user...)
	add := func(flag string, values ...string) {
		for _, value := range values {
			args = append(args, "--"+flag+"="+value)
		}
	}
	add("name", name)
	add("entrypoint", sandbox.Program)
	add("env", "HOME="+sandbox.UserHome)
	add("network", c.Network)
	add("read-only", fmt.Sprint(!c.WritableRoot))
	add("cap-drop", c.CapDrop...)
	add("ulimit", c.Ulimits...)
	add("add-host", c.ExtraHosts...)
	if c.Network != config.NoNetwork {
		add("dns", c.DNS...)
	}
	if c.SeccompProfile != "" {
		add("security-opt", "seccomp="+c.SeccompProfile)
	}
	if c.AppArmorProfile != "" {
		add("security-opt", "apparmor="+c.AppArmorProfile)
	}
	if engine == string(config.BackendPodman) {
		// With SELinux, the other way to reach the workspace is to relabel the user's files.
		args = append(args, "--security-opt=label=disable", "--http-proxy=false", "--read-only-tmpfs=false")
	}
	for _, limit := range cgroupLimits(j.limits) {
		switch limit.Controller {
		case cgroups.Memory:
			withSwap := limit.Value + limit.Swap
			if limit.Swap == config.AnySwap {
				withSwap = -1
			}
			add("memory", fmt.Sprint(limit.Value))
			add("memory-swap", fmt.Sprint(withSwap))
		case cgroups.Pids:
			add("pids-limit", fmt.Sprint(limit.Value))
		case cgroups.CPU:
			add("cpu-period", fmt.Sprint(cgroups.CPUPeriod))
			add("cpu-quota", fmt.Sprint(limit.Value))
		}
	}
	add("tmpfs", j.tmpfs()...)
	for _, mount := range append(slices.Clone(j.mounts), config.Bind{Source: j.program, Target: sandbox.Program}) {
		add("mount", mountOption(mount))
	}
	return append(args, c.Image, sandbox.Flag)
}

// tmpfs gives each folder in memory a size, unless its entry has options of its own.
func (j jail) tmpfs() (entries []string) {
	options := map[string]string{}
	sized := func(size int64) string { return fmt.Sprint("rw,exec,nosuid,nodev,mode=1777,size=", size) }
	for _, scratch := range j.scratches() {
		options[scratch.path] = sized(scratch.size)
	}
	for _, entry := range append([]string{"/var/tmp"}, j.container.Tmpfs...) {
		folder, own, _ := strings.Cut(entry, ":")
		folder = path.Clean(folder)
		options[folder] = cmp.Or(own, options[folder], options["/dev/shm"])
	}
	for _, folder := range slices.Sorted(maps.Keys(options)) {
		entries = append(entries, folder+":"+options[folder])
	}
	return entries
}

// mountOption is a line of CSV, so a path may hold commas and quotes.
func mountOption(mount config.Bind) string {
	fields := []string{"type=bind", "source=" + mount.Source, "target=" + mount.Target}
	if !mount.Writable {
		fields = append(fields, "readonly")
	}
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // A builder takes anything.
	return strings.TrimSuffix(line.String(), "\n")
}
