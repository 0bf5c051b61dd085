package programs

import (
	"fmt"
	"strings"
)

const (
	goBuildOptions table = `-a -n -v -x -json -race -trimpath -cover -covermode= -coverpkg= -buildvcs? -tags= -p=
		-mod=mod|readonly|vendor -C=. -ldflags=* -gcflags=*`
	goTestOptions = goBuildOptions + ` -c -o=. -run= -skip= -list= -count= -timeout= -short -failfast -shuffle= -parallel= -cpu=
		-vet=off|all -bench= -benchmem -benchtime= -fuzz= -fuzztime= -fullpath -update
		-coverprofile=. -cpuprofile=. -memprofile=. -trace=.`
)

func goTool(program string) check {
	switch program {
	case "go":
		return commands("-C=.", goCommand)
	case "gofmt", "gofumpt", "goimports":
		return goFlags("-d -e -l -s -w -local=", local)
	case "staticcheck":
		return goFlags("-checks= -tags= -f=", local)
	case "golangci-lint":
		return commands("", only("run fmt linters", rule{options: `-nv -DE= -c=. --config=. --fix --fast --fast-only --diff --verbose
			--timeout= --new --new-from-rev= --enable= --enable-only= --disable= --build-tags=`, operands: local}.check))
	}
	return nil
}

func goCommand(name string) check {
	switch name {
	case "build":
		return goFlags(goBuildOptions+" -o=.", local)
	case "test":
		return goFlags(goTestOptions, local)
	case "vet", "fmt", "generate":
		return goFlags(goBuildOptions, local)
	case "list":
		return goFlags("-m -u -e -f= -json? -deps -test -versions -tags= -mod=mod|readonly|vendor", plain)
	case "doc":
		return goFlags("-all -c -short -src -u", plain)
	case "env":
		return goFlags("-json -changed", plain)
	case "clean":
		return goFlags("-testcache", none)
	case "mod":
		return commands("", func(action string) check {
			if action == "why" || action == "init" {
				return goFlags("-m", plain)
			}
			return only("tidy download verify graph vendor", goFlags("-v -x -diff", none))(action)
		})
	case "tool":
		// -html alone would start a browser.
		return commands("", only("cover", rule{options: "-func= -html= -o=.", style: wholeWords, needs: "-func -o", operands: none}.check))
	}
	return nil
}

// goFlags reads Go's flag syntax, in which one dash is as good as two.
func goFlags(options table, operands check) check {
	both := options + table(" -"+strings.Join(strings.Fields(string(options)), " -"))
	return rule{options: both, style: wholeWords, operands: operands, also: checkToolchainFlags}.check
}

// checkToolchainFlags keeps -extld and its like from the compiler and the linker.
func checkToolchainFlags(l line) error {
	for _, o := range l.options {
		if !among(strings.TrimLeft(o.name, "-"), "ldflags gcflags") {
			continue
		}
		previous := ""
		for flag := range strings.FieldsSeq(strings.TrimPrefix(o.value.Text, "all=")) {
			definition := previous == "-X" && strings.Contains(letters, flag[:1]) && !strings.ContainsAny(flag, `'"`)
			if !definition && !among(flag, "-s -w -X -m -m=2 -N -l") {
				return fmt.Errorf("%q in %s is not on the list", flag, o.name)
			}
			previous = flag
		}
		if err := literal([]Arg{o.value}); err != nil {
			return err
		}
	}
	return nil
}
