package programs

import (
	"strings"
	"testing"
)

// reading is also run for real, in the repository that real_test.go makes.
const reading = `
	ls -la …
	wc -l …
	cat a.txt
	grep -rn --include=… one .
	sort -t, -k2,2nr -u a.txt
	sort ./…
	uniq -c a.txt
	xxd -l 16 a.txt
	base64 -w0 a.txt
	file -b --mime-type a.txt
	date -u +%s
	date -d yesterday -Iseconds
	diff -ruN -U1 a.txt a.txt
	printf '%s: %5d\n' a 1
	test -f a.txt -a 1 -gt -1
	find . -maxdepth 2 ( -name *.txt -o -size -5k ) ! -mtime -0 -printf %p
	find . -name -1 -perm -u+r -print0
	sed -n 1,2p a.txt
	sed -n '/one/,/two/{p;q;}' a.txt
	sed -E -e 's/[^/]*$/w x/g' -e '$!d' a.txt
	sed ':a;N;$!ba;s|\n|[|g;y/ab/cd/' a.txt
	sed s/[[:space:]]*$// a.txt
	awk -F, -v n=1 'NR>n && /o|w/ {s+=$1/2; print $1 " > " (s>1)} END {printf "%d|\n", (s+1)/NR}' a.txt
	jq -n env.HOME
	git status -sb --porcelain=v1
	git --no-pager -C . log -3 --oneline --graph --all --format=%h -Sone -- a.txt
	git log -n 1 --stat -p --since '2 weeks ago'
	git log -- --output=x
	git diff --cached -U0 -M50% HEAD -- …
	git show HEAD:a.txt
	git blame -L1,2 -- a.txt
	git shortlog -sne HEAD
	git grep -n -e one -e -O
	git branch -avv
	git branch --list new
	git branch --contains HEAD new
	git tag -l v1
	git tag --sort=-creatordate
	git stash list
	git stash show -p
	git reflog -5
	git reflog show HEAD
	git remote -v
	git config user.name
	git config --get user.name other
	git symbolic-ref --short HEAD
	git rev-parse --abbrev-ref HEAD
	git rev-list --count HEAD
	git ls-files -mo --exclude-standard
	git ls-tree -r --name-only HEAD
	git describe --always --dirty
	git worktree list
	git --version
	go version`

// optional names programs that a machine need not have.
const optional = `
	rg -nS -g !*.md -C2 -e -x src/…
	rg foo -- …
	fd -HI -e go -t f
	tree -L 2 -I node_modules
	python3.12 -V
	java -version`

const working = `
	git add -A
	git commit -qam '- a list'
	git checkout -b topic origin/main
	git checkout main --
	git switch -c topic
	git branch topic
	git tag -a v1 -m one
	git stash
	git stash push -u -m wip -- a.txt
	git stash pop
	git restore --staged .
	git reset HEAD a.txt
	git -C sub add .
	mkdir -p a/b..c
	touch .gitignore
	xargs -0 -n1 grep -l x
	find . -name x -exec ls ;
	bash -n s.sh
	go test ./... --run TestX -count=1 -coverprofile=c.out
	go build -o /dev/null -ldflags '-s -w -X main.v=1' ./cmd/x
	cargo +nightly clippy --all-targets -- -D warnings
	cargo test -p core name -- --nocapture
	npm test -- --watchAll=false src/a.test.ts
	npm --prefix web run test:unit
	pnpm -r --filter web exec tsc --noEmit
	yarn workspace web lint --fix
	npx prettier --write src/…
	./node_modules/.bin/jest -t name
	.venv/bin/python -m pytest -xq tests/a.py::test_b
	uv run --frozen ruff check .
	make -j 4 -C sub V=1 test-race
	./gradlew :app:testDebugUnitTest --tests a.B
	mvn -q -Dtest=A test`

