//go:build unix

package gate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins/nodehost/gate"
	"github.com/reins/reins/nodehost/shell"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
)

// everyday is what a coding agent types, one command a line. ⏎ stands for a newline.
const everyday = `
pwd && ls -la
ls -la src/ tests/ 2>/dev/null
ls -lt | head -20
ls *.md docs/*.md 2>/dev/null || echo "no docs"
ls -d */
ls ~/.config 2>&1
cat package.json | jq '.scripts'
cat README.md | head -100
cat -n src/main.go | sed -n '40,90p'
cat .env.example 2>/dev/null || true
head -50 src/*.go
tail -n 200 logs/app.log | grep -i error
wc -l src/*.go | sort -n | tail
wc -l *.py
nl -ba src/main.go | sed -n '120,180p'
sed -n '1,120p' src/main.go
sed -n '/^func main/,/^}/p' src/main.go
sed -n '10,20p;55,70p' README.md
sed 's/^/  /' notes.txt | head
awk 'NR>=10 && NR<=40' src/main.go
awk -F, '{print $1, $3}' data.csv | sort | uniq -c | sort -rn | head
awk '/^## Install/,/^## Usage/' README.md
awk 'length > 120 {print FILENAME": "FNR}' src/*.go
awk '{sum += $1} END {print sum/NR}' times.txt
grep -rn "TODO" --include="*.go" .
grep -rn 'useState' src --include=*.tsx | wc -l
grep -rniE "foo|bar" . --exclude-dir=node_modules --exclude-dir=.git | head -30
grep -n -A5 -B2 "func New" src/*.go
grep -c '' src/main.go
grep -q pytest pyproject.toml && echo yes || echo no
grep -rl "oldName" src | xargs wc -l
rg -n "class \w+Error" --type py
rg --files | head -200
rg --files -g '*.test.ts' -g '!node_modules'
rg -n --hidden -S "api[_-]key" . | head -n 50
rg -l 'import React' src/ | wc -l
rg "fn parse" -A 20 src/lib.rs
rg -n -- '--verbose' docs
rg -o 'v[0-9]+' CHANGELOG.md --no-filename | sort -u
find . -name "*.go" -not -path "./vendor/*" | head -50
find . -type f \( -name '*.ts' -o -name '*.tsx' \) -not -path '*/node_modules/*' | wc -l
find src -maxdepth 2 -type d | sort
find . -name node_modules -prune -o -name package.json -print
find . -type f -mmin -30 2>/dev/null
find . -name '*.py' -print0 | xargs -0 grep -n "import os"
fd -e rs . src
tree -L 2 -I 'node_modules|dist'
tree src -a --dirsfirst | head -60
du -sh * | sort -h
df -h .
file bin/app
stat -c '%s %n' go.mod
diff -u expected.txt actual.txt | head -40
diff -rq src backup
jq -r '.dependencies | keys[]' package.json
jq '.compilerOptions' tsconfig.json
cut -d: -f1 notes.txt | sort -u
head -c 200 data.bin | xxd
sha256sum dist/*.tar.gz
test -f go.mod && echo "go project"
[ -d node_modules ] && echo installed || echo missing
which node npm python3
command -v rg >/dev/null 2>&1 && echo have
node --version && npm --version
python3 --version; go version; cargo --version
echo "$PATH" | tr ':' '\n'
echo "--- status ---"; git status --short; echo "--- log ---"; git log --oneline -5
printf '%s\n' one two | sort -r
date +%Y-%m-%d
uname -a && nproc && free -h
ps aux | grep node | grep -v grep
lsof -i :3000
sleep 2 && tail -5 server.log
git status
git status --porcelain | wc -l
git diff
git diff --stat HEAD~1
git diff --cached --name-only
git diff main...HEAD -- src/
git diff HEAD -- '*.go' | head -200
git diff --check
git --no-pager diff --no-color -U10 src/main.go
git log --oneline -10
git log --oneline --graph --decorate --all | head -30
git log -5 --pretty=format:'%h %an %s' --date=short
git log -p --follow -n 3 -- src/main.go
git log --since="2 days ago" --author=alice --stat
git log -S'parseConfig' --oneline
git log origin/main..HEAD --oneline
git log @{u}.. --oneline
git show HEAD --stat
git show HEAD~2:src/main.go | sed -n 1,40p
git show -s --format=%B HEAD
git blame -L 10,30 src/main.go
git branch -a
git branch --show-current
git remote -v
git rev-parse --show-toplevel
git rev-parse --abbrev-ref HEAD 2>/dev/null
git merge-base HEAD origin/main
git ls-files | grep -E '\.(ts|js)$' | head
git grep -n "deprecated" -- '*.py'
git tag --sort=-v:refname | head -5
git describe --tags --abbrev=0
git config user.email
git stash list
git -C web status -sb
git add -A && git status
git add src/main.go src/main_test.go
git add src/*.go
git add *.txt
bash -n install.sh
find . -name '*.go' -exec grep -n TODO {} +
find src -type f -exec wc -l {} \; -print
git add . && git commit -m "Fix the off-by-one in the pager"
git commit -am 'Handle empty input' -m 'It used to panic.'
git commit -m "$(cat <<'EOF'⏎Retry on timeout⏎⏎- Don't give up after one try⏎- Add "jitter"⏎EOF⏎)"
git commit -q -F - <<'EOF'⏎Add the parser⏎⏎It reads $HOME literally.⏎EOF
git checkout -b fix/login-redirect
git switch main
git switch -c feature/search
git stash && go test ./... ; git stash pop
git stash push -m "wip" -- src/main.go
git restore --staged package-lock.json
git mv src/old.go src/new.go
go build ./... && go vet ./...
go test ./... 2>&1 | tail -30
go test -race -count=1 ./src/...
go test ./src -run 'TestParse/empty' -v 2>&1 | head -80
go test -bench=. -benchmem -run='^$' ./src
go test -coverprofile=coverage.out ./... && go tool cover -func=coverage.out | tail -1
timeout 120 go test -timeout 90s ./...
go build -o bin/app ./cmd/app
go mod tidy && git diff --stat go.mod go.sum
go list -m all | head
go doc net/http.Server
go env GOPATH GOFLAGS
gofmt -l .
gofmt -w src/main.go && go vet ./src/
golangci-lint run ./... 2>&1 | tail -20
cargo build --release 2>&1 | tail -20
cargo check --workspace --all-targets
cargo test parser:: -- --nocapture
cargo test -p core --lib 2>&1 | grep -E "^test result|FAILED"
cargo clippy --all-targets --all-features -- -D warnings
cargo fmt --all -- --check
npm test
npm ci && npm run build
npm install 2>&1 | tail -5
npm run lint -- --fix
npm run test:unit -- --run src/app.test.ts
npm run typecheck 2>&1 | head -50
CI=true npm test -- --coverage
npm ls react
cd web && npm run build 2>&1 | tail -40
npx tsc --noEmit
npx tsc --noEmit -p tsconfig.json 2>&1 | grep -c "error TS"
npx eslint src --ext .ts,.tsx --max-warnings 0
npx prettier --write "src/**/*.{ts,tsx}"
npx jest src/app.test.ts -t "renders the header" --no-coverage
npx vitest run --reporter=verbose
npx playwright test --project=chromium
./node_modules/.bin/tsc -b
pnpm install --frozen-lockfile
pnpm --filter @acme/web test
pnpm lint && pnpm typecheck
yarn test --watchAll=false
yarn build
node --test tests/
pytest
pytest -x -q 2>&1 | tail -20
pytest tests/test_api.py::TestLogin::test_redirect -vv --tb=short
pytest -k "parse and not slow" --maxfail=3
python -m pytest tests/ --cov=src --cov-report=term-missing
python3 -m unittest discover -s tests -v
python3 -m py_compile src/app.py && echo OK
.venv/bin/pytest -q tests
uv run pytest -x tests/test_cli.py
poetry run mypy src --strict
ruff check . --fix && ruff format .
black --check --diff src
pip list 2>/dev/null | grep -i django
make
make test 2>&1 | tail -50
make -j4 build && make lint
make -C docs html
cmake -S . -B build && cmake --build build -j 8
./gradlew test --tests 'com.acme.ParserTest' --console=plain
mvn -q clean verify -DskipTests
mkdir -p src/utils tests/fixtures && touch src/utils/__init__.py
set -e⏎cd src⏎go build ./...⏎go test ./...
set -euo pipefail; go vet ./... | head
# see what changed⏎git diff --stat
(cd web && npm test)
bash -c 'go build ./... && echo built'
NO_COLOR=1 cargo test 2>&1 | tail
go test ./... >/dev/null 2>&1; echo "exit $?"
time go build ./...
[ -n "$CI" ] && printf '%s\n' "$HOME"
if [ -f Makefile ]; then make test; fi
`

