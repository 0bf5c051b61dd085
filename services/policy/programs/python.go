package programs

// Not -o, -p with a module, --basetemp (which is emptied) or --pdb.
const pytestOptions table = `-lqsvx -kmnr= -c=. -p=no:cacheprovider|no:warnings|no:randomly|no:xdist|no:logging|no:cov
	-W=error|ignore|default|error::DeprecationWarning|ignore::DeprecationWarning
	--verbose --quiet --exitfirst --maxfail= --tb= --lf --last-failed --ff --failed-first --sw --co --collect-only
	--no-header --no-summary --disable-warnings --showlocals --full-trace --capture= --color= --durations= --timeout=
	--strict-markers --doctest-modules --fixtures --markers --ignore= --deselect= --log-level= --log-cli-level=
	--import-mode= --asyncio-mode= --dist= --rootdir=. --junitxml=. --junit-xml=. --cov? --no-cov --cov-branch
	--cov-fail-under= --cov-report=term|term-missing|term-missing:skip-covered|html|xml|json`

func pythonTool(program string) check {
	if unversioned(program) == "python" {
		return checkPython
	}
	switch program {
	case "pytest":
		return rule{options: pytestOptions, operands: local}.check
	case "ruff":
		return commands("", only("check format", rule{options: `-q --quiet --fix --no-fix --unsafe-fixes --show-fixes --diff --check
			--statistics --preview --no-cache --select= --extend-select= --ignore= --exclude= --line-length=
			--target-version= --output-format=`, operands: local}.check))
	case "black", "isort":
		return rule{options: "-qv -l= --check --check-only --diff --quiet --line-length= --profile=", operands: local}.check
	case "mypy":
		return rule{options: `-mp= --strict --ignore-missing-imports --check-untyped-defs --show-error-codes --pretty
			--no-error-summary --no-incremental --explicit-package-bases --follow-imports= --python-version=
			--exclude= --config-file=.`, operands: local}.check
	case "pyright":
		return rule{options: "-p=. --project=. --outputjson --warnings --level=", operands: local}.check
	case "flake8", "pylint":
		return rule{options: `-E -j= --errors-only --count --statistics --show-source --max-line-length= --select= --ignore=
			--extend-ignore= --exclude= --disable= --enable=`, operands: local}.check
	case "tox":
		return rule{options: "-pqv -e=", operands: none}.check
	case "coverage":
		return either(commands("", only("run", checkPython)),
			commands("", only("report html xml", rule{options: "-m --show-missing --fail-under= --include= --omit=", operands: local}.check)))
	case "pip", "pip3":
		return commands("", only("list show freeze check", rule{options: "-f --format=", operands: plain}.check))
	}
	return nil
}

func checkPython(args []Arg) error {
	for len(args) > 0 && args[0].Known && among(args[0].Text, "-B -u -I -E -s") {
		args = args[1:]
	}
	return subcommand(args, only("-m", func(args []Arg) error { return subcommand(args, pythonModule) }))
}

func pythonModule(name string) check {
	switch name {
	case "unittest":
		return rule{options: "-bfqv -kp= -st=. --verbose --failfast --buffer", operands: local}.check
	case "py_compile", "compileall":
		return rule{options: "-q", operands: local}.check
	case "json.tool":
		// A second operand is a file to write.
		return rule{options: "--sort-keys --compact --no-ensure-ascii --indent=", operands: atMost(1)}.check
	case "venv":
		return rule{operands: literalLocal}.check
	}
	return installedPythonTool(name)
}

func installedPythonTool(program string) check { return orVersion(program, pythonTool(program)) }

func pythonManager(program string) check {
	const sync = "-q --quiet --frozen --locked --offline --all-extras --all-groups --dev --extra= --group="
	if !among(program, "uv poetry pipenv pdm") {
		return nil
	}
	return commands("", func(name string) check {
		switch name {
		case "run":
			return commands(sync+" --no-sync", installedPythonTool)
		case "sync", "install":
			return rule{options: sync, operands: none}.check
		case "pip":
			return pythonTool("pip")
		}
		return nil
	})
}
