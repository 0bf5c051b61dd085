package snapshot

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// reach says which aliases and functions a piece of code could use. It errs on
// the side of more.
type reach struct {
	everything bool
	names      []string     // every word, wherever it stands
	calls      []string     // the words that stand as commands
	defines    []string     // its own functions
	file       *syntax.File // nil if the code could not be parsed
}

func (d *dialect) reach(code string) reach {
	file, err := syntax.NewParser(syntax.Variant(d.lang)).Parse(strings.NewReader(code), "")
	if err != nil {
		return reach{everything: true}
	}
	r := reach{names: words(code), file: file}
	r.everything = containsAny(code, "BASH_ALIASES", "BASHOPTS", "PS4", "@P}", "${!") ||
		// Expansion flags and glob qualifiers can run code.
		d.isZsh() && containsAny(code, "${(", "(e", "(+", "aliases", "functions")
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			r.call(node.Args)
		case *syntax.DeclClause:
			r.everything = r.everything || inspects(node.Variant.Value) || slices.ContainsFunc(node.Args, mayBeFunctionFlag)
		case *syntax.FuncDecl:
			if node.Name != nil {
				r.defines = append(r.defines, node.Name.Value)
			}
		case *syntax.Stmt: // in zsh, "<file" alone runs a pager
			r.everything = r.everything || d.isZsh() && node.Cmd == nil
		}
		return true
	})
	return r
}

func (r *reach) call(args []*syntax.Word) {
	for i, arg := range args {
		name, ok := literal(arg)
		r.names, r.calls = append(r.names, name), append(r.calls, name)
		switch {
		case !ok || name != "[" && strings.ContainsAny(name, "*?[{(") || inspects(name),
			name == "set" && i == len(args)-1,
			i > 0 && strings.HasPrefix(name, "-"): // as in "command -v"
			r.everything = true
		case slices.Contains([]string{"builtin", "command", "exec", "noglob", "nocorrect", "-"}, name):
			continue
		}
		return
	}
}

// inspects reports whether a builtin runs text as code or looks at definitions.
func inspects(name string) bool {
	switch name {
	case "eval", "source", ".", "trap", "fc", "jobs", "mapfile", "readarray", "enable", "hash",
		"type", "alias", "unalias", "declare", "typeset", "shopt", "compgen",
		"which", "whence", "where", "autoload", "emulate", "disable", "unhash", "unfunction",
		"repeat", "foreach", "coproc", "sched", "zstyle", "r":
		return true
	}
	return false
}

// mayBeFunctionFlag finds the likes of "export -f".
func mayBeFunctionFlag(arg *syntax.Assign) bool {
	if !arg.Naked || arg.Value == nil {
		return false
	}
	flag, ok := literal(arg.Value)
	return !ok || strings.HasPrefix(flag, "-") && strings.Contains(flag, "f")
}

// literal returns a word without its quoting, unless it has an expansion.
func literal(word *syntax.Word) (string, bool) {
	var text strings.Builder
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(part.Value, `\`, ""))
		case *syntax.SglQuoted:
			value := part.Value
			if part.Dollar {
				value, _, _ = expand.Format(&expand.Config{}, value, nil)
			}
			text.WriteString(value)
		case *syntax.DblQuoted:
			value, ok := literal(&syntax.Word{Parts: part.Parts})
			if !ok {
				return "", false
			}
			text.WriteString(value)
		default:
			return "", false
		}
	}
	return text.String(), true
}

func words(code string) []string {
	return strings.FieldsFunc(code, func(c rune) bool { return strings.ContainsRune(" \t\n;&|()<>{}'\"`\\=,", c) })
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func hasExtglob(code string) bool { return containsAny(code, "?(", "*(", "+(", "@(", "!(") }
