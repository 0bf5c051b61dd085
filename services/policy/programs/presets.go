package programs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Presets returns the names of the presets, the narrowest first.
func Presets() []string { return []string{"read-only", "coding"} }

// PresetAdmits reports whether the preset has rules for a program and, if it has, why they do not
// admit these arguments. The program is a bare name found through PATH or a literal relative path.
// printf and test mean the programs: a shell's builtins of those names can assign and evaluate.
func PresetAdmits(preset, program string, args []Arg) (known bool, err error) {
	var admit check
	switch preset {
	case "read-only":
		admit = readOnly(program)
	case "coding":
		admit = inProject(program, coding(program))
	}
	if admit == nil {
		return false, nil
	}
	if err := admit(args); err != nil {
		return true, fmt.Errorf("%s: %w", program, err)
	}
	return true, nil
}

// inProject keeps what writes or runs a project's code in the run's directory.
func inProject(program string, admit check) check {
	if admit == nil {
		return nil
	}
	return func(args []Arg) error {
		// Other programs, and these after -C, may read a path from another folder than the shell's.
		if !among(program, "mkdir touch go gofmt cmake pytest ruff black mypy") || slices.ContainsFunc(args, changesDirectory) {
			args = slices.Clone(args)
			for i, arg := range args {
				if arg.Project != nil {
					args[i].Project = noClimbing{arg.Project}
				}
			}
		}
		return admit(args)
	}
}

func changesDirectory(arg Arg) bool {
	return strings.HasPrefix(arg.Text, "-C") || strings.HasPrefix(arg.Text, "--C")
}

// noClimbing is a project in which no path may start with `..`.
type noClimbing struct{ Project }

func (p noClimbing) Holds(path string) bool {
	return path != ".." && !strings.HasPrefix(path, "../") && p.Project.Holds(path)
}

// directoryBlind programs, as presets admit them, affect only their operands or only read.
const directoryBlind = "mkdir touch xargs find bash sh dash"

// RunsNothingElse reports whether no file in its directory can make a program, as presets admit it, run code.
func RunsNothingElse(program string) bool {
	return among(program, harmless) || among(program, directoryBlind) || program != "git" && reader(program) != nil
}

// CheckDirectory says why a command that a preset admits may not run where it would.
func CheckDirectory(program string, args []Arg, project Project) error {
	if project == nil || among(program, directoryBlind) || project.Holds(".") {
		return nil
	}
	if reads := readOnly(program); reads != nil && reads(args) == nil {
		return nil
	}
	return errors.New("it would run outside the run's directory, or in .git; to work in another project, set workdir")
}

func coding(program string) check {
	if strings.Contains(program, "/") {
		return projectProgram(strings.TrimPrefix(program, "./"))
	}
	for _, family := range []func(string) check{workspaceTool, goTool, rustTool, nodeManager, nodeTool, pythonManager, pythonTool, buildTool} {
		if admit := family(program); admit != nil {
			return orVersion(program, admit)
		}
	}
	return readOnly(program)
}

// projectProgram knows the places where a project keeps its own copies of tools.
func projectProgram(path string) check {
	slash := strings.LastIndexByte(path, '/') + 1
	var admit check
	switch dir, name := path[:slash], path[slash:]; {
	case path == "gradlew":
		admit = buildTool("gradle")
	case path == "mvnw":
		admit = buildTool("mvn")
	case dir == "node_modules/.bin/":
		admit = nodeTool(name)
	case dir == ".venv/bin/" || dir == "venv/bin/":
		admit = pythonTool(name)
	}
	return orVersion(path[slash:], admit)
}

func orVersion(program string, admit check) check {
	if admit == nil {
		return nil
	}
	return either(version(program), admit)
}

// version admits the spellings that make a program print its version and nothing else.
func version(program string) check {
	spellings := "--version"
	switch unversioned(program) {
	case "go", "golangci-lint", "docker", "terraform", "helm":
		spellings += " version"
	case "java", "javac":
		spellings += " -version"
	case "node", "npm", "pnpm", "yarn", "bun", "ruby", "perl", "php", "tsc", "mvn", "gcc", "clang":
		spellings += " -v"
	case "python", "pip", "cargo", "rustc":
		spellings += " -V"
	}
	return func(args []Arg) error {
		if len(args) == 1 && args[0].Known && among(args[0].Text, spellings) {
			return nil
		}
		return fmt.Errorf("only %s is on the list", strings.ReplaceAll(spellings, " ", " or "))
	}
}

// unversioned turns python3.12 into python and gcc-13 into gcc.
func unversioned(program string) string {
	return strings.TrimSuffix(strings.TrimRight(program, "0123456789."), "-")
}

func workspaceTool(program string) check {
	switch program {
	case "git":
		return git(true)
	case "mkdir":
		return rule{options: "-pv --parents --verbose", operands: literalLocal}.check
	case "touch":
		return rule{options: "-acm --no-create", operands: literalLocal}.check
	case "xargs":
		// Its input becomes arguments, so it may start only what is harmless with any.
		return commands("-0rt -nLP= -d=* -I={} --null --no-run-if-empty --max-args=", only(harmless, anything))
	case "find":
		return checkFindExec
	case "bash", "sh", "dash":
		return checkSyntaxOnly
	}
	return nil
}

// checkFindExec admits a find that reads, and that may hand its files to harmless programs.
func checkFindExec(args []Arg) error {
	for {
		start := slices.IndexFunc(args, func(arg Arg) bool { return arg.is("-exec") })
		if start < 0 {
			return reader("find")(args)
		}
		// This fails if -exec is the value of an option.
		if err := reader("find")(args[:start]); err != nil {
			return err
		}
		args = args[start+1:]
		end := slices.IndexFunc(args, func(arg Arg) bool { return arg.is(";") || arg.is("+") })
		// Finds differ on whether any other + ends the command.
		if end < 1 || args[end].is("+") && !args[end-1].is("{}") {
			return errors.New(`-exec must end with ";" or "{} +"`)
		}
		if err := cmp.Or(literal(args[:end]), subcommand(args[:end], only(harmless, anything))); err != nil {
			return fmt.Errorf("-exec: %w", err)
		}
		args = args[end+1:]
	}
}

// checkSyntaxOnly admits `bash -n FILE`. A further option could undo the -n.
func checkSyntaxOnly(args []Arg) error {
	if len(args) < 2 || !args[0].is("-n") ||
		slices.ContainsFunc(args[1:], func(arg Arg) bool { return arg.Text == "" || arg.Text[0] == '-' || arg.Text[0] == '+' }) {
		return errors.New("only -n FILE is on the list")
	}
	return nil
}
