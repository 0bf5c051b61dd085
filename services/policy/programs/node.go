package programs

const (
	jsTestOptions table = `-iu -gt= -c=. --config=. --run --ci --bail? --coverage? --no-coverage --silent? --verbose? --no-cache
		--watch? --no-watch --watchAll? --runInBand --passWithNoTests --detectOpenHandles --forceExit --onlyChanged
		--changed? --findRelatedTests --listTests --update --updateSnapshot --no-color --colors --json --exit --recursive
		--testNamePattern= --testPathPattern= --testPathPatterns= --testTimeout= --timeout= --maxWorkers= --workers=
		--retries= --shard= --grep= --project=. --selectProjects=
		--reporter=default|verbose|basic|dot|json|list|line|spec|min|tap`
	eslintOptions table = `-c=. --config=. --fix --fix-dry-run --quiet --cache --ext= --max-warnings= --no-color --no-warn-ignored
		--report-unused-disable-directives --ignore-pattern= --format=stylish|json|unix|compact`
	prettierOptions table = "-clw --check --write --list-different --ignore-unknown --cache --config=. --ignore-path=. --log-level="
	tscOptions      table = `-b -p=. --build --project=. --noEmit --pretty? --strict --skipLibCheck --incremental --declaration
		--emitDeclarationOnly --listFiles --showConfig --force --verbose --esModuleInterop --target= --module= --outDir=.`
)

func nodeTool(program string) check {
	switch program {
	case "jest", "vitest", "mocha":
		return rule{options: jsTestOptions, operands: local}.check
	case "playwright":
		return commands("", only("test", nodeTool("jest")))
	case "eslint":
		return rule{options: eslintOptions, operands: local}.check
	case "prettier":
		return rule{options: prettierOptions, operands: local}.check
	case "tsc", "vue-tsc":
		return rule{options: tscOptions, style: wholeWords, operands: local}.check
	case "biome":
		return commands("", only("check lint format ci", rule{options: "--write --fix --staged --changed", operands: local}.check))
	case "vite", "next":
		return commands("", only("build lint", rule{options: "--mode= --fix", operands: none}.check))
	}
	return nil
}

func installedNodeTool(program string) check { return orVersion(program, nodeTool(program)) }

func nodeManager(program string) check {
	switch program {
	case "node":
		return rule{options: `-c --check --test --test-only --test-name-pattern= --test-concurrency= --test-reporter=spec|tap|dot
			--experimental-strip-types --experimental-test-coverage`, style: ordered, needs: "-c --check --test", operands: local}.check
	case "npx", "bunx":
		return commands("--no-install", installedNodeTool)
	case "npm":
		// npm takes its own options from anywhere before "--".
		return rule{options: `-s -w= --silent --if-present --workspace= --workspaces --prefix=. --loglevel= --json --all --depth=
			--no-audit --no-fund --ignore-scripts --prefer-offline --legacy-peer-deps --omit= --include=`, also: checkNpm}.check
	case "pnpm":
		return commands("-rsw -F= -C=. --recursive --silent --filter= --dir=. --if-present", packageCommand)
	case "yarn":
		return commands("-s --silent --cwd=.", func(name string) check {
			if name == "workspace" {
				return commands("", func(string) check { return commands("", packageCommand) })
			}
			return packageCommand(name)
		})
	case "bun":
		// Other words are bun's own commands before they are scripts.
		return commands("", func(name string) check { return only("test run install", packageCommand(name))(name) })
	}
	return nil
}

func checkNpm(l line) error {
	return subcommand(l.operands, func(name string) check {
		switch name {
		case "test", "t":
			return scriptArguments
		case "run", "run-script":
			return either(none, commands("", script))
		case "ci", "install", "i":
			return none
		case "ls", "list", "explain", "why":
			return plain
		}
		return nil
	})
}

// packageCommand knows pnpm and yarn, which run a script or a tool when a word is not their own.
func packageCommand(name string) check {
	switch name {
	case "install", "i":
		return rule{options: "--frozen-lockfile --immutable --prefer-offline --offline --ignore-scripts --silent", operands: none}.check
	case "ls", "list", "why":
		return rule{options: "-r --depth= --json", operands: plain}.check
	case "exec":
		return commands("", installedNodeTool)
	case "run":
		return commands("", scriptOrTool)
	case "docs", "help", "clean", "generate-lock-entry":
		return nil
	}
	return scriptOrTool(name)
}

func scriptOrTool(name string) check {
	if admit := installedNodeTool(name); admit != nil {
		return admit
	}
	return script(name)
}

func script(name string) check {
	if err := checkTask(Arg{Text: name, Known: true}); err != nil {
		return func([]Arg) error { return err }
	}
	return scriptArguments
}

// scriptArguments admits what one of the tools that a script usually runs would be given.
func scriptArguments(args []Arg) error {
	if len(args) > 0 && args[0].is("--") {
		args = args[1:]
	}
	return either(nodeTool("eslint"), nodeTool("prettier"), nodeTool("tsc"), nodeTool("jest"))(args)
}
