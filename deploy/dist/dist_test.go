//go:build dist

// Package dist tries each way to install Reins as a new user would: unprivileged, and outside the checkout.
package dist

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

const (
	module  = "github.com/reins/reins"
	release = "v0.0.1"
	nobody  = 65534
)

// mainJob runs a command, has one wait for approval, and calls the HTTP door.
const mainJob = `
trap 'reins down' EXIT
test "$(reins --version)" = "reins version ` + release + `"
test "$(reins exec -- 'echo hello from $OPENCLAW_SHELL')" = "hello from exec"
test "$(reins exec --sandbox -- pwd)" = /workspace
reins doctor --json >findings || true
test "$(grep -A1 '"check": "programs"' findings | grep -c '"ok"')" = 1
echo '{tools: {exec: {mode: "ask"}}}' >~/.reins/reins.json
door=$(reins status --json | sed -n 's/.*"http": "\(.*\)".*/\1/p' | head -1)
call() { curl -sS -H "Authorization: Bearer $token" "$door/tools/invoke" -d "$1"; }
field() { sed "s/.*\"$1\":\"\([^\"]*\)\".*/\1/"; }
token=$(reins token create --agent main)
asked=$(call '{"tool":"exec","args":{"command":"id -u","yieldMs":0}}')
reins approve "$(field approvalId <<<"$asked")" allow-once
test "$(reins process log -f "$(field sessionId <<<"$asked")")" = "$(id -u)"
`

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	said, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%.100s: %v\n%s", cmd, err, said)
	}
	return strings.TrimSpace(string(said))
}

// publicDir returns a folder that every user can read.
func publicDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "reins-dist-")
	if err == nil {
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// asNewUser runs a script and then the main job in an empty home. The script must put the programs on PATH.
func asNewUser(t *testing.T, from, install string) {
	t.Helper()
	home := publicDir(t)
	cmd := exec.Command("bash", "-euxo", "pipefail", "-c", install+"\nmkdir project; cd project\n"+mainJob)
	cmd.Dir, cmd.Env = home, []string{"PATH=/usr/bin:/bin", "SHELL=/bin/bash", "HOME=" + home, "FROM=" + from, "ARCH=" + runtime.GOARCH}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		if err := os.Chown(home, nobody, nobody); err != nil {
			t.Fatal(err)
		}
	}
	run(t, cmd)
}

func TestPackages(t *testing.T) {
	dist := publicDir(t)
	run(t, exec.Command("make", "-C", "../..", "dist", "DIST="+dist, "VERSION="+release, "PLATFORMS=linux/"+runtime.GOARCH))
	t.Run("archive", func(t *testing.T) {
		asNewUser(t, dist, `
			(cd "$FROM" && sha256sum -c SHA256SUMS && test "$(wc -l <SHA256SUMS)" = 2)
			tar xf "$FROM/reins_0.0.1_linux_$ARCH.tar.gz"
			PATH=$PWD/reins_0.0.1_linux_$ARCH:$PATH`)
	})
	t.Run("deb", func(t *testing.T) {
		asNewUser(t, dist, `
			deb=$FROM/reins_0.0.1_$ARCH.deb
			test "$(dpkg-deb --field "$deb" Version)" = 0.0.1
			dpkg-deb --raw-extract "$deb" root
			(cd root && md5sum --quiet -c DEBIAN/md5sums)
			for script in postinst prerm postrm; do test -x root/DEBIAN/$script; sh -n root/DEBIAN/$script; done
			test "$(grep -h ^ExecStart= root/usr/lib/systemd/system/*.service | grep -c =/usr/bin/reins-)" = 3
			. root/usr/share/bash-completion/completions/reins
			complete -p reins
			test -s root/usr/share/zsh/vendor-completions/_reins
			test -s root/usr/share/fish/vendor_completions.d/reins.fish
			PATH=$PWD/root/usr/bin:$PATH`)
	})
}

// The module comes from a git repository of the working tree, and its dependencies from this machine's
// module cache. The building user is the test's own, whose build cache has the dependencies.
func TestGoInstall(t *testing.T) {
	dir := publicDir(t)
	cache := run(t, exec.Command("go", "env", "GOMODCACHE"))
	cmd := exec.Command("bash", "-euc", `
		umask 022
		repository=$DIR/hub/${MODULE#*/}
		git init -q --bare "$repository"
		work() { git --git-dir="$repository" --work-tree=. -c user.name=test -c user.email=test@example.com "$@"; }
		work add -A && work commit -qm release && work tag `+release+`
		git config --global "url.file://$DIR/hub/.insteadOf" https://github.com/
		cd "$DIR"
		go install -trimpath -modcacherw -tags grpcnotrace "$MODULE"/{services,gateway,nodehost,approver}/cmd/...@latest`)
	cmd.Dir, cmd.Env = "../..", append(os.Environ(), "DIR="+dir, "MODULE="+module, "GIT_CONFIG_GLOBAL="+filepath.Join(dir, "gitconfig"), "GIT_ALLOW_PROTOCOL=file",
		"GOBIN="+filepath.Join(dir, "bin"), "GOMODCACHE="+filepath.Join(dir, "modules"), "CGO_ENABLED=0",
		"GOPROXY=file://"+filepath.Join(cache, "cache", "download"), "GONOPROXY="+module, "GOSUMDB=off")
	run(t, cmd)
	asNewUser(t, dir, `PATH=$FROM/bin:$PATH`)
}
