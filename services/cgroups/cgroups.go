// Package cgroups finds this process's place in Linux's control groups, and says which of their files hold a limit.
package cgroups

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// Unified stands for the hierarchy of cgroup v2 where a controller of v1 is asked for.
const Unified = ""

// Own returns the folder of this process's cgroup.
func Own(controller string) (string, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return "", err
	}
	return Locate(controller, string(membership), string(mounts))
}

// Locate is Own, for the text of /proc/self/cgroup and /proc/self/mountinfo.
func Locate(controller, membership, mountinfo string) (string, error) {
	has := func(list string) bool { return slices.Contains(strings.Split(list, ","), controller) }
	var own string
	for line := range strings.SplitSeq(membership, "\n") {
		if fields := strings.SplitN(line, ":", 3); len(fields) == 3 && has(fields[1]) {
			own = fields[2]
		}
	}
	if own == "" || strings.HasPrefix(own+"/", "/../") {
		return "", fmt.Errorf("this process is in no visible cgroup")
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	kind := " - cgroup "
	if controller == Unified {
		kind = " - cgroup2 "
	}
	// A later mount may cover an earlier one.
	for _, line := range slices.Backward(strings.Split(mountinfo, "\n")) {
		mount, rest, ok := strings.Cut(line, kind)
		fields := strings.Split(mount, " ")
		if _, options, _ := strings.Cut(rest, " "); !ok || len(fields) < 5 || controller != Unified && !has(options) {
			continue
		}
		root, point := unescape(fields[3]), unescape(fields[4])
		if below, ok := strings.CutPrefix(own+"/", strings.TrimSuffix(root, "/")+"/"); ok {
			return path.Join(point, below), nil
		}
	}
	return "", fmt.Errorf("cgroup %s is not mounted", own)
}
