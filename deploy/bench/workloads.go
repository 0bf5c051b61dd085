package main

import "context"

type workload struct {
	name    string
	measure measure
}

// A measure is given a fresh stack that is up.
type measure func(context.Context, *rig) ([]row, error)

var workloads = []workload{
	{"plain: uname", latency(200, "uname")},
	{"plain: git --version", latency(200, "git --version")},
	{"shell: pipe and glob", inSourceTree(latency(200, "cat src/pkg0/*.go | wc -l"))},
	{"shell: 2,000-line .bashrc", withStartUpFile(inSourceTree(latency(200, "ls src/pkg0/*.go | wc -l")))},
	{"mix: small outputs", inSourceTree(latency(140,
		"ls -l src/pkg1",
		"cat README.md",
		"grep -rn 'func Step7_3_' src",
		"sed -n 20,60p src/pkg2/file4.go",
		"wc -l src/pkg3/*.go",
		"git status --short",
		"cd src/pkg4 && grep -c return file0.go",
	))},
	{"mix: 100 kB outputs", inSourceTree(latency(90,
		"cat src/table.go",
		"grep -rn '^func' src/pkg0 src/pkg1 src/pkg2 src/pkg3",
		"sed -n 100,5700p src/table.go",
	))},
	{"16 at once: uname", atOnce(16, "uname")},
	{"output: captured", flood(captured, 3)},
	{"output: streamed", flood(streamed, 1)},
	{"stdin: 100 MB", feed(100 * megabyte)},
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
}
