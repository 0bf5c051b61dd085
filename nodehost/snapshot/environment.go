package snapshot

import (
	"slices"
	"strings"
)

// Environment adds the snapshot's variables and PATH to inherited NAME=value
// pairs, which it does not modify. What is inherited wins.
func (s *Snapshot) Environment(inherited []string) []string {
	if s == nil {
		return inherited
	}
	env := append(make([]string, 0, len(inherited)+len(s.variables)+1), inherited...)
	for _, pair := range s.variables {
		if name, _, _ := strings.Cut(pair, "="); index(inherited, name) < 0 {
			env = append(env, pair)
		}
	}
	if i := index(env, "PATH"); i >= 0 {
		env[i] = "PATH=" + mergePath(env[i][len("PATH="):], s.path)
	} else if len(s.path) > 0 {
		env = append(env, "PATH="+mergePath("", s.path))
	}
	return env
}

// mergePath puts each folder that inherited lacks before the next one that it
// has. So pyenv's shims get ahead of /usr/bin, but not of an active virtualenv.
func mergePath(inherited string, folders []string) string {
	var merged []string
	if inherited != "" {
		merged = strings.Split(inherited, ":")
	}
	placed := 0
	for i, dir := range folders {
		if at := slices.Index(merged, dir); at >= 0 {
			merged = slices.Insert(merged, at, folders[placed:i]...)
			placed = i + 1
		}
	}
	return strings.Join(append(merged, folders[placed:]...), ":")
}

// index tells a variable that is absent, -1, from one that is empty.
func index(env []string, name string) int {
	return slices.IndexFunc(env, func(pair string) bool {
		return len(pair) > len(name) && pair[len(name)] == '=' && pair[:len(name)] == name
	})
}

// isShared lists the variables that a snapshot may hold.
func isShared(name string) bool {
	switch name {
	case "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "MANPATH", "INFOPATH", "PKG_CONFIG_PATH",
		"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_DATA_DIRS",
		"NVM_DIR", "NVM_BIN", "NVM_INC", "FNM_DIR", "FNM_MULTISHELL_PATH", "VOLTA_HOME", "PNPM_HOME", "BUN_INSTALL", "DENO_INSTALL",
		"NPM_CONFIG_PREFIX", "NODENV_ROOT", "NODENV_SHELL",
		"PYENV_ROOT", "PYENV_SHELL", "PYENV_VERSION", "PYENV_VIRTUALENV_INIT", "PIPX_HOME", "PIPX_BIN_DIR", "WORKON_HOME",
		"CONDA_EXE", "CONDA_PYTHON_EXE", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "CONDA_SHLVL", "MAMBA_EXE", "MAMBA_ROOT_PREFIX",
		"RBENV_ROOT", "RBENV_SHELL", "RBENV_VERSION", "GEM_HOME", "GEM_PATH",
		"CARGO_HOME", "RUSTUP_HOME", "GOROOT", "GOPATH", "GOBIN", "GOPRIVATE", "GOENV_ROOT",
		"JAVA_HOME", "JENV_ROOT", "MAVEN_HOME", "GRADLE_HOME", "ANDROID_HOME", "ANDROID_SDK_ROOT",
		"SDKMAN_DIR", "SDKMAN_CANDIDATES_DIR", "SDKMAN_CANDIDATES_API", "SDKMAN_PLATFORM",
		"DOTNET_ROOT", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_SHELL", "MISE_DATA_DIR", "NIX_PROFILES", "NIX_SSL_CERT_FILE",
		"HOMEBREW_PREFIX", "HOMEBREW_CELLAR", "HOMEBREW_REPOSITORY":
		return true
	}
	return false
}
