package programs

import "strings"

// Traits is what a command line does beyond running its own program.
// Where an argument is not known, they describe the worst case.
type Traits struct {
	// Interpreter is set for programs that run code they are given, shells included.
	Interpreter bool
	Shell       bool
	// Launcher is set if it runs another program named in its arguments.
	Launcher bool
	// InlineEval is set if code to run is in the arguments.
	InlineEval bool
	// ReadsStdin is set if it takes its program from stdin.
	ReadsStdin bool
	// Script is the index of the script operand, or -1.
	Script int
	// Launches has the indexes at which a launched argv starts, or may start.
	// For watch, ssh, su -c and their like, the word there can be a whole shell command.
	Launches []int
	// Subcommand is how many leading arguments make a sensible prefix grant.
	Subcommand int
	Sources    Sources
}

// Inspect describes a command line. The program is a base name, perhaps versioned, such as python3.12.
func Inspect(program string, args []Arg) Traits {
	// Some file systems ignore case.
	name := unversioned(strings.TrimSuffix(strings.ToLower(program), ".exe"))
	t := Traits{Script: -1, Subcommand: subcommandLength(name, args)}
	if lang, ok := languageOf(name); ok {
		lang.inspect(&t, args)
	} else if name == "sed" || name == "gsed" {
		inspectSed(&t, args)
	}
	inspectLauncher(&t, name, args)
	t.Sources = sourcesOf(name, args, t)
	if t.InlineEval {
		// A prefix such as `deno eval` would grant any code.
		t.Subcommand = 0
	}
	return t
}

func subcommandLength(name string, args []Arg) int {
	// groups are the subcommands that say too little without the next word.
	var groups string
	switch name {
	case "git":
		groups = "stash remote worktree submodule bisect notes lfs"
	case "npm", "pnpm", "yarn", "bun":
		groups = "run run-script exec x dlx config cache"
	case "go":
		groups = "mod tool work run"
	case "uv", "poetry", "pipenv", "pdm", "bundle":
		groups = "run exec pip tool"
	case "docker", "podman":
		groups = "compose container image volume network system buildx"
	case "kubectl":
		groups = "config rollout"
	case "deno":
		groups = "task"
	case "gh", "glab", "aws", "gcloud", "az":
		return leadingWords(args, 2)
	case "cargo", "rustup", "pip", "gem", "composer", "dotnet", "swift", "mix", "make", "just", "rake", "gradle", "gradlew",
		"mvn", "mvnw", "npx", "ruff", "golangci-lint", "helm", "terraform", "systemctl", "apt", "apt-get", "dnf", "brew", "hg", "svn":
	default:
		return 0
	}
	if leadingWords(args, 1) == 1 && among(args[0].Text, groups) {
		return leadingWords(args, 2)
	}
	return leadingWords(args, 1)
}

func leadingWords(args []Arg, limit int) int {
	n := 0
	for n < min(limit, len(args)) && args[n].Known && !args[n].mayBeOption() {
		n++
	}
	return n
}
