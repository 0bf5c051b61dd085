package rulepattern

import (
	"bufio"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reins/reins/services/seeded"
)

const oracle = `require("readline").createInterface({input: process.stdin}).on("line", line => {
	const [pattern, ...texts] = JSON.parse(line);
	let answer = null;
	try { const re = new RegExp(pattern); answer = texts.map(text => re.test(text)); } catch {}
	console.log(JSON.stringify(answer));
})`

// startNode returns a function that asks node which texts match. It gives nil for a bad pattern.
func startNode(t *testing.T) func(pattern string, texts []string) []bool {
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("needs node")
	}
	node := exec.CommandContext(t.Context(), "node", "-e", oracle)
	in, _ := node.StdinPipe()
	out, _ := node.StdoutPipe()
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Wait() })
	questions, answers := json.NewEncoder(in), json.NewDecoder(bufio.NewReader(out))
	return func(pattern string, texts []string) (matches []bool) {
		if err := questions.Encode(append([]string{pattern}, texts...)); err != nil {
			t.Fatal(err)
		}
		if err := answers.Decode(&matches); err != nil {
			t.Fatal(err)
		}
		return matches
	}
}

func TestAgreesWithNode(t *testing.T) {
	ask := startNode(t)
	pieces := append(strings.Fields(`a b A é 😀 1 _ - . . ^ $ ^ $ * + ? *? {2} {1,2} {,2} { } | ( ) ( ) [ ] [^ [] [^] (?: (?= (?! (?<= (?<!
		(?<n> \k<n> \k \1 \2 \0 \8 \b \B \d \D \s \S \w \W \n \x61 \x \u0061 \u \u{61} \cJ \c \p{L} \A \z \Z \. \- \\ \/ \é \😀 \< \'
		(?i) (?> (?# (?' [a-z] [\w-] [a-\d] [\s\S] [[:alpha:]] -[ [\b] (a|b) (a*) (a)? (?:(a)|b)+ (a|) #`), " ", "\n")
	letters := append(strings.Fields(`a a a b b A é 😀 1 ٣ _ - . [ ] { } \ k p u x z <n>`),
		" ", "\n", "\r", "\t", "\b", "\x00", "\u0085", "\u00a0", "\u2028", "\ufeff", "\u200d")
	join := func(parts []string, most int) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, most), func(s []string) string { return strings.Join(s, "") })
	}
	seeded.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(join(letters, 4), 30, 30).Draw(t, "texts")
		for _, pattern := range rapid.SliceOfN(join(pieces, 6), 20, 20).Draw(t, "patterns") {
			want := ask(pattern, texts)
			args, err := CompileArgs(pattern)
			if (err != nil) != (want == nil) {
				t.Errorf("%q: error %v, but node accepts it: %v", pattern, err, want != nil)
				continue
			}
			for i := range want {
				if got, err := args.Match(texts[i]); got != want[i] || err != nil {
					t.Errorf("%q on %q: %v, %v; node says %v", pattern, texts[i], got, err, want[i])
					break
				}
			}
		}
	})
}
