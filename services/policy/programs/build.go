package programs

import (
	"fmt"
	"strings"
	"unicode"
)

// checkTask admits a script, target or task by its name, which is all that tells lint from deploy.
func checkTask(task Arg) error {
	const (
		everyday = `all build compile assemble bundle generate gen codegen clean test tests unit e2e integration spec
			cover coverage bench benchmark check checks verify validate ci vet lint eslint clippy ktlint detekt checkstyle
			spotless fmt format prettier tidy typecheck types tsc docs doc html help classes jar tasks dependencies`
		shipping = `deploy publish release push upload install uninstall ship promote migrate drop destroy reset
			db prod production staging live remote`
	)
	var words strings.Builder
	previous := ' '
	for _, r := range task.Text {
		switch {
		case strings.ContainsRune(":-_.", r):
			r = ' '
		case r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r):
			return fmt.Errorf("%v is not the plain name of a task", task)
		case unicode.IsUpper(r) && unicode.IsLower(previous):
			words.WriteByte(' ')
		}
		words.WriteRune(unicode.ToLower(r))
		previous = r
	}
	found, ships := false, false
	for word := range strings.FieldsSeq(words.String()) {
		found, ships = found || among(word, everyday), ships || among(word, shipping)
	}
	if !found || ships || !task.Known || task.mayBeOption() {
		return fmt.Errorf("%v is not named like a task that only builds, tests, lints or formats", task)
	}
	return nil
}

func buildTool(program string) check {
	switch program {
	case "make", "gmake":
		return rule{options: `-Bknsw -j? -Cf=. --jobs? --keep-going --dry-run --silent --always-make --no-print-directory
			--directory=. --file=.`, operands: each(checkMakeOperand)}.check
	case "just":
		return rule{options: "-l --list", operands: each(checkTask)}.check
	case "ninja":
		return rule{options: "-nv -jk= -C=.", operands: each(checkTask)}.check
	case "gradle":
		return rule{options: `-iqs -x= -p=. --info --quiet --stacktrace --offline --no-daemon --continue --parallel --dry-run
			--rerun-tasks --build-cache --no-build-cache --console= --warning-mode= --tests= --exclude-task=`,
			operands: each(checkTask)}.check
	case "mvn":
		return rule{options: `-q -B -o -e -U -X -am -ntp -fae -pl= -T= -f=. --quiet --batch-mode --offline --no-transfer-progress
			-Dtest? -Dit.test? -DskipTests? -DskipITs? -DfailIfNoTests? -Dmaven.test.skip? -Dsurefire.failIfNoSpecifiedTests?`,
			style: wholeWords, operands: each(checkMavenGoal)}.check
	case "cmake":
		return rule{options: `-S=. -B=. -G= -j? -j2 -j4 -j8 --build=. --parallel? --config= --preset= --target=all|test|clean
			-DCMAKE_BUILD_TYPE? -DBUILD_TESTING? -DCMAKE_EXPORT_COMPILE_COMMANDS?`, style: wholeWords, operands: local}.check
	case "ctest":
		return rule{options: "-NV -CELRj= --output-on-failure --rerun-failed --verbose --test-dir=. --timeout=", operands: none}.check
	case "dotnet":
		return commands("", only("build test format restore", rule{options: `-c= -v= --configuration= --verbosity= --filter=
			--no-build --no-restore --nologo --verify-no-changes`, style: wholeWords, operands: local}.check))
	case "bundle":
		return commands("", only("exec", commands("", func(name string) check {
			return only("rspec rubocop rake", buildTool(name))(name)
		})))
	case "rspec":
		return rule{options: "-b -et= -f=d|p|documentation|progress --format=d|p|documentation|progress --fail-fast? --seed=",
			operands: local}.check
	case "rubocop":
		return rule{options: "-aA --autocorrect --parallel --only=", operands: local}.check
	case "rake":
		return rule{operands: each(checkTask)}.check
	case "shellcheck":
		return rule{options: "-ax -efsS= --severity= --shell= --format= --exclude="}.check
	}
	return nil
}

func checkMakeOperand(arg Arg) error {
	name, value, assigns := strings.Cut(arg.Text, "=")
	switch {
	case arg.Known && isNumber(arg.Text): // The 4 of -j 4.
		return nil
	case !assigns:
		return checkTask(arg)
	case arg.Known && among(name, "V VERBOSE DEBUG CI") && (isNumber(value) || among(value, "true false")):
		return nil
	}
	return fmt.Errorf("the variable in %v could name a program to run", arg)
}

// checkMavenGoal has its own list, since Maven downloads whatever plugin a goal names.
func checkMavenGoal(goal Arg) error {
	if !goal.Known || !among(goal.Text, `clean validate compile test-compile test package verify dependency:tree
		checkstyle:check spotless:check spotless:apply`) {
		return fmt.Errorf("goal %v is not on the list", goal)
	}
	return nil
}