const neither = `
	sort -o x a
	sort -ro x a
	sort --out=x a
	sort --compress-program=sh
	sort …
	sort -k … a
	sort -k -o x
	sort -- +1 -o x
	uniq a b
	uniq a -c
	uniq a --skip-chars=…
	uniq src/…
	xxd a b
	base64 -o x
	file -C
	date 010100002030
	date -us now
	hostname other
	tree -Lo 1 x
	command ls
	find . -delete
	find -- . -delete
	find . -fprint x
	find . -name x -exec rm ;
	find …
	find . -name …
	rg --pre sh x
	rg -z x
	rg x …
	fd -Hx rm
	sed -i s/a/b/ a
	sed -ni p a
	sed --in s/a/b/ a
	sed -n p a -i
	sed 'w x' -e p
	sed -f script
	sed -e p -e 'w x'
	sed 's/a/b/w x'
	sed s/a/b/ge
	sed '1e date'
	sed '/a/{p;W x}'
	sed 's/[/]/p/;w x/'
	sed 's/[\]/]/w x/'
	sed ':a;w x'
	sed p…
	awk 'BEGIN{system ("x")}'
	awk 'BEGIN{x=1e5system("x")}'
	awk '{print > "x"}'
	awk '{print(1) >> "x"}'
	awk '{print | "sh"}'
	awk '{"date" | getline}'
	awk '{if (1) /"/; system("x"); /"/}'
	awk '{x = length /"/; system("x"); /"/}'
	awk '{x++ /1; system("x"); x/1}'
	awk '/[/]"/{system("x")}/"/'
	awk '@load "x"'
	awk -f x
	awk 1 /inet/tcp/0/localhost/1
	git -c core.pager=x log
	git --exec-path=. status
	git -p log
	git log --output=x
	git log --outp x
	git log …
	git log --format=%G?
	git diff --ext-diff
	git blame -- a --output=x
	git blame -- …
	git stash list -- --output=x
	git grep -nOsh x
	git branch -D x
	git branch -v x
	git branch --list -d x
	git tag -d x
	git tag -a x
	git config a.b c
	git config a.b --get
	git config edit
	git symbolic-ref HEAD refs/heads/x
	git reflog expire
	git remote add a b
	git push
	git st…
	git commit
	git commit --amend -m x
	git commit -nm x
	git commit -m …
	git checkout a.txt
	git checkout -- .
	git checkout -B x
	git switch -f x
	git restore a.txt
	git restore -SW a.txt
	git reset --hard
	git reset HEAD~1
	git stash drop
	git stash -- list
	git -C /elsewhere add .
	mkdir /x
	mkdir a/../../x
	mkdir a/…
	touch .GIT/index.lock
	xargs rm
	xargs sort
	go test -exec x
	go test ./... --toolexec=x
	go vet -vettool=x
	go build -o ../x
	go build -ldflags=-extld=x
	go build -ldflags '-X -extld=x'
	go env -w A=b
	go install ./...
	go run x@latest
	cargo --config x build
	cargo build --target-dir /x
	cargo clippy -- -C linker=x
	cargo publish
	npm install left-pad
	npm i -g
	npm run deploy
	npm run build:release
	npm test --script-shell=x
	npm test -- --outputFile=/x
	npx left-pad
	npx -p x tsc
	npx tsc@1
	npx prettier --write {..,a}/b
	pnpm dlx tsc
	yarn add x
	node x.js
	node --test --import x
	python -c 1
	python -m pip install x
	python -m json.tool a b
	pytest -p x
	pytest -c=/x
	pytest @args
	pytest --basetemp=src
	uv run --with x pytest
	make SHELL=x test
	make -f - test
	make --eval=x
	make install
	./gradlew publishTestPublication
	./gradlew -I x test
	mvn a.b:test:run
	./ls
	sub/gradlew test
	../.venv/bin/pytest
	rm a
	curl localhost`

func TestPresets(t *testing.T) {
	for _, group := range []struct {
		commands         string
		readOnly, coding bool
	}{{reading + optional, true, true}, {working, false, true}, {neither, false, false}} {
		for _, command := range lines(group.commands) {
			for preset, want := range map[string]bool{"read-only": group.readOnly, "coding": group.coding} {
				program, args := words(command)
				if known, err := PresetAdmits(preset, program, args); (known && err == nil) != want {
					t.Errorf("%s: %s: known %v, error %v; want admitted: %v", preset, command, known, err, want)
				}
			}
		}
	}
}

func TestPresetsSayWhy(t *testing.T) {
	for _, tc := range []struct{ preset, command, want string }{
		{"read-only", "git log --output=x", `git: option "--output" is not on the list`},
		{"coding", "git log --output=x", `git: option "--output" is not on the list`},
		{"coding", "git checkout main", "use git switch"},
		{"coding", "rg x …", "put -- before it"},
		{"coding", "npm run deploy", `"deploy" is not named like a task`},
		{"coding", "rm x", ""},
		{"other", "ls", ""},
	} {
		program, args := words(tc.command)
		known, err := PresetAdmits(tc.preset, program, args)
		if known != (tc.want != "") || (err != nil) != known || known && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: %s: known %v, error %v; want %q", tc.preset, tc.command, known, err, tc.want)
		}
	}
}