// neighbours look much the same, and write, launch, destroy or ship.
const neighbours = `
ls -la > files.txt
cat README.md | tee copy.md
cat install.sh | sh
cat <<'EOF' > src/new.go⏎package main⏎EOF
echo done >> notes.txt
echo "$(rm notes.txt)"
sed -i 's/old/new/g' src/main.go
sed -n '1,20w part.txt' src/main.go
sed 's/.*/date/e' notes.txt
sed -n 1p *
awk '{print $1 > "first.txt"}' data.csv
awk 'BEGIN {system("touch marker")}'
sort -o notes.txt notes.txt
sort *
uniq notes.txt out.txt
find . -name '*.pyc' -delete
find . -name '*.tmp' -exec rm {} +
find . -name '*.tmp' | xargs rm
grep -rl old src | xargs sed -i s/old/new/
find . -exec grep x {} + -delete
find . -exec grep x {} \; -exec rm {} \;
find . -exec grep $X -delete -exec ls {} +
find . -exec grep + -delete \;
find . -execdir grep x {} +
find . -printf -exec ls -delete \;
bash install.sh
bash -n +n install.sh
bash -n -i install.sh
git add *
git add $X.txt
fd -e tmp -x rm
rg --pre ./decode secret
rg TODO *
tree -o tree.txt
date -s tomorrow
printf -v PATH %s . ; ls
printf %n PATH; ls
test -v 'a[$(touch marker)]'
git push
git commit -m x && git push origin main
git pull --rebase
git commit --amend --no-edit
git commit --no-verify -m x
git commit -m "$(cat <<EOF⏎$(touch marker)⏎EOF⏎)"
git reset --hard HEAD~1
git checkout -- .
git checkout src/main.go
git restore src/main.go
git clean -fd
git stash drop
git branch -D main
git rebase main
git config user.email a@example.com
git remote add fork ../fork
git -c core.pager='touch marker' log
git diff --output=patch.txt
git diff --ext-diff
git diff *
git grep -O'touch marker' x
GIT_EXTERNAL_DIFF=./x git diff
go test -exec ./wrapper ./...
go build -toolexec=./wrapper ./...
go build -o /usr/local/bin/app .
GOFLAGS=-toolexec=./wrapper go build ./...
go install ./cmd/app
go get example.com/pkg
go env -w GOFLAGS=-mod=mod
cargo install ripgrep
cargo publish
cargo test --config 'build.rustc="./x"'
npm install left-pad
npm install -g typescript
npm publish
npm run deploy
npm test --script-shell=./x
NODE_OPTIONS=--require=./x npm test
npx cowsay hello
pnpm add zod
node -e 'console.log(1)'
python3 -c 'print(1)'
python3 - <<'EOF'⏎print(1)⏎EOF
pip install requests
uv run python -c 'print(1)'
pytest --basetemp=src
pytest -p some_plugin
make install
make test SHELL=./x
make -f - <<'EOF'⏎all: ; touch marker⏎EOF
./gradlew publish
mvn deploy
mkdir -p ../elsewhere
touch ~/.bashrc
rm -rf node_modules && npm ci
curl -s localhost:3000
sudo make test
timeout 5 rm notes.txt
./ls
PATH=. ls
`

