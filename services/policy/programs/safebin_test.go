package programs

import (
	"strings"
	"testing"

	pb "github.com/reins/reins/proto/reins/v1"
)

// testSafeBins takes commands with a part of the error that each should get, or "" for none.
func testSafeBins(t *testing.T, custom *pb.Policy_SafeBinProfile, cases map[string]string) {
	t.Helper()
	for command, want := range cases {
		name, args := words(command)
		if err := CheckSafeBin(name, args, custom); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", command, err, want)
		}
	}
}

func TestSafeBins(t *testing.T) {
	testSafeBins(t, nil, map[string]string{
		"head -20":              "",
		"head -n -1 -":          "",
		"tail -n +2":            "",
		"cut -d ' ' -f1,3-":     "",
		"cut -d- -f -2":         "",
		"tr -d /":               "",
		"tr -- -a _b":           "",
		"wc -lw":                "",
		"uniq -c":               "",
		"sort -t- -k2 -rn":      "",
		"grep -v -A2 a/b":       "",
		"grep -e -a -e b":       "",
		"head notes":            `"notes" is a file operand`,
		"head -- -n1":           "file operand",
		"head - -n1":            "before the operands",
		"head --line=1":         `"--line" is not on the list`,
		"head -n":               "needs a value",
		"head -n …":             "not known",
		"head -#":               "not on the list",
		"tail -f":               `"-f"`,
		"uniq - out":            "file operand",
		"wc --files0-from=list": "--files0-from",
		"wc --lines=1":          "takes no value",
		"sort -no out":          `"-o"`,
		"grep -r x":             `"-r"`,
		"grep -f list":          `"-f"`,
		"grep x file":           "file operand",
		"grep -e x file":        "file operand",
		"cat":                   "no profile",
	})
}

func TestJq(t *testing.T) {
	testSafeBins(t, nil, map[string]string{
		`jq`:                               "",
		`jq -r .env.import`:                "",
		`jq '{env: .a, include: "env"}'`:   "",
		`jq '"\(.a | "env") env" # env'`:   "",
		`jq --arg env -f '.[$environ]' -c`: "",
		`jq '.[1:2] | 1.5e3, ..'`:          "",
		`jq env`:                           "environment",
		`jq '$ ENV.HOME'`:                  "environment",
		`jq {$ENV}`:                        "environment",
		`jq '{a: 1, b: env}'`:              "environment",
		`jq '{a: .[1,env:2]}'`:             "environment",
		`jq '"\("\(env)")"'`:               "environment",
		`jq '"\((1)) \\", env'`:            "environment",
		"jq '1 # \"\n, env'":               "environment",
		"jq '1 # \\\n\"\n, env # \"'":      "comment",
		`jq 'import "a" as $a; $a'`:        "files",
		`jq 'include "a"; .'`:              "files",
		`jq '"a" | modulemeta'`:            "files",
		`jq --arg a b -- env`:              "environment",
		`jq . file`:                        "file operand",
		`jq -- --arg a b`:                  "file operand",
		`jq -rf prog`:                      `"-f"`,
		`jq -L dir .`:                      `"-L"`,
		`jq --rawfile a file .`:            "--rawfile",
		`jq --slurpfile a file .`:          "--slurpfile",
	})
}

func TestCustomProfiles(t *testing.T) {
	testSafeBins(t, &pb.Policy_SafeBinProfile{
		MinPositional: 1, MaxPositional: 1,
		AllowedFlags: []string{"-a", "-f"}, AllowedValueFlags: []string{"-n", "--limit"}, DeniedFlags: []string{"-f"},
	}, map[string]string{
		"filter -an 1 --limit=2 x": "",
		"filter":                   "at least 1",
		"filter x y":               `"y" is one too many`,
		"filter -af x":             `"-f"`,
		"filter --lim=2 x":         `"--lim"`,
		"filter a/b":               "looks like a path",
		"head -c1 x":               `"-c"`,
		"jq env":                   "environment",
		"python3.12 x":             "never a safe bin",
		"bash x":                   "never a safe bin",
		"xargs x":                  "never a safe bin",
		"sed p":                    "never a safe bin",
	})
}
