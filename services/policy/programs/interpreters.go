package programs

import (
	"path"
	"strings"
)

// A language describes an interpreter's command line. The lists name entries of options.
type language struct {
	options table
	// inline options hold code, or make the first operand code.
	inline string
	// file options name the script.
	file string
	// stdin options make it read code from stdin, whatever else it runs.
	stdin string
	// other options give it something else to do than run a script.
	other string
	// preload options name a module, which can be spelled so that it is code.
	preload string
	// verbs are subcommands that come before the script.
	verbs string
	// inlineOperand is set if the first operand is code, unless a file option is given.
	inlineOperand bool
	shell         bool
}

func languageOf(name string) (language, bool) {
	// python3.13t and python3.6m are builds of the same program.
	if strings.HasPrefix(name, "python") && unversioned(strings.TrimRight(name, "dmtuw")) == "python" {
		name = "python"
	}
	switch name {
	case "sh", "bash", "rbash", "dash", "ash", "zsh", "ksh", "mksh", "yash", "csh", "tcsh":
		return language{options: "-abcefhilmnprsuvxBCEHPT -oO= --rcfile= --init-file= --login --norc --noprofile --posix --version --help",
			inline: "-c", stdin: "-s", other: "--version --help", shell: true}, true
	case "fish", "nu", "xonsh", "elvish":
		return language{options: "-il -cCe= --command= --commands= --init-command= --version",
			inline: "-c -C -e --command --commands --init-command", other: "--version", shell: true}, true
	case "pwsh", "powershell", "cmd":
		// Their options have too many spellings, so anything they are given counts as code.
		return language{inlineOperand: true, shell: true}, true
	case "python", "pypy", "ipython", "py":
		return language{options: "-bBdEhiIOPqsSuvVx -cmWX= --check-hash-based-pycs= --version --help",
			inline: "-c", stdin: "-i", other: "-m -V -h --version --help"}, true
	case "node", "nodejs", "tsx", "ts-node", "bun":
		verbs := map[string]string{"bun": "run exec repl", "tsx": "watch"}[name]
		return language{options: `-cihpv -erC= --eval= --print? --require= --import= --loader= --experimental-loader= --preload=
			--test-reporter= --input-type= --conditions= --env-file= --interactive --check --test --run= --version --help
			--inspect? --watch --no-warnings --enable-source-maps`,
			inline: "-e -p --eval --print", stdin: "-i --interactive", other: "-v -h --version --help --test --run",
			preload: "-r --require --import --loader --experimental-loader --preload --test-reporter", verbs: verbs}, true
	case "deno":
		return language{options: "-AqV -c= --config= --eval= --allow-all --version --help",
			inline: "--eval", other: "-V --version --help", verbs: "run eval repl"}, true
	case "perl":
		return language{options: "-acChlnpsStTuUvwWX0123456789 -eEI= -dDFimMxV? --version",
			inline: "-e -E -F", other: "-v -V -h --version", preload: "-M -m -d"}, true
	case "ruby", "jruby", "irb":
		return language{options: "-acdhlnpsSvwWy0123456789 -eCEIr= -Fix? --version --help",
			inline: "-e", other: "-h --version --help"}, true
	case "php":
		return language{options: "-ahilmnqv -BcdEfFrRStz= --run= --process-begin= --process-code= --process-end= --file= --define= --version",
			inline: "-r -B -R -E --run --process-begin --process-code --process-end", file: "-f -F --file", stdin: "-a",
			other: "-h -i -m -v -S --version", preload: "-d --define"}, true
	case "lua", "luajit":
		return language{options: "-ivEW -elj=", inline: "-e", stdin: "-i", other: "-v"}, true
	case "r", "rscript", "julia", "osascript", "groovy", "scala", "elixir", "racket", "guile", "expect", "tclsh", "wish", "runghc", "jshell", "raku":
		return language{options: "-ceEf= --eval= --print= --file= --version", inline: "-c -e -E --eval --print",
			file: "-f --file", other: "--version"}, true
	case "awk", "gawk", "mawk", "nawk":
		return language{options: "-eEfFilvW= --source= --file= --exec= --assign= --field-separator= --include= --load= --version --help",
			inline: "-e --source", file: "-f -E --file --exec", other: "--version --help", inlineOperand: true}, true
	}
	return language{}, false
}

