package programs

import (
	"fmt"
	"strings"
	"testing"
)

func traitCases() map[string]string {
	return map[string]string{
		"ls -c":                          "",
		"git status -s":                  "prefix=1",
		"git stash pop":                  "prefix=2",
		"git -C x status":                "",
		"npm run build":                  "prefix=2",
		"npm run …":                      "prefix=1",
		"gh pr view 1":                   "prefix=2",
		"python3.12 -Bc 1":               "interpreter inline",
		"Python3.13t -W ignore -c1":      "interpreter inline",
		"python -u x.py -c 1":            "interpreter script=1 prefix=2",
		"python -m pytest -c x":          "interpreter prefix=2",
		"python -mtimeit 1":              "interpreter inline",
		"python":                         "interpreter stdin",
		"python - x":                     "interpreter stdin",
		"python /dev/./stdin":            "interpreter stdin",
		"python /proc/self/fd/0":         "interpreter stdin",
		"python -i x.py":                 "interpreter stdin script=1 prefix=2",
		"python --version":               "interpreter",
		"python …":                       "interpreter inline stdin script=0",
		"node --eval=1":                  "interpreter inline",
		"node -pe 1":                     "interpreter inline",
		"node --title x -e 1":            "interpreter inline script=1",
		"node --import data:,1 x.js":     "interpreter inline script=2",
		"node -r ./setup.js x.js -e":     "interpreter script=2 prefix=3",
		"node run -e 1":                  "interpreter script=0 prefix=1",
		"deno eval 1":                    "interpreter inline",
		"deno run -A x.ts":               "interpreter script=2 prefix=3",
		"perl -0777ne 1":                 "interpreter inline",
		"perl -i.bak -lpE 1":             "interpreter inline",
		"perl -Mstrict x.pl":             "interpreter script=1 prefix=2",
		"perl '-Mstrict;print 1' x.pl":   "interpreter inline script=1",
		"ruby -rjson -ne 1":              "interpreter inline",
		"ruby -v":                        "interpreter stdin",
		"php -r 1":                       "interpreter inline",
		"php -f x.php":                   "interpreter script=1 prefix=2",
		"awk -F: 1 x":                    "interpreter inline",
		"gawk --sour 1":                  "interpreter inline",
		"awk -f x.awk y":                 "interpreter script=1 prefix=2",
		"awk -f -":                       "interpreter stdin",
		"sed -i s/a/b/ x":                "interpreter",
		"sed x -e '1e date'":             "interpreter inline",
		"bash -euo pipefail -c x":        "interpreter shell inline",
		"sh +o errexit job.sh":           "interpreter shell script=2 prefix=3",
		"sh -s x":                        "interpreter shell stdin",
		"zsh -l":                         "interpreter shell stdin",
		"pwsh -EncodedCommand x":         "interpreter shell inline stdin",
		"sudo -Eu root A=1 rm x":         "launcher [3]",
		"sudo --us root -- rm x":         "launcher [3]",
		"sudo --novel value rm x":        "launcher [1 2]",
		"sudo … rm x":                    "launcher [0 1]",
		"env -i -u A - B=1 rm":           "launcher [5]",
		"env -S 'rm x'":                  "inline launcher [1]",
		"xargs -0 -I {} -n1 rm {}":       "launcher [4]",
		"xargs -i rm {}":                 "launcher [1]",
		"timeout -s KILL 5 rm":           "launcher [3]",
		"nice -5 rm":                     "launcher [1]",
		"time -f %e rm":                  "launcher [2]",
		"watch -n 1 rm":                  "launcher [2]",
		"command -p rm":                  "launcher [1]",
		"command -v rm":                  "",
		"exec -a x rm":                   "launcher [2]",
		"ssh -p 22 host -t rm x":         "launcher [4]",
		"su root -c 'rm x'":              "inline launcher [2]",
		"busybox rm":                     "launcher [0]",
		"uv run --with x rm":             "launcher [3] prefix=1",
		"docker exec -it box rm":         "launcher [3] prefix=1",
		"find . -exec a ; -execdir b +":  "launcher [2 5]",
		"find . -name x":                 "",
		"fd -Hx rm":                      "launcher [1]",
		"git submodule foreach rm -rf x": "launcher [2] prefix=2",
	}
}

func TestInspect(t *testing.T) {
	for command, want := range traitCases() {
		traits := Inspect(words(command))
		var got []string
		note := func(set bool, word string) {
			if set {
				got = append(got, word)
			}
		}
		note(traits.Interpreter, "interpreter")
		note(traits.Shell, "shell")
		note(traits.InlineEval, "inline")
		note(traits.ReadsStdin, "stdin")
		note(traits.Launcher, fmt.Sprint("launcher ", traits.Launches))
		note(traits.Script >= 0, fmt.Sprint("script=", traits.Script))
		note(traits.Subcommand > 0, fmt.Sprint("prefix=", traits.Subcommand))
		if got := strings.Join(got, " "); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}
