package environ

import (
	"slices"
	"strings"
	"testing"
)

func TestSecrets(t *testing.T) {
	secret := []string{
		"GITHUB_TOKEN=x", "AWS_SECRET_ACCESS_KEY=x", "OPENAI_API_KEY=x", "PGPASSWORD=x", "MYSQL_PWD=x", "npm_config__authToken=x",
		"DB_PASS=x", "SENTRY_DSN=x", "URL=https://user:pw@host/x", "X=ghp_0123456789012345678901", "K=-----BEGIN PRIVATE KEY-----",
	}
	plain := []string{
		"PATH=/bin", "PWD=/x", "OLDPWD=/x", "SSH_AUTH_SOCK=/s", "XAUTHORITY=/x", "GIT_AUTHOR_NAME=a", "KEYBOARD=us", "TOKENIZERS_PARALLELISM=no",
		"HTTPS_PROXY=http://proxy:3128", "REPO=ssh://git@host:22/x", "GIT_CONFIG_KEY_0=user.name", "USE_AUTH=true", "PASSENGER_ENV=dev",
	}
	if got := Inherited(slices.Concat(secret, plain), nil); !slices.Equal(got, plain) {
		t.Errorf("inherited %q", got)
	}
	if got := Inherited([]string{"A_TOKEN=1x", "B_TOKEN=2x", "AWS_SECRET=3x", "REINS_TOKEN=4x"}, []string{"A_TOKEN", "AWS_*", "REINS_TOKEN"}); !slices.Equal(got, []string{"A_TOKEN=1x", "AWS_SECRET=3x"}) {
		t.Errorf("passed %q", got)
	}
}

func TestOverrides(t *testing.T) {
	for pair, allowed := range map[string]bool{
		"PATH=/x": false, "Path=/x": false, "LD_PRELOAD=x": false, "DYLD_X=x": false, "BASH_ENV=x": false, "ENV=x": false, "SHELLOPTS=x": false,
		"BASH_FUNC_ls%%=x": false, "ZDOTDIR=x": false, "PAGER=less": false, "PAGER=cat -v": false, "MANPAGER=cat": false, "OPENCLAW_SHELL=x": false,
		"=x": false, "A=\x00": false,
		"PAGER=cat": true, "GIT_PAGER=": true, "NODE_ENV=test": true, "LDFLAGS=-s": true, "PYTHONPATH=.": true, "API_TOKEN=mine": true,
	} {
		name, value, _ := strings.Cut(pair, "=")
		if err := CheckOverride(name, value); (err == nil) != allowed {
			t.Errorf("%q: %v", pair, err)
		}
	}
}

func TestComposeSetsEachNameOnce(t *testing.T) {
	env := Compose(Inherited([]string{"A=old", "PWD=/old", "PAGER=less", "MANPAGER=less", "OPENCLAW_SHELL=x"}, nil), map[string]string{"A": "new", "PAGER": "cat"}, "/dir", "id")
	want := []string{"A=new", "PAGER=", "GIT_PAGER=", "GH_PAGER=", "AWS_PAGER=", "SYSTEMD_PAGER=", "PWD=/dir", "OPENCLAW_SHELL=exec", "REINS_RUN_ID=id"}
	if !slices.Equal(env, want) {
		t.Errorf("got %q", env)
	}
}
