package plan

import (
	"reflect"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// A field that a new parser adds to one of these nodes could hold a command that no plan shows.
func TestEachFieldOfTheUnderstoodSyntaxIsKnown(t *testing.T) {
	for node, known := range map[syntax.Node]string{
		&syntax.Stmt{}:       "Comments Cmd Negated Background Coprocess Disown Redirs",
		&syntax.Redirect{}:   "Op N Word Hdoc",
		&syntax.CallExpr{}:   "Assigns Args",
		&syntax.Assign{}:     "Append Naked Name Index Value Array",
		&syntax.DeclClause{}: "Variant Args Assigns",
		&syntax.BinaryCmd{}:  "Op X Y",
		&syntax.Block{}:      "Stmts Last",
		&syntax.Subshell{}:   "Stmts Last",
		&syntax.IfClause{}:   "Cond CondLast Then ThenLast Else Last",
		&syntax.TimeClause{}: "PosixFormat Stmt",
		&syntax.Word{}:       "Parts",
		&syntax.Lit{}:        "Value",
		&syntax.SglQuoted{}:  "Dollar Value",
		&syntax.DblQuoted{}:  "Dollar Parts",
		&syntax.ParamExp{}:   "Short Flags Excl Length Width IsSet Split GlobSubst RcExpand Param NestedParam Index Subscripts Modifiers Slice Repl Names Exp",
		&syntax.CmdSubst{}:   "Stmts Last Backquotes TempFile ReplyVar",
	} {
		var names []string
		for field := range reflect.TypeOf(node).Elem().Fields() {
			if field.Type != reflect.TypeFor[syntax.Pos]() {
				names = append(names, field.Name)
			}
		}
		if got := strings.Join(names, " "); got != known {
			t.Errorf("%T has the fields %q: plan or refuse the new ones, and then list them", node, got)
		}
	}
}
