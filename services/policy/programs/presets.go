package programs

import (
	"fmt"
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
		admit = coding(program)
	}
	if admit == nil {
		return false, nil
	}
	if err := admit(args); err != nil {
		return true, fmt.Errorf("%s: %w", program, err)
	}
	return true, nil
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
	}
	return nil
}
