package environ

import (
	"path/filepath"
	"strings"
)

// StartupFiles are read by shells, or by programs that rules commonly admit, and can run code.
// They count in any folder. One that ends in a slash stands for everything under it.
const StartupFiles = `.profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .bashrc.d/
	.zshenv .zprofile .zshrc .zlogin .zlogout .kshrc .mkshrc .cshrc .tcshrc .envrc .pam_environment .config/fish/
	etc/profile etc/profile.d/ etc/bashrc etc/bash.bashrc etc/zsh/ etc/zshenv etc/zshrc etc/zprofile etc/environment etc/ld.so.preload
	.git .git/ .gitconfig .config/git/ etc/gitconfig .hg/hgrc .hgrc .jq .ssh/`

// StartupPaths returns where those would be in a home or a project.
func StartupPaths(dir string) (paths []string) {
	for name := range strings.FieldsSeq(StartupFiles + " .git/hooks .git/config") {
		if name[0] == '.' {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}
