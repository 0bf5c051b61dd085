package programs

import (
	"fmt"
	"slices"
	"strings"
)

const (
	gitDiffOptions table = `-abpRsuwWz -BCMU? -GIS= --patch --no-patch --raw --stat? --numstat --shortstat --dirstat?
		--summary --compact-summary --patch-with-stat --name-only --name-status --diff-filter= --unified?
		--color? --no-color --color-words? --color-moved? --word-diff? --word-diff-regex= --check --exit-code
		--quiet --binary --full-index --abbrev? --relative? --no-prefix --no-renames --find-renames? --find-copies?
		--minimal --patience --histogram --diff-algorithm= --function-context --text --submodule?
		--ignore-submodules? --ignore-all-space --ignore-space-change --ignore-space-at-eol --ignore-cr-at-eol
		--ignore-blank-lines --no-ext-diff --no-textconv --pickaxe-regex --pickaxe-all --stat-width=`
	gitRevisionOptions table = `-# -EFiP --all --branches? --tags? --remotes? --not --max-count= --skip= --since= --after=
		--until= --before= --author= --committer= --grep= --invert-grep --all-match --regexp-ignore-case
		--extended-regexp --merges --no-merges --first-parent --ancestry-path --full-history --reverse
		--topo-order --date-order --left-right --left-only --right-only --cherry --cherry-pick --cherry-mark
		--boundary --simplify-by-decoration --no-walk? --parents --oneline --pretty? --format= --date=`
	gitLogOptions = gitDiffOptions + " " + gitRevisionOptions + ` -cgm -nL= --cc --graph --decorate? --no-decorate --follow
		--abbrev-commit --no-abbrev --relative-date --source --walk-reflogs --no-notes --no-show-signature`
	gitRefOptions  table = "-i --ignore-case --sort=* --format= --color? --contains? --no-contains? --merged? --no-merged? --points-at="
	gitGrepOptions table = `-# -acEFGHhIiLlnoPpqrvWwz -ABCfm= -e=* --cached --untracked --no-index --line-number --column
		--ignore-case --word-regexp --invert-match --extended-regexp --fixed-strings --perl-regexp --count
		--files-with-matches --files-without-match --name-only --only-matching --full-name --heading --break
		--show-function --function-context --and --or --not --all-match --quiet --color? --no-color
		--context= --after-context= --before-context= --max-depth= --max-count= --recurse-submodules`
	// With one of these, git branch and git tag take their operands for patterns and create nothing.
	gitListing = "--list --contains --no-contains --merged --no-merged --points-at"
)

// git admits reading a repository anywhere and, if write is set, adding to the one at hand.
func git(write bool) check {
	const global = "-P --no-pager --no-optional-locks --literal-pathspecs "
	reading := commands(global+"-C=", gitReader)
	return func(args []Arg) error {
		if err := each(checkNoSignature)(args); err != nil {
			return err
		}
		err := reading(args)
		if err == nil || !write {
			return err
		}
		return commands(global+"-C=.", func(name string) check {
			if admit := gitWriter(name); admit != nil {
				return admit
			}
			return func([]Arg) error { return err }
		})(args)
	}
}

func checkNoSignature(arg Arg) error {
	if strings.Contains(arg.Text, "%G") || strings.Contains(arg.Text, "(signature") && strings.Contains(arg.Text, "%(") {
		return fmt.Errorf("%v as a format would start gpg", arg)
	}
	return nil
}

