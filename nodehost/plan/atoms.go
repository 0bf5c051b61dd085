package plan

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/reins/reins/services/policy"
)

// atoms takes the parts of a word apart, and plans the commands inside them.
func (b *builder) atoms(parts []syntax.WordPart, inQuotes bool, s scope) []atom {
	var atoms []atom
	for i, part := range parts {
		if !b.spend(atomCost) {
			return []atom{{kind: opaque}}
		}
		why := "this expansion is not understood"
		switch part := part.(type) {
		case *syntax.Lit:
			text, at := s.src.restore(part.Value), s.spanOf(part)
			if strings.Contains(at.text, "$\\\n") || strings.HasSuffix(text, "$") && strings.HasPrefix(s.src.text[min(int(part.End().Offset()), len(s.src.text)):], "\\\n") {
				b.blind(s, at, policy.Unparsed, "a line is continued right after a $")
			}
			if inQuotes {
				atoms = append(atoms, atom{quoted, unescapeQuoted(text)})
				continue
			}
			if strings.ContainsFunc(text, func(c rune) bool { return c < ' ' && c != '\n' && c != '\t' }) {
				b.miss(s, at, "it holds a control character, such as a carriage return, outside quotes")
			}
			// Shells read $[ and zsh's $=NAME or $~NAME as expansions where the parser may not.
			if text == "$" && i+1 < len(parts) || strings.Contains(strings.ReplaceAll(text[:max(len(text)-1, 0)], `\$`, ""), "$") {
				b.miss(s, at, "put this $ in single quotes")
			}
			atoms = b.appendUnquoted(atoms, text)
			continue
		case *syntax.SglQuoted:
			text, ok := s.src.restore(part.Value), true
			if part.Dollar {
				text, ok = unescapeDollar(text)
			}
			if ok {
				if part.Dollar && s.src.dialect == posix {
					b.miss(s, s.spanOf(part), "shells disagree on $'...'")
				}
				atoms = append(atoms, atom{quoted, text})
				continue
			}
		case *syntax.DblQuoted:
			if part.Dollar {
				b.miss(s, s.spanOf(part), `shells disagree on $"..."`)
			}
			atoms = append(append(atoms, atom{kind: quoted}), b.atoms(part.Parts, true, s)...)
			continue
		case *syntax.ParamExp:
			if name, ok := plainVariable(part, parts[i+1:], s.src); ok {
				kind := split
				if inQuotes || name == "?" || name == "$" {
					kind = variable
				}
				atoms = append(atoms, atom{kind, name})
				continue
			}
			why = "only a plain $NAME is understood"
		case *syntax.CmdSubst:
			if text, ok := quotedHeredoc(part, s.src); ok && inQuotes {
				atoms = append(atoms, atom{quoted, text})
				continue
			}
			why, b.plan.pipes = "it is a command substitution", true
		case *syntax.ProcSubst:
			why, b.plan.pipes, s.given = "it is a process substitution", true, false
		}
		b.miss(s, s.spanOf(part), why)
		if !s.quiet {
			b.search(part, s)
		}
		atoms = append(atoms, atom{kind: opaque})
	}
	return atoms
}

// extendedGlob covers what the parser leaves unread: a substitution inside @(...), and zsh's
// glob qualifiers, which can run commands.
func (b *builder) extendedGlob(glob *syntax.ExtGlob, s scope) {
	if s.src.dialect == zsh && strings.ContainsAny(glob.Pattern.Value, "e+") || strings.ContainsAny(glob.Pattern.Value, "$`<>") {
		b.blind(s, s.spanOf(glob), policy.Computed, "this pattern can run commands")
	}
}

// plainVariable returns the name in $NAME, ${NAME}, $? or $$.
func plainVariable(p *syntax.ParamExp, rest []syntax.WordPart, src *source) (string, bool) {
	if p.Param == nil || p.Excl || p.Length || p.Width || p.Index != nil || p.Slice != nil || p.Repl != nil || p.Names != 0 || p.Exp != nil {
		return "", false
	}
	if p.Short && src.dialect == zsh && len(rest) > 0 {
		// To zsh, $a[1] is a subscript and $a:h a modifier.
		if next, ok := rest[0].(*syntax.Lit); ok && (strings.HasPrefix(next.Value, "[") ||
			len(next.Value) > 1 && next.Value[0] == ':' && syntax.ValidName(next.Value[1:2])) {
			return "", false
		}
	}
	name := p.Param.Value
	// The shell fills these with text of the command itself.
	own := name == "_" || strings.HasPrefix(name, "BASH_") && name != "BASH_VERSION" || strings.HasPrefix(name, "ZSH_") && name != "ZSH_VERSION"
	return name, name == "?" || name == "$" || syntax.ValidName(name) && !own
}

func (b *builder) appendUnquoted(atoms []atom, text string) []atom {
	for text != "" && b.spend(atomCost) {
		n, kind := len(text)-len(strings.TrimLeft(text, plainChars)), plain
		switch {
		case n > 0:
		case strings.HasPrefix(text, "\\\n"):
			text = text[2:]
			continue
		case text[0] == '\\' && len(text) > 1:
			text, n, kind = text[1:], 1, quoted
		case strings.IndexByte(specials, text[0]) >= 0:
			n, kind = 1, special
		default:
			n, kind = 1, quoted
			for n < len(text) && text[n] >= 0x80 {
				n++
			}
		}
		atoms, text = append(atoms, atom{kind, text[:n]}), text[n:]
	}
	return atoms
}

// unescapeQuoted reads text between double quotes.
func unescapeQuoted(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var value strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte("$`\"\\\n", text[i+1]) >= 0 {
			if i++; text[i] == '\n' {
				continue
			}
		}
		value.WriteByte(text[i])
	}
	return value.String()
}

// unescapeDollar reads $'...', if it has only escapes that bash and zsh read alike in every locale.
func unescapeDollar(text string) (string, bool) {
	var value strings.Builder
	for {
		before, after, found := strings.Cut(text, `\`)
		value.WriteString(before)
		if !found {
			return value.String(), true
		}
		if after == "" {
			return "", false
		}
		if i := strings.IndexByte(`abefnrtv\'"`, after[0]); i >= 0 {
			value.WriteByte("\a\b\x1b\f\n\r\t\v\\'\""[i])
			text = after[1:]
			continue
		}
		if len(after) < 3 {
			return "", false
		}
		code, err := strconv.ParseUint(after[:3], 8, 8)
		if after[0] == 'x' {
			code, err = strconv.ParseUint(after[1:3], 16, 8)
		}
		if err != nil || code == 0 {
			return "", false
		}
		value.WriteByte(byte(code))
		text = after[3:]
	}
}
