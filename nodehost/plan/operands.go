package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/services/policy/programs"
)

const (
	maxOperands = 512
	maxProbes   = 20_000
	maxFolders  = 8
)

// codeExtensions mark the files that are shown as scripts. Others may be data, or hold secrets.
const codeExtensions = ".sh .bash .zsh .js .mjs .cjs .jsx .ts .tsx .py .rb .pl .php .lua .go .java .mk .awk .sed .ps1"

// operands collects the regular files that arguments name.
type operands struct {
	*Machine
	files  []File
	seen   map[string]bool
	probes int
	full   bool
}

// Operands returns the files beside Files from which the command may take code, and says what
// can't be bound. Only an approval needs them. A file that appears later changes the list.
func (p *Plan) Operands(m *Machine) (files []File, unbound []string) {
	m.work = maxWork
	o := operands{Machine: m, seen: map[string]bool{}}
	for _, file := range p.Files {
		o.seen[file.Path] = true
	}
	// Any part of the command may be where such code comes from.
	piped := p.pipes && p.madeCode != ""
	for _, s := range p.Segments {
		if !piped && !s.Traits.Sources.Operands {
			continue
		}
		for _, dir := range s.Dirs {
			for _, args := range s.Guesses {
				o.search(dir, args, s.Traits.Sources)
			}
		}
	}
	if piped {
		unbound = append(unbound, fmt.Sprintf("%q may run code from a pipe or substitution. "+
			"The approval is bound to the files that the command names, but can't be bound to that code.", clip(p.madeCode)))
	}
	if o.full || m.work < 0 {
		unbound = append(unbound, "The command names too many files to bind them all. The approval is bound only to those listed.")
	}
	return o.files, unbound
}

func (o *operands) search(dir string, args []string, sources programs.Sources) {
	folders, previous := []string{dir}, ""
	var names []string
	for _, arg := range args {
		option, value := previous, arg
		if before, after, found := strings.Cut(arg, "="); found && !strings.HasPrefix(before, "-C") {
			option, value = before, after
		} else if len(arg) > 2 && arg[0] == '-' && arg[1] != '-' {
			option, value = arg[:2], arg[2:]
		}
		previous = arg
		switch {
		case len(arg) > maxPath:
			continue
		case programs.NamesDirectory(option) && len(folders) < maxFolders:
			folders = append(folders, o.Real(folders[len(folders)-1], value))
		case option == "-m":
			names = append(names, strings.ReplaceAll(value, ".", "/"))
		}
		names = append(names, slices.Compact([]string{arg, value, strings.TrimPrefix(strings.TrimPrefix(value, "@"), "file://")})...)
		if len(arg) > 3 && arg[0] == '-' && arg[1] != '-' {
			names = append(names, arg[3:]) // as in -sfFILE
		}
	}
	for _, folder := range folders {
		for _, name := range sources.Defaults {
			o.try(folder, name)
		}
		for _, name := range names {
			if o.full || name == "" {
				continue
			}
			o.try(folder, name)
			for _, ending := range sources.Endings {
				o.tryEnding(folder, name, ending)
			}
		}
	}
}

func (o *operands) tryEnding(dir, name, ending string) {
	extension, isGlob := strings.CutPrefix(ending, "/*")
	if !isGlob {
		o.try(dir, name+ending)
		return
	}
	for _, entry := range o.entries(o.Real(dir, name)) {
		if strings.HasSuffix(entry.Name(), extension) {
			o.try(dir, name+"/"+entry.Name())
		}
	}
}

func (o *operands) try(dir, name string) {
	if o.probes++; o.probes > maxProbes || o.full {
		o.full = true
		return
	}
	path := o.Absolute(dir, name)
	if o.seen[path] {
		return
	}
	o.seen[path] = true
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	if o.full = len(o.files) == maxOperands; o.full {
		return
	}
	kind := Input
	if slices.Contains(strings.Fields(codeExtensions), filepath.Ext(path)) {
		kind = Script
	}
	o.files = append(o.files, File{kind, path})
}