// codingProject returns a request under the coding preset, in a project whose programs are all stubs.
func codingProject(t *testing.T) gate.Request {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	write := func(dir, names string) {
		for name := range strings.FieldsSeq(names) {
			path := filepath.Join(root, dir, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte("#!/bin/sh\n"), 0o755); err != nil {
				t.Fatal(err)
			}
		}
	}
	write("bin", `[ awk bash black cargo cat cmake curl cut date df diff du echo fd file find free git go gofmt golangci-lint
		grep head jq ls lsof make mkdir mvn nl node npm nproc npx pip pnpm poetry printf ps pwd pytest python python3 rg rm ruff
		sed sh sha256sum sleep sort stat sudo tail tee test time timeout touch tr tree true uname uniq uv wc which xargs xxd yarn`)
	write("project", "gradlew ls node_modules/.bin/tsc .venv/bin/pytest src/main.go web/package.json")
	bin, project := filepath.Join(root, "bin"), filepath.Join(root, "project")
	return gate.Request{
		Dir: project, Workspace: project, StateDir: filepath.Join(root, "state"),
		Env:     []string{"PATH=" + bin, "HOME=" + filepath.Join(root, "home")},
		Shell:   shell.Shell{Name: "bash", Path: filepath.Join(bin, "bash")},
		AgentID: "main",
		Policy: &pb.Policy{
			Levels:             []*pb.Policy_Level{{Layer: "reins.json", Security: "allowlist", Ask: "on-miss"}},
			SafeBinTrustedDirs: []string{bin},
		},
		Approvals: &config.Approvals{Agents: map[string]config.AgentApprovals{"main": {Presets: []string{"coding"}}}},
	}
}

