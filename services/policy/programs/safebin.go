package programs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	pb "github.com/reins/reins/proto/reins/v1"
)

// CheckSafeBin returns nil if the program only filters stdin with these arguments.
// A custom profile, if there is one, replaces the built-in one.
func CheckSafeBin(name string, args []Arg, custom *pb.Policy_SafeBinProfile) error {
	if err := checkSafeBin(name, args, custom); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func checkSafeBin(name string, args []Arg, custom *pb.Policy_SafeBinProfile) error {
	if t := Inspect(name, args); t.Interpreter || t.Shell || t.Launcher {
		return errors.New("it can run code or other programs, so it is never a safe bin")
	}
	if err := literal(args); err != nil {
		return err
	}
	if custom != nil {
		return customProfile(name, custom).check(args)
	}
	if admit := builtinProfile(name); admit != nil {
		return admit(args)
	}
	return errors.New("it has no profile: describe it in tools.exec.safeBinProfiles")
}

func builtinProfile(name string) check {
	const ends = "-# -qvz -cn= --bytes= --lines= --quiet --silent --verbose --zero-terminated"
	switch name {
	case "jq":
		return checkJq
	case "cut":
		return rule{options: `-nsz -bcf=* -d=* --bytes= --characters= --fields= --delimiter=* --output-delimiter=*
			--complement --only-delimited --zero-terminated`, style: ordered, operands: stdinOnly(0)}.check
	case "uniq":
		return rule{options: uniqOptions, style: ordered, operands: stdinOnly(0)}.check
	case "head", "tail":
		return rule{options: ends, style: ordered, operands: stdinOnly(0)}.check
	case "tr":
		return rule{options: "-cCdst --complement --delete --squeeze-repeats --truncate-set1", style: leading, operands: atMost(2)}.check
	case "wc":
		return rule{options: "-clLmw --bytes --chars --lines --words --max-line-length", style: ordered, operands: stdinOnly(0)}.check
	case "sort":
		return rule{options: sortOptions, operands: stdinOnly(0)}.check
	case "grep":
		return rule{options: `-# -abcEFGHhiInoPqsvwxz -ABCm= -e=* --regexp=* --extended-regexp --fixed-strings --basic-regexp
			--perl-regexp --ignore-case --word-regexp --line-regexp --invert-match --count --only-matching --quiet
			--silent --no-messages --line-number --byte-offset --line-buffered --text --null-data --no-filename
			--max-count= --after-context= --before-context= --context? --color? --colour? --no-group-separator`,
			also: func(l line) error {
				if l.has("-e --regexp") {
					return stdinOnly(0)(l.operands)
				}
				return stdinOnly(1)(l.operands)
			}}.check
	}
	return nil
}

// stdinOnly admits n operands that are not files, and then only "-".
func stdinOnly(n int) check {
	return func(operands []Arg) error {
		for _, file := range operands[min(n, len(operands)):] {
			if !file.is("-") {
				return fmt.Errorf("%v is a file operand, and a safe bin only filters stdin", file)
			}
		}
		return nil
	}
}

func customProfile(name string, profile *pb.Policy_SafeBinProfile) rule {
	var options strings.Builder
	var spelling style
	list := func(flags []string, kind string) {
		for _, flag := range flags {
			// The table's own notation must not be read into a flag.
			if len(flag) < 2 || flag[0] != '-' || strings.ContainsAny(flag, "=?# \t\n") || slices.Contains(profile.GetDeniedFlags(), flag) {
				continue
			}
			if len(flag) > 2 && flag[1] != '-' {
				spelling = wholeWords
			}
			options.WriteString(flag + kind + " ")
		}
	}
	list(profile.GetAllowedFlags(), "")
	list(profile.GetAllowedValueFlags(), "=")
	return rule{options: table(options.String()), style: spelling, operands: func(operands []Arg) error {
		if least := int(profile.GetMinPositional()); len(operands) < least {
			return fmt.Errorf("its profile asks for at least %d operands", least)
		}
		if err := atMost(max(0, int(profile.GetMaxPositional())))(operands); err != nil {
			return err
		}
		if name == "jq" && len(operands) > 0 {
			if err := stdinOnly(1)(operands); err != nil {
				return err
			}
			return checkJqFilter(operands[0].Text)
		}
		return each(checkNotPath)(operands)
	}}
}

func checkNotPath(arg Arg) error {
	if strings.Contains(arg.Text, "/") || strings.HasPrefix(arg.Text, "~") || arg.is(".") || arg.is("..") {
		return fmt.Errorf("%v looks like a path, and a safe bin only filters stdin", arg)
	}
	return plain([]Arg{arg})
}
