package main

import (
	"context"
	"slices"
)

type workload struct {
	name    string
	measure measure
}

// A measure is given a fresh stack that is up.
type measure func(context.Context, *rig) ([]row, error)

var workloads = slices.Concat(
	onEachHost("plain: uname", latency(400, "uname")),
	onEachHost("plain: git --version", latency(200, "git --version")),
	[]workload{
		{"plain: uname, with no cgroup", withoutCgroup(latency(400, "uname"))},
		{"builtin: true", latency(300, "true")},
		// Only the gateway's host reads start-up files.
		{"shell: 2,000-line .bashrc", withStartUpFile(inSourceTree(latency(200, "ls src/pkg0/*.go | wc -l")))},
	},
	onEachHost("shell: pipe and glob", inSourceTree(latency(120, "cat src/pkg0/*.go | wc -l"))),
	onEachHost("mix: everyday commands", inSourceTree(latency(144,
		"ls -gG src/pkg1",
		"cat README.md",
		"head -n 40 src/table.go",
		"grep -rn 'func Step7_3_' src",
		"sed -n 20,60p src/pkg2/file4.go",
		"wc -l src/pkg3/*.go",
		"find src -name 'file1*' | sort",
		"git status --short",
		"git diff",
		"git log --oneline -n 5",
		"mkdir -p build && echo made",
		"cd src/pkg4 && grep -c return file0.go",
	))),
	onEachHost("mix: 100 kB outputs", inSourceTree(latency(90,
		"cat src/table.go",
		"grep -rn '^func' src/pkg0 src/pkg1 src/pkg2 src/pkg3",
		"sed -n 100,5700p src/table.go",
	))),
	onEachHost("16 at once: uname", atOnce(16, "uname")),
	onEachHost("output: captured", flood(captured, 3)),
	onEachHost("output: streamed", flood(streamed, 3)),
	onEachHost("stdin: 100 MB", feed(100*megabyte)),
	singleWorkloads,
)

// singleWorkloads each have a door and a host of their own.
var singleWorkloads = []workload{
	{"log: a page of 200 MB", logPage(200 * megabyte)},
	{"terminal: key echo", keyEcho("true")},
	{"terminal: key echo beside a flood", keyEcho("yes")},
	{"terminal: 50 MB", terminalFlood(50 * megabyte)},
	{"patch: 100,000 lines", patchFiles(1, 100_000)},
	{"patch: 500 files", patchFiles(500, 200)},
	{"policy: 1,000 rules", manyRules(1000, "uname", "git --version 2>&1 | head -n 1")},
	{"policy: decision to start", decisionToStart},
	{"console: request to event", requestToConsole},
	{"node: on loopback", withNodes(1, againstLocalHost)},
	{"node: a fleet of 16", withNodes(16, fleetCommand)},
	{"node: reins cp", withNodes(1, copyFiles)},
	{"node: 2,000 connected", manyNodes(2000)},
	{"sandbox: bwrap", sandboxed},
	{"sandbox: through the proxy", proxiedDownload},
	{"audit: each command", auditCost},
	{"audit: 1,000,000 runs", longHistory(1_000_000)},
	{"sandbox: docker", contained},
	{"replicas: PostgreSQL", replicated},
	{"first start", firstStart},
	{"idle stack", idleStack},
	{"1,000 idle sessions", idleSessions(1000)},
	{"1,000 sessions with no cgroup", withoutCgroup(idleSessions(1000))},
	// Each session takes several of the host's descriptors, so this needs a hard limit of about 20,000.
	{"growth: 3,000 sessions beside 300", growth(300, 3000, amongSessions)},
	{"growth: 1,000,000 past runs beside 100", growth(100, 1_000_000, afterPastRuns)},
	{"growth: 10,000 rules", manyRules(10_000, "uname")},
	{"growth: 1 GB of output beside 100 MB", growth(100, 1000, ofMegabytes)},
	{"growth: 2,000 nodes beside 200", growth(200, 2000, amongNodes)},
	{"growth: 1,000 watchers of events beside 100", growth(100, 1000, amongEventWatchers)},
	{"growth: 1,000 watchers of output beside 100", growth(100, 1000, amongOutputWatchers)},
}
