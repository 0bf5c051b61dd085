package snapshot

import (
	"cmp"
	_ "embed" // for the capture scripts
	"path/filepath"

	"mvdan.cc/sh/v3/syntax"

	"github.com/reins/reins/services/environ"
)

var (
	//go:embed capture.bash
	captureBash string
	//go:embed capture.zsh
	captureZsh string
)

// A dialect holds what differs between bash and zsh as plain data.
type dialect struct {
	lang            syntax.LangVariant
	capture, loader string // scripts
	// hook is the variable that makes the shell read loaderFile.
	hook, loaderFile string
	// files are the start-up files in the user's folder.
	files []string
}

func dialectOf(name string) *dialect {
	switch name {
	case "bash":
		return &dialect{syntax.LangBash, captureBash, loaderBash, "BASH_ENV", "loader", []string{".bash_profile", ".bash_login", ".profile", ".bashrc"}}
	case "zsh":
		return &dialect{syntax.LangZsh, captureZsh, loaderZsh, "ZDOTDIR", ".zshenv", []string{".zshenv", ".zprofile", ".zshrc", ".zlogin"}}
	}
	return nil
}

func (d *dialect) isZsh() bool { return d.lang == syntax.LangZsh }

// roots returns the start-up files that are known without running any.
func (d *dialect) roots(env []string) []string {
	dir := home(env)
	if d.isZsh() {
		dir = cmp.Or(environ.Lookup(env, "ZDOTDIR"), dir)
	}
	var paths []string
	for _, name := range d.files {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}
