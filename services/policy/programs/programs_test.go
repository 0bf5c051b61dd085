package programs

import (
	"strings"
	"testing"
)

// words splits a test's command line at spaces outside single quotes. A word that ends in … is not known.
func words(command string) (program string, args []Arg) {
	quoted := false
	for _, word := range strings.FieldsFunc(command, func(r rune) bool {
		quoted = quoted != (r == '\'')
		return r == ' ' && !quoted
	}) {
		text, unknown := strings.CutSuffix(strings.ReplaceAll(word, "'", ""), "…")
		args = append(args, Arg{Text: text, Known: !unknown})
	}
	if len(args) == 0 {
		return "", nil
	}
	return args[0].Text, args[1:]
}

func lines(text string) []string {
	var all []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			all = append(all, line)
		}
	}
	return all
}

func admits(preset, command string) bool {
	program, args := words(command)
	known, err := PresetAdmits(preset, program, args)
	return known && err == nil
}

func FuzzCommandLine(f *testing.F) {
	for _, command := range lines(reading + working + neither) {
		f.Add(command)
	}
	for command := range traitCases() {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		program, args := words(command)
		traits := Inspect(program, args)
		if traits.Script < -1 || traits.Script >= len(args) || traits.Subcommand < 0 || traits.Subcommand > len(args) {
			t.Errorf("an index is out of range: %+v", traits)
		}
		for _, at := range traits.Launches {
			if at < 0 || at >= len(args) || !traits.Launcher {
				t.Errorf("a launch is out of range: %+v", traits)
			}
		}
		if admits("read-only", command) && !admits("coding", command) {
			t.Error("read-only admits it and coding does not")
		}
		if CheckSafeBin(program, args, nil) == nil && literal(args) != nil {
			t.Error("a safe bin has an argument that is not known")
		}
		// Whatever is admitted with a word unknown must be admitted with what that word may become.
		for _, preset := range Presets() {
			for _, rest := range []string{"", "x", "-o", "--output=x", "-delete"} {
				concrete, changed := make([]Arg, len(args)), false
				for i, arg := range args {
					if concrete[i] = arg; !arg.Known && arg.Text == "" && rest != "" {
						concrete[i], changed = Arg{Text: rest, Known: true}, true
					}
				}
				if _, err := PresetAdmits(preset, program, concrete); changed && err != nil && admits(preset, command) {
					t.Errorf("%s admits it, but not with %q: %v", preset, rest, err)
				}
			}
		}
	})
}
