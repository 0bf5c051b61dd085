//go:build unix

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/reins/reins/deploy/harness"
	reinsv1 "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/client"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/home"
)

const checkout = "../.."

var (
	fenced     = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	inlineCode = regexp.MustCompile("`([^`\n]+)`")
)

// page is a Markdown file, by its path in the checkout.
type page string

func allPages() (pages []page) {
	top, _ := filepath.Glob(checkout + "/*.md")
	manual, _ := filepath.Glob(checkout + "/docs/*.md")
	for _, path := range append(top, manual...) {
		pages = append(pages, page(strings.TrimPrefix(path, checkout+"/")))
	}
	return pages
}

func (p page) text() string {
	data, _ := os.ReadFile(filepath.Join(checkout, string(p)))
	return string(data)
}

func (p page) prose() string { return fenced.ReplaceAllString(p.text(), "") }

func (p page) blocks(language string) (blocks []string) {
	for _, match := range fenced.FindAllStringSubmatch(p.text(), -1) {
		if match[1] == language {
			blocks = append(blocks, match[2])
		}
	}
	return blocks
}

// anchors are the headings as GitHub spells them in a link.
func (p page) anchors() (anchors []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, match := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(p.prose(), -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func TestDocsLinks(t *testing.T) {
	const index = "docs/README.md"
	indexed := []page{index}
	for _, from := range allPages() {
		for _, match := range regexp.MustCompile(`\]\(([^):]+)\)`).FindAllStringSubmatch(inlineCode.ReplaceAllString(from.prose(), ""), -1) {
			path, anchor, _ := strings.Cut(match[1], "#")
			to := from
			if path != "" {
				to = page(filepath.Join(filepath.Dir(string(from)), path))
			}
			if _, err := os.Stat(filepath.Join(checkout, string(to))); err != nil || anchor != "" && !slices.Contains(to.anchors(), anchor) {
				t.Errorf("%s: the link %s leads nowhere", from, match[1])
			} else if from == index {
				indexed = append(indexed, to)
			}
		}
	}
	for _, p := range allPages() {
		if strings.HasPrefix(string(p), "docs/") && !slices.Contains(indexed, p) {
			t.Errorf("%s is not in %s", p, index)
		}
	}
	if len(indexed) < 10 {
		t.Errorf("only %q were found", indexed)
	}
}

func TestDocsSettings(t *testing.T) {
	checked := 0
	for _, p := range allPages() {
		for _, block := range append(p.blocks("json5"), p.blocks("json")...) {
			var err error
			switch first := regexp.MustCompile(`"?\w+"?`).FindString(block); first {
			case "version", `"version"`:
				_, err = config.ParseApprovals([]byte(block))
			case "agent": // a file for `reins policy test`
				continue
			case "allowHosts":
				_, err = config.Parse(t.TempDir(), []byte("{agents: {defaults: {sandbox: {"+block+"}}}}"))
			default:
				if strings.HasPrefix(first, `"`) { // a message, or another program's file
					continue
				}
				_, err = config.Parse(t.TempDir(), []byte(block))
			}
			if checked++; err != nil {
				t.Errorf("%s: %v:\n%s", p, err, block)
			}
		}
	}
	if checked < 10 {
		t.Errorf("only %d were found", checked)
	}
}

// commandLines returns the words of each call of a program in a page's scripts and inline code.
func (p page) commandLines(t *testing.T) (lines [][]string) {
	for _, block := range p.blocks("sh") {
		script, err := syntax.NewParser().Parse(strings.NewReader(block), string(p))
		if err != nil {
			t.Fatalf("%v:\n%s", err, block)
		}
		for node := range syntax.Preorder(script) {
			if call, is := node.(*syntax.CallExpr); is && len(call.Args) > 0 {
				var words []string
				for _, word := range call.Args {
					words = append(words, word.Lit())
				}
				lines = append(lines, words)
			}
		}
	}
	for _, match := range inlineCode.FindAllStringSubmatch(p.prose(), -1) {
		lines = append(lines, strings.Fields(match[1]))
	}
	return lines
}

func TestDocsNameRealCommandsAndFlags(t *testing.T) {
	w := newWorld(t)
	helps := map[string]string{}
	help := func(path []string) string {
		key := strings.Join(path, " ")
		if helps[key] == "" {
			cmd := w.Command(append(slices.Clone(path[1:]), "--help")...)
			cmd.Path = filepath.Join(w.Bin, path[0])
			said, err := cmd.CombinedOutput()
			w.Must(err)
			helps[key] = string(said)
		}
		return helps[key]
	}
	name, flag := regexp.MustCompile(`^[a-z][a-z-]*`), regexp.MustCompile(`^\[?-(-[a-z][a-z-]*)`)
	for _, p := range allPages() {
		for _, words := range p.commandLines(t) {
			if len(words) < 2 || !slices.Contains([]string{"reins", "reins-node"}, words[0]) {
				continue
			}
			path := []string{words[0]}
			for _, word := range words[1:] {
				_, commands, _ := strings.Cut(help(path), "Available Commands:")
				if match := flag.FindStringSubmatch(word); word == "--" {
					break
				} else if match != nil && !regexp.MustCompile(match[1]+`[\s[]`).MatchString(help(path)) {
					t.Errorf("%s: %q has no flag %s", p, path, word)
				} else if sub := name.FindString(word); sub != "" && strings.Contains(commands, "\n  "+sub+" ") {
					path = append(path, sub)
				} else if sub != "" && commands != "" && word == words[len(path)] {
					t.Errorf("%s: %q has no command %s", p, path, word)
					break
				}
			}
		}
	}
	if len(helps) < 20 {
		t.Errorf("only %d commands were found", len(helps))
	}
}

func TestDocsExamplesRun(t *testing.T) {
	t.Parallel()
	const pendingID = `$(reins approvals list | awk 'NR == 2 {print $1}')`
	for _, example := range []struct {
		page page
		// blocks has some text of each script to run.
		blocks []string
		// before and after run around them, and swaps has pairs of what the reader would replace.
		needs, before, after string
		swaps, want          []string
	}{
		{page: "README.md", blocks: []string{"make install", "curl"}, needs: "curl", swaps: []string{"make install", "true", "http://127.0.0.1:7421", "$HTTP"}, want: []string{"hello from exec", `"exitCode":0`}},
		{page: "docs/install.md", blocks: []string{"reins doctor"}, swaps: []string{"reins doctor", "reins doctor || true"}, want: []string{"hello\n", "ok       programs"}},
		{page: "docs/concepts.md", blocks: []string{"reins up", "reins approve"}, swaps: []string{" ID ", " " + pendingID + " ", "'touch notes.txt' ", "'touch notes.txt' || true "},
			after: `until test -e "$REINS_HOME/workspace/notes.txt"; do sleep 0.1; done; until reins audit | grep -q approval.decided; do sleep 0.1; done`, want: []string{"approval.requested"}},
		{page: "docs/storage.md", blocks: []string{"reins backup", "reins restore"}, before: "reins exec -- echo kept", after: "reins audit", want: []string{"The log is intact", "echo kept"}},
		{page: "docs/audit.md", blocks: []string{"reins audit verify"}, before: "reins exec -- echo seen", swaps: []string{" -f ", " "}, after: "cat audit.jsonl", want: []string{`"command":"echo seen"`, "The log is intact"}},
		{page: "docs/api.md", blocks: []string{"grpcurl"}, needs: "grpcurl", swaps: []string{"127.0.0.1:7420", "$GRPC"}, want: []string{"RUN_STATUS_COMPLETED"}},
		{page: "docs/nodes.md", blocks: []string{"reins-node --join"}, want: []string{"ran on the node"}, swaps: []string{
			"reins pair --name laptop", "code=$(reins pair --name laptop)",
			"reins-node --join CODE --mode ask", `REINS_HOME=~/node reins-node --join "$code" --mode ask >node.log 2>&1 & trap "kill $!; wait" EXIT; until reins nodes list --json | grep -q '"connected": true'; do sleep 0.1; done`,
			"reins exec --node laptop -- uname -a", `reins exec --node laptop -- uname -a & until reins approvals list | grep -q uname; do sleep 0.1; done; reins approve ` + pendingID + ` allow-once; wait $! && echo ran on the node`,
		}},
		{page: "docs/openclaw.md", blocks: []string{"--dry-run"}, before: `mkdir ~/.openclaw; echo '{tools: {exec: {mode: "deny"}}}' >~/.openclaw/openclaw.json`, after: "cat ~/.reins/reins.json", want: []string{`"mode": "deny"`}},
		{page: "docs/approvals.md", blocks: []string{"--preset coding"}, needs: "git", swaps: []string{"reins approvals watch", "reins approvals list"},
			after: "reins policy check -- 'git status 2>&1 | head' && echo admitted", want: []string{"admitted"}},
	} {
		t.Run(string(example.page), func(t *testing.T) {
			if example.needs != "" {
				harness.Need(t, example.needs)
			}
			w := newWorld(t)
			w.UseSQLite()
			script := example.before + "\n"
			for _, part := range example.blocks {
				blocks := example.page.blocks("sh")
				i := slices.IndexFunc(blocks, func(block string) bool { return strings.Contains(block, part) })
				if i < 0 {
					t.Fatalf("no script has %q", part)
				}
				script += strings.NewReplacer(append(example.swaps, "~/.reins", "$REINS_HOME")...).Replace(blocks[i])
			}
			w.Up()
			gateway := w.State().Gateway
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, "bash", "-ec", script+strings.ReplaceAll(example.after, "~/.reins", "$REINS_HOME"))
			cmd.Dir, cmd.Env = w.UserHome, append(slices.Clone(w.Env), "PATH="+w.Bin+":"+os.Getenv("PATH"), "HTTP="+gateway.HTTP, "GRPC="+gateway.GRPC)
			cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, time.Minute
			said, err := cmd.CombinedOutput()
			// An example may have moved the home, in which the CLI runs.
			if w.Must(os.MkdirAll(w.Workspace, 0o700)); err != nil {
				t.Fatalf("%v:\n%s\n%s", err, script, said)
			}
			wantText(w, string(said), example.want...)
		})
	}
}

func goExample(ctx context.Context) error {
	gateway, err := client.Local(ctx, client.Options{Agent: "main"})
	if err != nil {
		return err
	}
	defer gateway.Close()
	run, err := gateway.Run(ctx, &reinsv1.ExecRequest{Command: "make test"})
	if err == nil && run.Status == reinsv1.RunStatus_RUN_STATUS_FAILED {
		err = fmt.Errorf("it failed: %s", run.Aggregated)
	}
	return err
}

func TestDocsGoExample(t *testing.T) {
	harness.Need(t, "make")
	for _, block := range page("docs/api.md").blocks("go") {
		if !strings.Contains(strings.ReplaceAll(page("deploy/e2e/docs_test.go").text(), "\n\t", "\n"), block) {
			t.Errorf("goExample does not have this:\n%s", block)
		}
	}
	w := harness.New(t)
	w.Write("Makefile", "test:\n\ttouch tested\n")
	w.Up()
	t.Setenv(home.Variable, w.Home)
	w.Must(goExample(t.Context()))
	w.Await("the example's command", func() bool {
		_, err := os.Stat(w.Path("tested"))
		return err == nil
	})
}
