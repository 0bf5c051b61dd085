package plan

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Each function here returns its syntax written back, and where the shell may be afterwards.

func (b *builder) statements(list []*syntax.Stmt, s scope) (string, flow) {
	texts, after := make([]string, 0, len(list)), s.stay()
	tested := s.tested
	for i, stmt := range list {
		if b.work < 0 {
			break
		}
		var text string
		s.tested = tested && i == len(list)-1
		text, after = b.statement(stmt, s)
		texts = append(texts, text)
		s = s.from(after.either())
	}
	return strings.Join(texts, "; "), after
}

// nested is statements, one level down.
func (b *builder) nested(list []*syntax.Stmt, s scope) (string, flow) {
	s, ok := b.deeper(s)
	if !ok {
		return "", s.stay()
	}
	return b.statements(list, s)
}

func (b *builder) statement(stmt *syntax.Stmt, s scope) (string, flow) {
	s.tested = s.tested || stmt.Negated
	r := b.redirects(stmt.Redirs, &s)
	text, after := b.compound(stmt.Cmd, s)
	text += r.text
	if r.bodies != "" {
		// The braces end the line, so that the bodies can follow at once.
		text = "{ " + text + "\n" + r.bodies + "}"
	}
	if r.mayFail {
		after.failed = union(after.failed, s.at)
	}
	if stmt.Negated {
		text, after = "! "+text, flow{after.failed, after.succeeded}
	}
	if stmt.Background || stmt.Coprocess || stmt.Disown {
		b.flag(s, s.spanOf(stmt), "& leaves a command running on its own; use the background parameter")
		return "{ " + text + " & }", s.stay()
	}
	return text, after
}

func (b *builder) compound(command syntax.Command, s scope) (string, flow) {
	switch c := command.(type) {
	case nil:
		return ":", s.stay() // for redirects alone, zsh would run cat
	case *syntax.CallExpr:
		return b.call(c, s)
	case *syntax.DeclClause:
		return b.declaration(c, s), s.stay()
	case *syntax.BinaryCmd:
		if isPipe(c.Op) {
			return b.pipeline(c, s), s.stay()
		}
		return b.andOr(c, s)
	case *syntax.Block:
		text, after := b.nested(c.Stmts, s)
		return "{ " + text + "; }", after
	case *syntax.Subshell:
		text, _ := b.nested(c.Stmts, s)
		return "( " + text + " )", s.stay()
	case *syntax.IfClause:
		return b.conditional(c, s)
	case *syntax.TimeClause:
		if c.Stmt != nil && !c.PosixFormat && s.src.dialect != posix {
			text, after := b.nested([]*syntax.Stmt{c.Stmt}, s)
			return "{ time " + text + "; }", s.from(union(s.at, after.either())).stay()
		}
	case *syntax.ForClause:
		b.loopVariable(c, s)
	}
	b.miss(s, s.spanOf(command), describe(command)+" is not understood")
	return "", s.from(b.search(command, s)).stay()
}

func describe(command syntax.Command) string {
	switch command.(type) {
	case *syntax.FuncDecl:
		return "a function"
	case *syntax.ForClause, *syntax.WhileClause:
		return "a loop"
	case *syntax.CaseClause:
		return "case"
	case *syntax.TestClause:
		return "[[ ]]"
	case *syntax.ArithmCmd, *syntax.LetClause:
		return "arithmetic"
	}
	return "this syntax"
}

// search plans the commands inside syntax that is not understood, and returns where they may lead.
func (b *builder) search(root syntax.Node, s scope) []place {
	b.walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			_, after := b.nested([]*syntax.Stmt{node}, s)
			s = s.from(union(s.at, after.either()))
			return false
		case *syntax.ExtGlob:
			b.extendedGlob(node, s)
		}
		return true
	})
	return s.at
}

func isPipe(op syntax.BinCmdOperator) bool { return op == syntax.Pipe || op == syntax.PipeAll }

// link is a command of a chain, with the operator that follows it.
type link struct {
	stmt *syntax.Stmt
	op   syntax.BinCmdOperator
}

// chain flattens the parser's tree, which is as deep as the chain is long.
func chain(c *syntax.BinaryCmd) []link {
	links := []link{{stmt: c.Y}}
	for {
		left, ok := c.X.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(left.Op) != isPipe(c.Op) || c.X.Negated || c.X.Background || len(c.X.Redirs) > 0 {
			links = append(links, link{c.X, c.Op})
			slices.Reverse(links)
			return links
		}
		links, c = append(links, link{left.Y, c.Op}), left
	}
}

func (b *builder) andOr(c *syntax.BinaryCmd, s scope) (string, flow) {
	links := chain(c)
	lastOr := -1
	for i, l := range links {
		if l.op == syntax.OrStmt {
			lastOr = i
		}
	}
	var text strings.Builder
	var skipping flow // where the shell may be if it passes over the next command
	tested := s.tested
	for i, l := range links {
		s.tested = tested || i <= lastOr
		written, after := b.statement(l.stmt, s)
		after = flow{union(after.succeeded, skipping.succeeded), union(after.failed, skipping.failed)}
		text.WriteString(written)
		switch {
		case i == len(links)-1 || b.work < 0:
			return text.String(), after
		case l.op == syntax.AndStmt:
			text.WriteString(" && ")
			s, skipping = s.from(after.succeeded), flow{failed: after.failed}
		default:
			text.WriteString(" || ")
			s, skipping = s.from(after.failed), flow{succeeded: after.succeeded}
		}
	}
	return "", s.stay()
}

func (b *builder) pipeline(c *syntax.BinaryCmd, s scope) string {
	var texts []string
	b.plan.pipes = true
	for _, l := range chain(c) {
		if b.work < 0 {
			break
		}
		text, after := b.statement(l.stmt, s)
		if !slices.Equal(after.either(), s.at) {
			text = "( " + text + " )" // zsh would run the last command in the shell itself
		}
		if l.op == syntax.PipeAll {
			text = "{ " + text + "; } 2>&1"
		}
		texts = append(texts, text)
		s.fed, s.given, s.input = true, false, b.printed(l.stmt, s)
	}
	return strings.Join(texts, " | ")
}

func (b *builder) conditional(c *syntax.IfClause, s scope) (string, flow) {
	var text strings.Builder
	var ends []place
	keyword := "if "
	for ; c != nil && len(c.Cond) > 0; c = c.Else {
		test := s
		test.tested = true
		condition, tested := b.nested(c.Cond, test)
		body, after := b.nested(c.Then, s.from(tested.succeeded))
		text.WriteString(keyword + condition + "; then " + body + "; ")
		keyword, ends, s = "elif ", union(ends, after.either()), s.from(tested.failed)
	}
	if c != nil {
		body, after := b.nested(c.Then, s)
		text.WriteString("else " + body + "; ")
		s.at = after.either()
	}
	ends = union(ends, s.at)
	return text.String() + "fi", flow{ends, ends}
}
