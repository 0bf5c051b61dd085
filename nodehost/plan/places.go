package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/policy"
	"github.com/reins/reins/services/shellquote"
)

// maxPlaces bounds the directories that are followed at once.
const maxPlaces = 16

// place is a directory that the shell may be in. The zero place is an unknown one.
type place struct {
	dir  string // as the shell calls it
	real string
	old  string // where `cd -` leads, if known
}

func (b *builder) placeAt(dir, old string) place { return place{dir, b.Real("", dir), old} }

// flow is where the shell may be after a command, by the command's status.
type flow struct{ succeeded, failed []place }

func (f flow) either() []place { return union(f.succeeded, f.failed) }

func union(a, b []place) []place {
	all := slices.Clip(a)
	for _, p := range b {
		if !slices.Contains(all, p) {
			all = append(all, p)
		}
	}
	if len(all) > maxPlaces {
		return []place{{}}
	}
	return all
}

func (s scope) stay() flow { return flow{s.at, s.at} }

// from moves the scope. What can't be reached is judged all the same, where the scope was.
func (s scope) from(places []place) scope {
	if len(places) > 0 {
		s.at = places
	}
	return s
}

func (s scope) dirs() []string {
	var dirs []string
	for _, p := range s.at {
		if !slices.Contains(dirs, p.real) {
			dirs = append(dirs, p.real)
		}
	}
	return dirs
}

// changeDir plans cd. It is written back with a path that CDPATH has no say in.
func (b *builder) changeDir(words []word, s scope) (string, flow) {
	segment := b.segment(policy.Free, policy.Program{Name: "cd", Builtin: true}, words, s)
	args, physical := words[1:], false
	if len(args) > 0 && (args[0].is("-P") || args[0].is("-L")) {
		args, physical = args[1:], args[0].is("-P")
	}
	operand, ok := b.cdOperand(args, s)
	var targets []place
	for _, from := range s.at {
		dir := operand
		switch {
		case operand == "-":
			dir, ok = from.old, ok && len(s.at) == 1 && !physical
		case physical:
			dir = b.Real(from.real, operand)
		case !filepath.IsAbs(operand):
			dir = filepath.Join(from.dir, operand)
			// Shells differ on `..` after a link, which matters only if the path stays relative.
			ok = ok && (len(s.at) == 1 || from.dir == from.real || !strings.Contains(operand, ".."))
		}
		if ok = ok && filepath.IsAbs(dir); ok {
			targets = union(targets, []place{b.placeAt(filepath.Clean(dir), from.dir)})
		}
	}
	if !ok {
		segment.Miss, b.asGiven = "where it leads is not known before the run", b.asGiven || !s.hidden
		if len(args) > 0 && len(args[0].arg().Text) > 1 && args[0].arg().Text[0] == '-' && !args[0].is("--") {
			segment.Miss = "cd is understood with one of the options -L and -P, or none"
		}
		return "", flow{[]place{{}}, s.at}
	}
	segment.Private = ""
	for _, target := range targets {
		b.bind(Directory, target.dir)
		if b.IsPrivate(target.real) {
			segment.Private = target.dir
		}
	}
	for _, from := range s.at {
		b.vars.assign("OLDPWD", []string{from.dir, from.real}, true)
	}
	if len(s.at) > 1 && !filepath.IsAbs(operand) {
		text := "cd "
		if physical {
			text = "cd -P "
		}
		return text + shellquote.Quote("./"+operand), flow{targets, s.at}
	}
	dir := targets[0].dir
	if b.started {
		dir = targets[0].real // a link may lead elsewhere by then
	}
	text := "cd " + shellquote.Quote(dir)
	if operand == "-" && s.src.dialect != zsh {
		text = "{ " + text + " && { pwd || :; }; }"
	}
	if s.tested || !b.Exists(dir+"/.") {
		return text, flow{targets, s.at}
	}
	// What follows is judged in the new directory alone, so it must not run in the old one.
	return "{ " + text + " || exit; }", flow{succeeded: targets}
}

func (b *builder) cdOperand(args []word, s scope) (string, bool) {
	if len(args) > 0 && args[0].is("--") {
		args = args[1:]
	}
	if len(args) == 0 {
		return b.home(), true
	}
	guesses, sure := b.guess(args, s)
	if !sure || len(guesses) != 1 || len(guesses[0]) != 1 || slices.ContainsFunc(args, b.holdsSecret) {
		return "", false
	}
	dir := guesses[0][0]
	return dir, dir == "-" || dir != "" && dir[0] != '-' && dir[0] != '+'
}
