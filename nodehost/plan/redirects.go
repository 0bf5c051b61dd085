package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/reins/reins/services/policy"
)

// redirection is the redirects of a statement, written back.
type redirection struct {
	text    string
	bodies  string // of the heredocs
	mayFail bool   // so that the command is skipped
}

// redirects also tells the scope what stdin now carries.
func (b *builder) redirects(list []*syntax.Redirect, s *scope) redirection {
	var text, bodies strings.Builder
	mayFail := false
	for _, r := range list {
		if !b.spend(wordCost) {
			break
		}
		at, fd := s.spanOf(r), ""
		if r.N != nil {
			if fd = r.N.Value; !isStandard(fd) {
				b.miss(*s, at, "only stdin, stdout and stderr may be redirected")
			}
		}
		if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.WordHdoc {
			body := b.hereText(r, *s)
			content, known := body.literal()
			if fd == "" || fd == "0" {
				s.given = known
			}
			// No text can hold its own hash, so no line of it can end the heredoc.
			end := fmt.Sprintf("EOF_%.12X", sha256.Sum256([]byte(content)))
			fmt.Fprintf(&text, " %s<<'%s'", fd, end)
			bodies.WriteString(content + end + "\n")
			s.fed, s.input = true, []word{body}
			continue
		}
		target := b.oneWord(r.Word, *s)
		name, _ := target.literal()
		op := r.Op.String()
		switch r.Op {
		case syntax.DplOut, syntax.DplIn:
			if isStandard(name) {
				text.WriteString(" " + fd + op + name)
				s.fed = s.fed || r.Op == syntax.DplIn || fd == "0"
				continue
			}
			if r.Op == syntax.DplOut && fd == "2" && name == "-" {
				// With stderr really closed, errors would land in the next file that is opened.
				text.WriteString(" 2>" + devNull)
				continue
			}
			if r.Op == syntax.DplIn || fd != "" || name != devNull {
				b.miss(*s, at, "only stdin, stdout and stderr may be duplicated")
			}
			fmt.Fprintf(&text, " >%s 2>&1", target.write())
		case syntax.RdrAll, syntax.AppAll:
			fmt.Fprintf(&text, " %s%s 2>&1", op[1:], target.write())
		default:
			text.WriteString(" " + fd + op + target.write())
		}
		reads := r.Op == syntax.RdrIn || r.Op == syntax.RdrInOut
		if reads && (fd == "" || fd == "0") {
			s.fed, s.given, s.input = name != devNull, name != "" && !strings.HasPrefix(name, "/dev/"), nil
		}
		if name == devNull {
			continue
		}
		mayFail = true
		if reads {
			b.bindWord(Input, target, *s)
		}
		if reads || fd == "0" || !slices.Contains([]string{"/dev/stdout", "/dev/stderr"}, name) {
			b.flag(*s, at, "it redirects to or from a file")
		}
	}
	return redirection{text.String(), bodies.String(), mayFail}
}

const devNull = "/dev/null"

func isStandard(fd string) bool { return fd == "0" || fd == "1" || fd == "2" }

// hereText returns what a heredoc or here-string feeds.
func (b *builder) hereText(r *syntax.Redirect, s scope) word {
	if r.Op == syntax.WordHdoc {
		w := b.oneWord(r.Word, s)
		if _, known := w.literal(); !known {
			b.miss(s, s.spanOf(r), "a here-string must be literal")
		}
		w.atoms = append(w.atoms, atom{kind: quoted, text: "\n"})
		return w
	}
	if text, ok := heredoc(r, s.src); ok {
		return literalWord(text)
	}
	if endsAlike(r, s.src) {
		b.miss(s, s.spanOf(r), "the shell expands this heredoc; quote its delimiter, as in <<'EOF'")
	} else {
		b.blind(s, s.spanOf(r), policy.Unparsed, "it is not clear where this heredoc ends; use a plain delimiter, alone on its line")
	}
	if r.Hdoc == nil {
		return word{}
	}
	return word{atoms: b.atoms(r.Hdoc.Parts, true, s)}
}

// quoting in its delimiter makes a heredoc literal.
const quoting = `'"\`

func delimiterOf(r *syntax.Redirect, src *source) string {
	return src.text[r.Word.Pos().Offset():r.Word.End().Offset()]
}

// endsAlike reports whether a shell ends a heredoc where the parser did. If not, what one takes for text the other runs.
func endsAlike(r *syntax.Redirect, src *source) bool {
	delimiter := delimiterOf(r, src)
	if !r.ClosePos.IsValid() || strings.ContainsAny(delimiter, "$`\n") {
		return false
	} else if r.Hdoc == nil || strings.ContainsAny(delimiter, quoting) {
		return true
	}
	// A shell reads whole lines, joins the continued ones, and only then looks at expansions.
	end := min(int(r.ClosePos.Offset()), len(src.text))
	for line := range strings.Lines(strings.ReplaceAll(src.text[min(int(r.Hdoc.Pos().Offset()), end):end], "\\\n", "")) {
		if r.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		if text, whole := strings.CutSuffix(line, "\n"); text == delimiter || !whole && text != "" {
			return false
		}
	}
	return true
}

// heredoc returns the body of a heredoc in which nothing is expanded.
func heredoc(r *syntax.Redirect, src *source) (string, bool) {
	if !endsAlike(r, src) {
		return "", false
	}
	if r.Hdoc == nil {
		return "", true
	}
	var body strings.Builder
	for _, part := range r.Hdoc.Parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			return "", false
		}
		body.WriteString(src.restore(lit.Value))
	}
	if !strings.ContainsAny(delimiterOf(r, src), quoting) {
		from, to := int(r.Hdoc.Pos().Offset()), min(int(r.Hdoc.End().Offset()), len(src.text))
		if strings.ContainsAny(body.String()+src.text[min(from, to):to], "$`\\") {
			return "", false
		}
	}
	text := body.String()
	if r.Op == syntax.DashHdoc {
		body.Reset()
		for line := range strings.Lines(text) {
			body.WriteString(strings.TrimLeft(line, "\t"))
		}
		text = body.String()
	}
	return text, text == "" || strings.HasSuffix(text, "\n")
}

// quotedHeredoc returns the value of $(cat <<'EOF' ...), for which nothing needs to run.
func quotedHeredoc(c *syntax.CmdSubst, src *source) (string, bool) {
	if c.Backquotes || c.TempFile || c.ReplyVar || len(c.Stmts) != 1 {
		return "", false
	}
	stmt := c.Stmts[0]
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || stmt.Negated || stmt.Background || len(stmt.Redirs) != 1 ||
		len(call.Assigns) > 0 || len(call.Args) != 1 || call.Args[0].Lit() != "cat" {
		return "", false
	}
	r := stmt.Redirs[0]
	if r.N != nil || r.Op != syntax.Hdoc && r.Op != syntax.DashHdoc {
		return "", false
	}
	text, ok := heredoc(r, src)
	return strings.TrimRight(text, "\n"), ok
}