func (lang language) inspect(t *Traits, args []Arg) {
	t.Interpreter, t.Shell = true, lang.shell
	if lang.shell {
		args = plusAsMinus(args)
	}
	start := 0
	l, _ := lang.options.parse(args, lenient|leading)
	if len(l.operands) > 0 && among(l.operands[0].Text, lang.verbs) {
		verb := l.operands[0].Text
		lang.readOptions(t, l, 0)
		if verb == "eval" || verb == "exec" {
			t.InlineEval = true
			return
		}
		start = len(args) - len(l.operands) + 1
		l, _ = lang.options.parse(args[start:], lenient|leading)
	}
	settled := lang.readOptions(t, l, start)
	if l.unlisted {
		// What looks like the script may be the value of an option, with more options after it.
		all, _ := lang.options.parse(args[start:], lenient)
		t.InlineEval = t.InlineEval || all.has(lang.inline) || literal(args[start:len(args)-len(l.operands)]) != nil
	}
	switch {
	case settled:
	case lang.inlineOperand:
		t.InlineEval, t.ReadsStdin = len(args) > 0, lang.shell
	case len(l.operands) == 0:
		t.ReadsStdin = true
	case !lang.shell || !t.ReadsStdin:
		t.script(l.operands[0], len(args)-len(l.operands))
	}
}

// readOptions reports whether the options say what to run, so that no operand is the script.
func (lang language) readOptions(t *Traits, l line, offset int) (settled bool) {
	for _, o := range l.options {
		t.ReadsStdin = t.ReadsStdin || among(o.name, lang.stdin)
		switch {
		case among(o.name, lang.inline):
			t.InlineEval, settled = true, true
		case !o.value.Known:
			t.InlineEval = true
		case among(o.name, lang.preload):
			t.InlineEval = t.InlineEval || !isModuleName(o.value.Text)
		case among(o.name, lang.file) && o.valueAt >= 0:
			t.script(o.value, offset+o.valueAt)
			settled = true
		case among(o.name, lang.file):
			// No index can point at a name inside a word, so nothing could be bound to the file.
			t.InlineEval, t.ReadsStdin, settled = true, t.ReadsStdin || isStdin(o.value.Text), true
		case o.name == "-m" && among(o.name, lang.other):
			t.InlineEval = t.InlineEval || among(o.value.Text, "timeit pdb")
			t.ReadsStdin = t.ReadsStdin || among(o.value.Text, "code asyncio pdb")
			t.Subcommand = o.valueAt + 1 // 0 for -mNAME.
			return true
		case among(o.name, lang.other):
			settled = settled || len(l.operands) == 0 || lang.inlineOperand
		}
	}
	return settled
}

func (t *Traits) script(arg Arg, index int) {
	switch {
	case !arg.Known:
		t.InlineEval = t.InlineEval || arg.mayBeOption()
		t.ReadsStdin = t.ReadsStdin || arg.Text == "" || arg.Text[0] == '/'
		t.Script = index
	case isStdin(arg.Text):
		t.ReadsStdin = true
	case strings.HasPrefix(arg.Text, "data:"):
		t.InlineEval = true
	case t.Script < 0:
		t.Script, t.Subcommand = index, index+1
	}
}

func isStdin(file string) bool {
	file = path.Clean(file)
	return file == "-" || strings.HasSuffix(file, "dev/stdin") || strings.HasSuffix(path.Dir(file), "/fd") && isNumber(path.Base(file))
}

func isModuleName(name string) bool {
	return !strings.Contains(strings.ToLower(name), "data:") && strings.Trim(name, letters+digits+":=,./@-") == ""
}

// plusAsMinus lets one table cover a shell's +o and -o.
func plusAsMinus(args []Arg) []Arg {
	out := make([]Arg, len(args))
	for i, arg := range args {
		if rest, ok := strings.CutPrefix(arg.Text, "+"); ok {
			arg.Text = "-" + rest
		}
		out[i] = arg
	}
	return out
}

// inspectSed takes a script that provably only prints for a pattern rather than code.
func inspectSed(t *Traits, args []Arg) {
	t.Interpreter = true
	l, _ := (sedOptions + " -fl= -i? --file= --in-place? --version --help").parse(args, lenient)
	fromFile := language{file: "-f --file"}.readOptions(t, l, 0)
	if l.has("-e --expression") || !fromFile && len(l.operands) > 0 {
		t.InlineEval = t.InlineEval || checkSed(l) != nil
	}
	t.InlineEval = t.InlineEval || l.unlisted
}
