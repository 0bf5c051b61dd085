package programs

import (
	"errors"
	"fmt"
	"strings"
)

// harmless programs have no argument, in GNU, BSD or BusyBox, that writes a file or starts a program.
// That is what lets `wc -l *` pass, though a glob can become any option.
const harmless = `ls cat head tail wc grep egrep fgrep cut tr nl tac rev paste join comm fold expand column
	cmp od hexdump strings jq stat du df readlink realpath basename dirname pwd which whereis
	cksum md5sum sha1sum sha256sum sha512sum shasum echo printf test [ seq expr sleep true false
	uname arch id whoami groups nproc uptime free ps pgrep locale getconf`

// versioned leaves out yarn, pnpm, pytest, mvn and gradle, which load the project's code even for that.
const versioned = `go gofmt node npm deno bun python pip uv ruby gem perl php java javac cargo rustc rustup
	gcc g++ cc clang clang++ make cmake ninja tsc ruff docker terraform helm gh curl wget tar bash zsh
	psql sqlite protoc shellcheck golangci-lint`

func readOnly(program string) check {
	if among(program, harmless) {
		return anything
	}
	if admit := reader(program); admit != nil {
		return orVersion(program, admit)
	}
	if among(unversioned(program), versioned) {
		return version(program)
	}
	return nil
}

const (
	sortOptions table = `-bdfgiMhnRrVcCsuz -kS= -t=* --ignore-leading-blanks --dictionary-order --ignore-case
		--general-numeric-sort --ignore-nonprinting --month-sort --human-numeric-sort --numeric-sort
		--random-sort --reverse --version-sort --check? --stable --unique --zero-terminated
		--key= --sort= --buffer-size= --parallel= --field-separator=*`
	uniqOptions table = `-cdDiuz -fsw= --count --repeated --all-repeated? --group? --ignore-case --unique
		--zero-terminated --skip-fields= --skip-chars= --check-chars=`
	// Not -z, --pre or --hostname-bin, which start programs.
	rgOptions table = `-0abcFHhIiLlNnoPpqSsUuVvwx. -ABCdEfgjMmTt= -er=* --regexp=* --replace=* --file=
		--after-context= --before-context= --context= --glob= --iglob= --type= --type-not= --type-add=
		--type-list --max-count= --max-depth= --max-columns= --max-columns-preview --max-filesize=
		--color= --colors= --sort= --sortr= --sort-files --threads= --encoding= --engine= --ignore-file=
		--context-separator=* --no-context-separator --files --files-with-matches --files-without-match
		--count --count-matches --fixed-strings --ignore-case --smart-case --case-sensitive --word-regexp
		--line-regexp --invert-match --only-matching --line-number --no-line-number --with-filename
		--no-filename --heading --no-heading --column --byte-offset --vimgrep --json --stats --trim
		--hidden --follow --no-ignore --no-ignore-vcs --no-ignore-parent --no-config --no-messages
		--unrestricted --multiline --multiline-dotall --pcre2 --text --binary --null --quiet --pretty
		--passthru --crlf --line-buffered --glob-case-insensitive --one-file-system --help`
	// Not -l, which starts ls.
	fdOptions table = `-01aFgHIiLpqsu -cdEeSt= --hidden --no-ignore --no-ignore-vcs --unrestricted --glob --regex
		--fixed-strings --ignore-case --case-sensitive --absolute-path --full-path --follow --print0
		--strip-cwd-prefix --prune --type= --extension= --exclude= --max-depth= --min-depth= --exact-depth=
		--size= --changed-within= --changed-before= --max-results= --color= --search-path=`
	findOptions table = `-H -L -P -E -a -and -o -or -not -true -false -depth -xdev -mount -follow -daystart -prune
		-quit -print -print0 -ls -printf=* -empty -readable -writable -executable -nouser -nogroup
		-maxdepth= -mindepth= -name= -iname= -path= -ipath= -wholename= -iwholename= -lname= -regex=
		-iregex= -regextype= -type= -xtype= -size= -perm=* -user= -group= -uid= -gid= -links= -inum=
		-samefile= -newer= -anewer= -cnewer= -newermt= -mtime= -mmin= -atime= -amin= -ctime= -cmin=`
	// Not -l, which starts pr.
	diffOptions table = `-aBbcdEeiNnpqrsTtuwyZ -CFILUWXx= --brief --report-identical-files --context? --unified?
		--side-by-side --width= --left-column --suppress-common-lines --show-c-function --label=
		--expand-tabs --recursive --no-dereference --new-file --exclude= --exclude-from= --ignore-case
		--ignore-trailing-space --ignore-space-change --ignore-all-space --ignore-blank-lines
		--ignore-matching-lines= --text --strip-trailing-cr --minimal --color? --normal`
	// In a bundle, tree takes a value from the next word and reads on, so only whole words are listed.
	treeOptions table = `-a -d -f -i -l -x -p -u -g -s -h -D -F -C -n -r -t -v -J -L= -I= -P= -aL= -dL= -aI=
		-L1 -L2 -L3 -L4 --dirsfirst --noreport --gitignore --prune --du --matchdirs --charset= --filelimit= --sort=`
)

func reader(program string) check {
	switch program {
	case "git":
		return git(false)
	case "sed", "gsed":
		return rule{options: sedOptions, style: ordered, also: checkSed}.check
	case "awk", "gawk", "mawk", "nawk":
		return rule{options: "-Fv=", style: ordered, operands: checkAwk}.check
	case "rg":
		return rule{options: rgOptions}.check
	case "fd", "fdfind":
		return rule{options: fdOptions}.check
	case "find":
		return rule{options: findOptions, style: wholeWords, operands: plain}.check
	case "tree":
		return rule{options: treeOptions, style: wholeWords, operands: plain}.check
	case "diff":
		return rule{options: diffOptions}.check
	case "sort":
		// Old versions read "+1 -o FILE" even after "--".
		return rule{options: sortOptions, operands: plain}.check
	case "uniq":
		// A second operand is a file to write, for xxd too.
		return rule{options: uniqOptions, style: ordered, operands: atMost(1)}.check
	case "xxd":
		return rule{options: "-a -b -e -i -p -u -c= -g= -l= -s=", style: wholeWords | ordered, operands: atMost(1)}.check
	case "base64":
		return rule{options: "-dD -w= --decode --wrap=", operands: atMost(1)}.check
	case "file":
		return rule{options: "-bhiIkLN --brief --mime --mime-type --mime-encoding --dereference"}.check
	case "date":
		return rule{options: "-uR -I? -rv= -d=* --utc --date=* --reference= --iso-8601? --rfc-3339= --rfc-email",
			operands: each(checkDateFormat)}.check
	case "hostname":
		return rule{options: "-sI --short", operands: none}.check
	case "lsof":
		return rule{options: "-anPt -is? -cpu=", operands: plain}.check
	case "ss", "netstat":
		return rule{options: "-46alnptux", operands: none}.check
	case "printenv":
		return rule{operands: checkNamesVariables}.check
	}
	return nil
}

func checkDateFormat(arg Arg) error {
	if !strings.HasPrefix(arg.Text, "+") {
		return fmt.Errorf("%v is no +FORMAT, so it could set the clock", arg)
	}
	return nil
}

func checkNamesVariables(args []Arg) error {
	if len(args) == 0 {
		return errors.New("it would print every variable: name those you need")
	}
	return literal(args)
}
