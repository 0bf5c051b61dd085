package programs

const cargoOptions table = `-qrv -Fjp= --quiet --verbose --release --profile= --workspace --all --package= --exclude= --lib --bins
	--bin= --tests --test= --examples --example= --benches --bench= --doc --all-targets --target=. --features=
	--all-features --no-default-features --locked --frozen --offline --jobs= --keep-going --color=
	--message-format= --manifest-path=. --no-run --no-fail-fast --no-deps`

func rustTool(program string) check {
	switch program {
	case "cargo":
		return commands("-qv --locked --offline", func(name string) check {
			if name == "+stable" || name == "+nightly" {
				return commands("", cargoCommand)
			}
			return cargoCommand(name)
		})
	case "rustfmt":
		return rule{options: "--check --edition=", operands: local}.check
	}
	return nil
}

func cargoCommand(name string) check {
	switch name {
	case "build", "b", "check", "c", "doc":
		return forwarding(cargoOptions+" --document-private-items", none, none)
	case "test", "t", "bench":
		return forwarding(cargoOptions, plain, rule{options: `-q --nocapture --no-capture --show-output --exact --ignored
			--include-ignored --list --quiet --test-threads= --skip=`, operands: plain}.check)
	case "nextest":
		return commands("", only("run list", rule{options: cargoOptions + " -E= --no-capture", operands: plain}.check))
	case "clippy":
		return forwarding(cargoOptions+" --fix --allow-dirty --allow-staged", none,
			rule{options: "-ADW= --allow= --deny= --warn=", operands: none}.check)
	case "fmt":
		return forwarding("-qv -p= --all --check --package= --manifest-path=.", none, rustTool("rustfmt"))
	case "tree", "metadata", "clean":
		return forwarding(cargoOptions+" -d -ei= --duplicates --depth= --invert= --edges= --format-version=", none, none)
	}
	return nil
}

// forwarding is for a program that hands the words after "--" to another.
func forwarding(options table, own, forwarded check) check {
	return rule{options: options, also: func(l line) error {
		if err := own(l.operands[:l.beforeDashes]); err != nil {
			return err
		}
		return forwarded(l.operands[l.beforeDashes:])
	}}.check
}