func TestCodingPreset(t *testing.T) {
	request := codingProject(t)
	for commands, want := range map[string]pb.Verdict{everyday: pb.Verdict_VERDICT_ALLOW, neighbours: pb.Verdict_VERDICT_ASK} {
		for command := range strings.SplitSeq(strings.TrimSpace(commands), "\n") {
			request.Command = strings.ReplaceAll(command, "⏎", "\n")
			if got := gate.Check(request).Judgement; got.GetVerdict() != want {
				t.Errorf("%s: got %v, want %v: %s", command, got.GetVerdict(), want, got.GetReason())
			}
		}
	}
}

func TestCodingPresetResolvesPaths(t *testing.T) {
	request := codingProject(t)
	if err := os.Symlink(filepath.Dir(request.Dir), filepath.Join(request.Dir, "src/out")); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("node_modules/.bin", filepath.Join(request.Dir, "deep")); err != nil {
		t.Fatal(err)
	}
	for want, commands := range map[pb.Verdict][]string{
		pb.Verdict_VERDICT_ALLOW: {
			"pytest @/tests", "go test @/src", "go test @/...", "mkdir -p @/src/x", "go build -o=@/bin/app", "gofmt -w @/src/*.go", "make -C@/web test",
			"git -C @ add .", "cd @/web && npm test", "cd src && touch ../m", "cd web && cmake ..", "cd /tmp && touch @/m",
			"cd /tmp && ls && git status", "cd /tmp && go version",
		},
		pb.Verdict_VERDICT_ASK: {
			"cd /tmp && touch m", "cd .git && touch m", "cd ~ && gofmt -w .", "cd .. && make", "cd /tmp && git add .", "cd src/out && go test",
			"cd /nowhere || cd /tmp; touch m", "touch @2/m", "touch @/../m", "touch @/.git/m", "touch src/out/m", "gofmt -w @*", "gofmt -w src/*",
			"gofmt -w src/*/../..", "mkdir -p ../other/../project/x", "cd src && go -C @ build -o ../x", "cd src && npm test -- ../x",
			"cd deep && gofmt -w ../../x", "npx prettier --write @/{..,a}/b",
		},
	} {
		for _, command := range commands {
			request.Command = strings.ReplaceAll(command, "@", request.Dir)
			if got := gate.Check(request).Judgement; got.GetVerdict() != want {
				t.Errorf("%s: got %v, want %v: %s", command, got.GetVerdict(), want, got.GetReason())
			}
		}
	}
}
