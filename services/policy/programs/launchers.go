package programs

import (
	"slices"
	"strings"
)

// A launcher's command line is options, then some operands of its own, then a command.
type launcher struct {
	options table
	// skip counts its own operands, such as timeout's duration.
	skip int
	// command lists options whose value is the command.
	command string
	// inert lists options with which it starts nothing.
	inert string
}

func launcherOf(name string) (launcher, bool) {
	switch name {
	case "sudo", "doas", "pkexec":
		return launcher{options: `-AbBEeHiKklnPSsVv -aCcDghpRrTtUu= --user= --group= --chdir= --chroot= --host= --prompt= --role=
			--type= --close-from= --command-timeout= --other-user= --preserve-env? --login --shell --non-interactive`}, true
	case "env":
		return launcher{options: "-0iv -aCPSu= --unset= --chdir= --argv0= --split-string= --ignore-environment --null --debug",
			command: "-S --split-string"}, true
	case "xargs":
		return launcher{options: `-0oprtx -adEIJLnPRsS= -eil? --arg-file= --delimiter= --max-args= --max-procs= --max-chars=
			--process-slot-var= --max-lines? --replace? --eof? --null --no-run-if-empty --verbose`}, true
	case "parallel":
		return launcher{options: "-0kmqX -adIjLnNPS= --jobs= --colsep= --joblog= --keep-order"}, true
	case "time":
		return launcher{options: "-alpqv -fo= --format= --output= --append --verbose --portability"}, true
	case "timeout", "gtimeout":
		return launcher{options: "-v -ks= --kill-after= --signal= --foreground --preserve-status --verbose", skip: 1}, true
	case "nice":
		return launcher{options: "-# -n= --adjustment="}, true
	case "ionice":
		return launcher{options: "-t -cnpPu= --class= --classdata="}, true
	case "stdbuf":
		return launcher{options: "-eio= --input= --output= --error="}, true
	case "watch":
		return launcher{options: "-bcegptwx -d? -nq= --interval= --equexit= --differences? --exec --color --no-title"}, true
	case "command":
		return launcher{options: "-pvV", inert: "-v -V"}, true
	case "exec":
		return launcher{options: "-cl -a="}, true
	case "ssh":
		return launcher{options: "-46AaCfGgKkMNnqsTtVvXxYy -BbcDEeFIiJLlmOoPpQRSWw=", skip: 1}, true
	case "sshpass":
		return launcher{options: "-ev -dfpP="}, true
	case "flock":
		return launcher{options: "-eFnosux -cEw= --command= --timeout= --wait= --conflict-exit-code= --nonblock", skip: 1,
			command: "-c --command"}, true
	case "su", "runuser", "sg", "script":
		return launcher{options: "-aeflmpPq -cgGsuw= --command= --session-command= --shell= --user= --group= --login", skip: 1,
			command: "-c --command --session-command"}, true
	case "chroot", "taskset", "chrt", "gosu", "su-exec", "setarch", "faketime":
		return launcher{options: "-abcfior --userspec= --groups=", skip: 1}, true
	case "strace", "ltrace":
		return launcher{options: "-cCfqrtTvxy -abeEIoOpPsSuX="}, true
	case "nsenter", "unshare":
		return launcher{options: "-afimnpruCU -GRStw= --target= --setuid= --setgid="}, true
	case "npx", "bunx", "pnpx", "uvx":
		return launcher{options: "-qy -cpw= --call= --package= --from= --with= --yes --no-install", command: "-c --call"}, true
	case "nohup", "setsid", "builtin", "eval", "noglob", "nocorrect", "busybox", "toybox", "caffeinate", "unbuffer", "chronic",
		"fakeroot", "setpriv", "prlimit", "numactl", "systemd-run", "xvfb-run", "dbus-run-session", "firejail", "bwrap",
		"sandbox-exec", "proxychains", "torsocks", "valgrind", "rlwrap", "entr", "hyperfine", "ccache", "xcrun", "cross-env":
		return launcher{}, true
	}
	return launcher{}, false
}

// launchingSubcommand returns the subcommands that run a command, and how.
func launchingSubcommand(name string) (string, launcher) {
	switch name {
	case "npm", "pnpm", "yarn":
		return "exec x dlx", launcher{options: "-y -cpw= --call= --package= --yes", command: "-c --call"}
	case "uv", "poetry", "pipenv", "pdm", "pipx", "conda", "mamba", "micromamba":
		return "run", launcher{options: "-np= --name= --with= --python= --extra= --group= --frozen --locked"}
	case "bundle", "rbenv", "pyenv", "asdf":
		return "exec", launcher{}
	case "rustup", "direnv":
		return "run exec", launcher{skip: 1}
	case "docker", "podman", "kubectl":
		return "run exec", launcher{options: `-dit -cenpuvw= --env= --name= --user= --volume= --workdir= --network= --namespace=
			--entrypoint= --rm --interactive --tty`, skip: 1, command: "--entrypoint"}
	}
	return "", launcher{}
}

func inspectLauncher(t *Traits, name string, args []Arg) {
	if how, ok := launcherOf(name); ok {
		how.inspect(t, args, 0)
		t.InlineEval = t.InlineEval || name == "eval"
	} else if names, how := launchingSubcommand(name); len(args) > 0 && among(args[0].Text, names) {
		how.inspect(t, args, 1)
	}
	switch name {
	case "find", "gfind":
		launchesAfter(t, args, func(word string) bool { return among(word, "-exec -execdir -ok -okdir") })
	case "fd", "fdfind":
		launchesAfter(t, args, func(word string) bool {
			return among(word, "--exec --exec-batch") ||
				strings.HasPrefix(word, "-") && among(strings.TrimLeft(word[1:], "01aFgHIiLpqsu"), "x X")
		})
	case "rg":
		launchesAfter(t, args, func(word string) bool { return word == "--pre" })
	case "git":
		if len(args) > 1 && among(args[0].Text, "bisect submodule rebase") {
			launchesAfter(t, args, func(word string) bool { return among(word, "run foreach -x --exec") })
		}
	}
	slices.Sort(t.Launches)
	t.Launches = slices.Compact(t.Launches)
}

func launchesAfter(t *Traits, args []Arg, launches func(word string) bool) {
	for i := 1; i < len(args); i++ {
		if launches(args[i-1].Text) {
			t.Launcher, t.Launches = true, append(t.Launches, i)
		}
	}
}

// inspect finds the command in args[at:]. After a word that it cannot place, it offers the next too.
func (how launcher) inspect(t *Traits, args []Arg, at int) {
	// More guesses would let a long command line cost its caller quadratic time.
	const guesses = 8
	t.Launcher = true
	for skip, doubt := how.skip, 0; at < len(args) && len(t.Launches) < guesses; at++ {
		if args[at].mayBeOption() {
			l, _ := how.options.parse(args[at:], lenient|leading)
			if l.has(how.inert) {
				t.Launcher = false
				return
			}
			for _, o := range l.options {
				if among(o.name, how.command) {
					t.InlineEval = true
					if o.valueAt >= 0 {
						t.Launches = append(t.Launches, at+o.valueAt)
					}
				}
			}
			if l.unlisted {
				doubt++
			}
			if at = len(args) - len(l.operands); at == len(args) {
				return
			}
		}
		switch arg := args[at]; {
		case arg.is("-") || isAssignment(arg.Text):
		case skip > 0:
			skip--
		default:
			t.Launches = append(t.Launches, at)
			if arg.Known {
				if doubt == 0 {
					return
				}
				doubt--
			}
		}
	}
}

func isAssignment(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && name != "" && !strings.ContainsAny(name, "/ ")
}
