//go:build unix

package snapshot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSecretsStayOut(t *testing.T) {
	eachShell(t, func(a *account) {
		a.Env = append(a.Env, "HOST_TOKEN=hush-host")
		a.write(a.rc, `export SERVICE_API_KEY=hush1 GOPRIVATE=https://me:hush2@example.test GOBIN=/hush1
			my_token=hush-unexported
			alias a="echo $SERVICE_API_KEY" b="echo $my_token" c='X_TOKEN=hush3 run' d='run --password hush4'
			e() { curl -H 'Authorization: Bearer hush-bearer' x; }
			f() { echo ghp_hushhushhushhushhushhush; }
			g() { curl -u me:hush5 x; }
			h() { echo hush-host; }
			i() { env --opt=1 DB_PASSWORD=hush6 run; }
			API_TOKEN=(hush-first hush-second); list=(ok --password hush7); typeset -A map; map[token]=hush-in-a-map
			alias j="echo ${API_TOKEN[@]: -1}"
			k() { echo $SERVICE_API_KEY $GOPRIVATE $GOBIN $my_token $API_TOKEN $list $map; }
			kept() { local key=name; sort --key=2 /dev/null; X_TOKEN=$1 echo "[$OTHER_API_KEY] https://me:$PW@x"; }`)
		s := a.source(patient)
		a.expect(s, "kept", "[] https://me:@x\n")
		stored := strings.Join(a.current(s).Environment(nil), "\n")
		files, _ := os.ReadDir(a.Dir)
		for _, file := range files {
			content, err := os.ReadFile(filepath.Join(a.Dir, file.Name()))
			a.must(err)
			stored += string(content)
			if info, _ := file.Info(); info.Mode() != 0o600 {
				a.Error(file.Name(), info.Mode())
			}
		}
		if strings.Contains(stored, "hush") || !strings.Contains(stored, "kept") {
			a.Error(stored)
		}
	})
}

func TestVariables(t *testing.T) {
	eachShell(t, func(a *account) {
		a.write(a.rc, `export PATH=/mine:.:$PATH GOPATH=/go JAVA_HOME=/java OTHER=x NVM_DIR=/nvm$LEAK`)
		a.Env = []string{"HOME=" + a.home, "PATH=/launcher:/usr/bin", "LEAK=leak"}
		env := a.current(a.source(patient)).Environment([]string{"PATH=/venv:/usr/bin", "JAVA_HOME="})
		path := env[0]
		if !strings.HasPrefix(path, "PATH=/venv:/mine:") || containsAny(path, ":.:", "launcher") ||
			!slices.Contains(env, "GOPATH=/go") || !slices.Contains(env, "NVM_DIR=/nvm") ||
			slices.Contains(env, "JAVA_HOME=/java") || slices.Contains(env, "OTHER=x") {
			a.Error(env)
		}
	})
}

func TestMergePath(t *testing.T) {
	for _, row := range [][3]string{
		{"v:u:b", "s:u:b", "v:s:u:b"},
		{"b:u", "s:u:t:b:g", "t:b:s:u:g"},
		{"v", "s:t", "v:s:t"},
		{"", "s:t", "s:t"},
		{"u::u", "s:u", "s:u::u"},
	} {
		if got := mergePath(row[0], strings.Split(row[1], ":")); got != row[2] {
			t.Errorf("%q: got %q", row, got)
		}
	}
}

func TestInteractiveHabitsStayOut(t *testing.T) {
	eachShell(t, func(a *account) {
		a.write("victim", "")
		a.write(a.rc, `alias rm='rm -iv' grep='grep --color=always' cat=bat ll='echo kept' python='echo 3'
			cd() { echo wrapped; }
			chpwd() { echo hook; }; command_not_found_handle() { echo hook; }; command_not_found_handler() { echo hook; }
			_complete_it() { COMPREPLY=(); }; _helper() { echo helper; }`)
		a.expect(a.source(patient), "rm victim; echo a | grep a | cat; ll; python; _helper; ls; cd /; { absent || type _complete_it || echo none; } 2>&1 | tail -1",
			"a\nkept\n3\nhelper\nwrapped\nnone\n")
	})
}

func TestPatternOptions(t *testing.T) {
	a := newAccount(t, "bash")
	a.write(a.rc, "shopt -s extglob\nnum() { case $1 in +([0-9])) echo yes;; esac; }")
	s := a.source(patient)
	a.expect(s, "num 12", "yes\n")
	a.expect(s, "echo @(.bashrc|x)", ".bashrc\n")

	a = newAccount(t, "zsh")
	a.write("fn/lazy", "echo loaded")
	a.write(a.rc, "setopt extendedglob; fpath+=~/fn; autoload -U lazy; alias -g HEAD=no\nnum() { [[ $1 == [0-9]## ]] && echo yes; }")
	a.expect(a.source(patient), "num 12; lazy; echo HEAD HEAD^", "yes\nloaded\nHEAD HEAD^\n")
}

func TestZshReadsWordsAsBashDoes(t *testing.T) {
	a := newAccount(t, "zsh")
	a.write(a.rc, "found==sh; f() { [[ $found == /* && $found == $(echo =sh) ]] && echo yes; }")
	const script, want = "echo a[1] http://x?y=1 ====", "a[1] http://x?y=1 ====\n"
	if got := a.exec(nil, script); got != want {
		t.Errorf("without a snapshot: got %q", got)
	}
	a.expect(a.source(patient), "f; "+script, "yes\n"+want)
}