func gitReader(name string) check {
	switch name {
	case "version":
		return none
	case "status":
		return rule{options: `-bsvz -u? --short --branch --long --verbose --porcelain? --untracked-files? --ignored?
			--show-stash --ahead-behind --no-renames --ignore-submodules?`}.check
	case "log", "show", "whatchanged":
		return rule{options: gitLogOptions}.check
	case "diff":
		return rule{options: gitDiffOptions + " --cached --staged --merge-base --no-index --ours --theirs --base"}.check
	case "diff-tree", "diff-index", "diff-files":
		return rule{options: gitDiffOptions + " -r --cached --root --no-commit-id"}.check
	case "rev-list":
		return rule{options: gitRevisionOptions + " -n= --count --objects --max-parents= --abbrev-commit"}.check
	case "shortlog":
		return rule{options: gitRevisionOptions + " -ens --summary --numbered --email", operands: plain}.check
	case "blame":
		// It moves a word after "-- FILE" to where options go.
		return rule{options: "-beflnpstw -CM? -L= --porcelain --line-porcelain --show-email --date= --since= --ignore-rev=",
			operands: plain}.check
	case "grep":
		return rule{options: gitGrepOptions}.check
	case "branch":
		return rule{options: gitRefOptions + " -arv --list --all --remotes --verbose --show-current --no-color",
			also: listsOnly(gitListing)}.check
	case "tag":
		return rule{options: gitRefOptions + " -l -n? --list", also: listsOnly(gitListing + " -l")}.check
	case "for-each-ref":
		return rule{options: gitRefOptions + " --count="}.check
	case "reflog":
		return either(commands("", only("show", rule{options: gitLogOptions, operands: plain}.check)),
			rule{options: gitLogOptions, operands: none}.check)
	case "stash":
		return either(commands("", only("list", rule{options: gitLogOptions, operands: none}.check)),
			commands("", only("show", rule{options: gitDiffOptions + " --include-untracked", operands: plain}.check)))
	case "remote":
		return either(rule{options: "-v --verbose", operands: none}.check,
			commands("", only("get-url", rule{options: "--push --all"}.check)))
	case "worktree":
		return commands("", only("list", rule{options: "-v --porcelain", operands: none}.check))
	case "submodule":
		return either(none, commands("", only("status", rule{options: "--recursive --cached", operands: plain}.check)))
	case "config":
		return rule{options: `-lz --list --get --get-all --get-regexp --global --local --system --show-origin
			--show-scope --name-only --bool --int`, style: ordered, also: checkConfigQuery}.check
	case "symbolic-ref":
		return rule{options: "-q --quiet --short", operands: atMost(1)}.check
	}
	if options := gitQuery(name); options != "" {
		return rule{options: options}.check
	}
	return nil
}

func gitQuery(name string) table {
	switch name {
	case "rev-parse":
		return `-q --quiet --verify --short? --abbrev-ref? --symbolic-full-name --show-toplevel --show-prefix --show-cdup
			--git-dir --absolute-git-dir --git-common-dir --git-path= --is-inside-work-tree --is-bare-repository
			--is-shallow-repository`
	case "ls-files":
		return `-cdikmostuvz -x= --cached --deleted --ignored --modified --others --stage --unmerged --directory --eol
			--exclude= --exclude-standard --error-unmatch --full-name --recurse-submodules`
	case "ls-tree":
		return "-dlrtz --name-only --long --full-name --full-tree --abbrev?"
	case "cat-file":
		return "-epst --batch? --batch-check?"
	case "describe":
		return "--tags --all --always --long --contains --exact-match --first-parent --dirty? --abbrev? --match="
	case "merge-base":
		return "-a --all --is-ancestor --fork-point"
	case "show-ref":
		return "-dq --head --heads --tags --verify --quiet --hash?"
	case "check-ignore":
		return "-nqv --verbose --quiet --no-index"
	case "name-rev":
		return "--name-only --tags"
	case "count-objects":
		return "-vH"
	case "cherry":
		return "-v"
	}
	return ""
}

func listsOnly(listing string) func(line) error {
	return func(l line) error {
		if len(l.operands) > 0 && !l.has(listing) {
			return fmt.Errorf("it would create %v: add --list to look for it", l.operands[0])
		}
		return plain(l.operands)
	}
}

func checkConfigQuery(l line) error {
	if l.has("--get --get-all --get-regexp") {
		return atMost(2)(l.operands)
	}
	// A key has a dot, unlike the subcommand "edit".
	if len(l.operands) > 0 && !strings.Contains(l.operands[0].Text, ".") {
		return fmt.Errorf("%v is not a key", l.operands[0])
	}
	return atMost(1)(l.operands)
}

