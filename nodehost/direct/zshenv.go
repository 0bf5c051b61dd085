package direct

import (
	"regexp"
	"slices"

	"github.com/reins/reins/services/config"
)

// systemZshenvs are where builds of zsh keep the one start-up file that no option skips.
func systemZshenvs() []string {
	return []string{"/etc/zshenv", "/etc/zsh/zshenv", "/usr/local/etc/zshenv"}
}

// openZshenvs returns files that are true while they hold only comments, and at most a default
// for PATH, as Debian's does. A trial shows whether that default applies.
func openZshenvs(paths []string) (files []*config.File[bool]) {
	const (
		comments    = `(?:\s|#[^\n]*\n)*`
		pathDefault = `if \[\[ -z "\$PATH" \|\| "\$PATH" == "[\w/:]*" \]\]\s+then\s+export PATH="[\w/:]*"\s+fi\n`
	)
	inert := regexp.MustCompile(`^` + comments + `(?:` + pathDefault + comments + `)?$`)
	for _, path := range paths {
		files = append(files, config.NewFile(path, true, func(text []byte) (bool, error) { return inert.Match(text), nil }))
	}
	return files
}

func allInert(files []*config.File[bool]) bool {
	return !slices.ContainsFunc(files, func(file *config.File[bool]) bool {
		inert, err := file.Load()
		return err != nil || !inert
	})
}
