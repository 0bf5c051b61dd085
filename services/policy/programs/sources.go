package programs

import (
	"slices"
	"strings"
)

// Sources says in which files a program may find code to run.
type Sources struct {
	// Operands is set if any file that an argument names may hold code.
	Operands bool
	// Endings are what it may add to an argument, as node adds .js. The last name in one can be a glob.
	Endings []string
	// Defaults are the files that it reads unasked, in its directory.
	Defaults []string
}

const buildTools = `go cargo rustc cmake ctest ninja meson bazel scons gradle gradlew mvn mvnw ant sbt dotnet java kotlin swift zig dart
	mix gcc g++ cc c++ clang clang++ pytest tox nox jest vitest mocha playwright eslint tsc vite webpack rspec
	uv poetry pipenv pdm pipx pip bundle composer docker podman docker-compose ansible-playbook`

func sourcesOf(name string, args []Arg, t Traits) Sources {
	s := Sources{Operands: true}
	switch name {
	case "node", "nodejs", "tsx", "ts-node", "bun":
		s.Endings = strings.Fields(".js .json .node .mjs .cjs .ts .tsx .jsx /package.json /index.js /index.ts")
	case "python", "pypy", "ipython", "py":
		s.Endings = []string{".py", "/__init__.py", "/__main__.py"}
	case "ruby", "jruby":
		s.Endings = []string{".rb"}
	case "go":
		if slices.ContainsFunc(args, func(arg Arg) bool { return arg.is("run") }) {
			s.Endings = []string{"/*.go"}
		}
	case "make", "gmake":
		s.Defaults = []string{"GNUmakefile", "makefile", "Makefile"}
	case "just":
		s.Defaults = []string{"justfile", "Justfile", ".justfile"}
	case "rake":
		s.Defaults = []string{"Rakefile"}
	case "npm", "pnpm", "yarn":
		s.Defaults = []string{"package.json"}
	default:
		s.Operands = (t.Interpreter || t.Launcher || among(name, buildTools)) && !takesOnlyData(name, args, t)
	}
	return s
}

// takesOnlyData spares `sudo tail app.log`, which could never start if it were bound to a growing file.
func takesOnlyData(name string, args []Arg, t Traits) bool {
	switch name {
	case "sed", "gsed":
		l, _ := (sedOptions + " -i? --in-place?").parse(args, lenient)
		return !l.unlisted
	case "awk", "gawk", "mawk", "nawk":
		l, _ := table("-Fv=").parse(args, lenient)
		return !l.unlisted
	}
	return !t.InlineEval && len(t.Launches) == 1 && args[t.Launches[0]].Known && among(args[t.Launches[0]].Text, harmless)
}

// NamesDirectory reports whether an option commonly gives the folder from which other paths are read.
func NamesDirectory(option string) bool {
	return among(option, "-C --directory --dir --cwd --chdir --prefix --project")
}