func gitWriter(name string) check {
	switch name {
	case "add":
		return checkAdd
	case "commit":
		// Without a message it would start an editor.
		return rule{options: `-aqsv -m=* -F= --all --quiet --signoff --allow-empty --dry-run --only --no-gpg-sign --no-edit
			--message=* --file= --author= --date=`, needs: "-m --message -F --file --no-edit --dry-run"}.check
	case "switch":
		return rule{options: "-dqt -c= --create= --detach --quiet --track --no-track", operands: atMost(1)}.check
	case "checkout":
		return rule{options: "-qt -b= --quiet --track --no-track --detach", operands: atMost(1), also: checkCheckout}.check
	case "tag":
		return either(gitReader(name), rule{options: "-a -m=*", needs: "-m", operands: atMost(2)}.check,
			rule{operands: atMost(2)}.check)
	case "branch":
		return either(gitReader(name), rule{options: "-t --track --no-track", operands: atMost(2)}.check)
	case "stash":
		push := rule{options: "-kqu -m=* --message=* --include-untracked --keep-index --staged --quiet"}
		bare := push
		bare.operands = none
		return either(gitReader(name), bare.check, commands("", func(action string) check {
			if among(action, "push save") {
				return push.check
			}
			return only("pop apply", rule{options: "-q --index --quiet", operands: atMost(1)}.check)(action)
		}))
	case "restore":
		return rule{options: "-Sq --staged --quiet", needs: "-S --staged"}.check
	case "reset":
		return rule{options: "-q --quiet", also: checkUnstages}.check
	case "mv":
		return rule{options: "-knv", operands: local}.check
	case "merge":
		return rule{options: "-q -m=* --ff-only --no-ff --no-edit --no-commit --squash --quiet",
			needs: "-m --ff-only --no-edit --no-commit --squash", operands: plain}.check
	case "cherry-pick":
		return rule{options: "-nx --no-commit --no-edit", operands: plain}.check
	case "revert":
		return rule{options: "-n --no-commit --no-edit", needs: "-n --no-commit --no-edit", operands: plain}.check
	case "init":
		return rule{options: "-q -b= --quiet --initial-branch=", operands: literalLocal}.check
	}
	return nil
}

// checkAdd also admits *.txt. A word with a dot that git add takes for an option is an error, or names a list of paths.
func checkAdd(args []Arg) error {
	args = slices.DeleteFunc(slices.Clone(args), func(arg Arg) bool { return arg.Text == "" && strings.Contains(arg.Tail, ".") })
	return rule{options: "-ANnuv --all --update --intent-to-add --dry-run --verbose --renormalize"}.check(args)
}

func checkCheckout(l line) error {
	if l.beforeDashes < len(l.operands) {
		return fmt.Errorf("it would discard changes to %v", l.operands[l.beforeDashes])
	}
	if len(l.operands) == 1 && !l.has("-b --detach") && !l.dashes && !l.operands[0].is("-") {
		return fmt.Errorf("%v could be a file whose changes it would discard: use git switch", l.operands[0])
	}
	return nil
}

// checkUnstages admits a git reset that leaves the branch where it is.
func checkUnstages(l line) error {
	if l.beforeDashes > 0 && !l.operands[0].is("HEAD") {
		return fmt.Errorf("%v could be a commit to move the branch to: use git restore --staged", l.operands[0])
	}
	return nil
}

// GitPlaces returns the folders that git's options before the subcommand send it to, in order.
// A word that is not known could be any.
func GitPlaces(args []Arg) (places []Arg) {
	for ; len(args) > 0; args = args[1:] {
		option, value, joined := strings.Cut(args[0].Text, "=")
		switch {
		case !args[0].Known:
			return append(places, args[0])
		case !strings.HasPrefix(option, "-"):
			return places
		case among(option, "--git-dir --work-tree") && joined:
			places = append(places, args[0].part(value))
		case among(option, "-C --git-dir --work-tree") && len(args) > 1:
			args = args[1:]
			places = append(places, args[0])
		case among(option, "-c --namespace --config-env") && !joined && len(args) > 1:
			args = args[1:]
		}
	}
	return places
}
