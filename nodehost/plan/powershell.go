package plan

import (
	"errors"
	"slices"
	"strings"

	"github.com/reins/reins/nodehost/shell"
	"github.com/reins/reins/services/policy"
)

// batchSpecials mean something to cmd.exe, which reads a batch file's command line again. No quoting is safe.
const batchSpecials = "\"%!^&|<>\r\n"

var errBatch = errors.New(`cmd.exe would interpret the characters " % ! ^ & | < > ( ) or a line break in a batch file's path or arguments`)

// powerShell plans a command for PowerShell, and returns it written back. It understands one
// program with literal arguments. Anything else, a cmdlet too, may run anything.
func (b *builder) powerShell(text string, s scope) string {
	s.src = &source{text: text}
	if !b.spend(len(text) * parseCost) {
		return ""
	}
	argv, simple := powerShellWords(text)
	why := "in PowerShell, only one program with literal arguments is understood"
	var p policy.Program
	if simple {
		p, why = b.native(argv[0], s.at[0].real)
	}
	if why != "" {
		b.blind(s, s.site, policy.Unparsed, why)
		b.guessPowerShell(text, s)
		return ""
	}
	b.bind(Executable, p.Path)
	words, args := literalWords(argv), argv[1:]
	segment := b.segment(policy.Run, p, words, s)
	if segment.Private == "" {
		segment.Private = b.private(otherSpellings(args, s.at[0].real), s)
	}
	name := stem(p.Base())
	_, wraps := transparent(name)
	_, _, inline := inlineScript(words[1:])
	switch {
	case slices.ContainsFunc(args, isUnlettered):
		segment.Miss = "an argument names a share or a device"
	case wraps && segment.Traits.Launcher, inline && dialectOf(name) != foreign:
		segment.Miss = "in PowerShell, what " + name + " runs is not judged: run it directly"
	}
	b.lookInside(segment, words[1:], s)
	if segment.Traits.Shell && dialectOf(name) == foreign {
		s.hidden = true
		b.blind(s, s.site, policy.Unparsed, "Reins can't read what "+p.Base()+" is given")
		b.guessPowerShell(strings.Join(args, ";")+";"+strings.Join(args[min(1, len(args)):], " "), s)
	}
	path := p.Path
	if b.command.Follow[path] {
		path = p.Real
	}
	if err := checkBatch(path, args); err != nil {
		segment.Miss = err.Error()
	}
	return shell.ProgramScript(path, args)
}

// native resolves a name to a file that the system runs by itself, or says why it is none.
func (m *Machine) native(name, dir string) (policy.Program, string) {
	// Where the command runs as given, these aliases come before any file, and they run other code.
	if slices.Contains([]string{"iex", "icm", "ii", "saps", "sajb", "start"}, strings.ToLower(name)) {
		return policy.Program{}, name + " is an alias that runs other code"
	}
	if isUnlettered(name) {
		return policy.Program{}, "the program is on a share or a device"
	}
	p := m.lookUp(name, dir, m.path)
	switch ext := extension(p.Path); {
	case !m.IsExecutable(p.Path):
		return p, clip(name) + " is not a program on PATH, and cmdlets, aliases and scripts are not understood"
	case ext == ".ps1", onWindows && !slices.Contains([]string{".exe", ".com", ".bat", ".cmd"}, ext):
		return p, p.Path + " is a script, not a program"
	}
	return p, ""
}

func checkBatch(path string, args []string) error {
	if ext := extension(path); ext != ".bat" && ext != ".cmd" {
		return nil
	}
	// The path is always quoted, so "Program Files (x86)" does no harm.
	if strings.ContainsAny(path, batchSpecials) || strings.ContainsAny(strings.Join(args, ""), batchSpecials+"()") {
		return errBatch
	}
	return nil
}

// guessPowerShell shows deny and ask rules what look like commands, so that nobody is asked to approve a denied one.
func (b *builder) guessPowerShell(text string, s scope) {
	s.hidden = true
	unquote := strings.NewReplacer("'", "", `"`, "", "`", "")
	for piece := range strings.FieldsFuncSeq(text, func(c rune) bool { return strings.ContainsRune(";|&(){}\r\n", c) }) {
		argv, simple := powerShellWords("& " + piece)
		if !simple {
			argv = strings.Fields(unquote.Replace(piece))
		}
		if len(argv) > 0 && b.spend(segmentCost) {
			p, _ := b.native(argv[0], s.at[0].real)
			p.Name = argv[0]
			b.bind(Executable, p.Path)
			words := literalWords(argv)
			b.lookInside(b.segment(policy.Run, p, words, s), words[1:], s)
		}
	}
}

// PinArgv returns PowerShell that runs the program that an argv names, which no alias can then
// replace. It returns "" if the name is not a program's.
func PinArgv(argv []string, dir string, env []string) (string, error) {
	m := NewMachine(Site{Env: env})
	p, why := m.native(argv[0], m.Real("", dir))
	if why != "" {
		return "", nil
	}
	return shell.ProgramScript(p.Path, argv[1:]), checkBatch(p.Path, argv[1:])
}

func literalWords(argv []string) []word {
	words := make([]word, len(argv))
	for i, text := range argv {
		words[i] = literalWord(text)
	}
	return words
}

func stem(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".exe") }
