package snapshot

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/reins/reins/services/environ"
)

// A variable is one that the start-up files set. Without it, a definition that
// says rm -rf "$WORK"/* would mean something else.
type variable struct {
	secret   bool
	load     string // empty for a secret
	mentions []mention
}

// ownVariables leaves out what the login shell was given, and what is the shell's own.
func ownVariables(st *state, secrets *secrets, given []string) map[string]variable {
	variables := map[string]variable{}
	for name, declaration := range st.declarations {
		flags, value, ok := strings.Cut(strings.TrimPrefix(declaration, "declare -"), " "+name+"=")
		plain, scalar := st.exports[name]
		if !scalar {
			plain, scalar = st.variables[name]
		}
		if !ok || identifier.FindString(name) != name || isShells(name) || slices.Contains(given, name+"="+plain) {
			continue
		}
		if !scalar || strings.ContainsAny(flags, "aA") {
			// So that the elements read as a command line, and a key as a name.
			plain = strings.ReplaceAll(arraySyntax.ReplaceAllString(value, ""), "]=", "=")
		}
		if environ.IsSecret(name, plain) || secrets.in(plain) {
			variables[name] = variable{secret: true}
			continue
		}
		// Not read-only, as the command may use the name for something else.
		load := loadCode("declare -" + strings.ReplaceAll(flags, "r", "") + " " + name + "=" + value)
		if flags == "r" {
			load = loadCode(name + "=" + value)
		}
		if strings.Contains(flags, "n") {
			plain = value // the variable that it refers to
		}
		variables[name] = variable{load: isSet(name) + " || " + load, mentions: mentions(plain, nil)}
	}
	return variables
}

// isShells finds the variables that describe a shell or change how it reads commands.
func isShells(name string) bool {
	switch name {
	case "_", "PATH", "PWD", "OLDPWD", "IFS", "ENV", "CDPATH", "GLOBIGNORE", "POSIXLY_CORRECT", "SHELLOPTS", "BASHOPTS", "TMOUT",
		"PS0", "PS1", "PS2", "PS4", "PROMPT_COMMAND", "COLUMNS", "LINES", "FUNCNAME", "PIPESTATUS", "OPTARG", "OPTIND",
		"BASH_ENV", "BASH_XTRACEFD", "BASH_ALIASES", "BASH_CMDS", "BASH_ARGC", "BASH_ARGV", "BASH_SOURCE", "BASH_LINENO",
		"BASH_REMATCH", "BASH_COMMAND", "BASH_EXECUTION_STRING", "ZSH_EXECUTION_STRING":
		return true
	}
	return strings.HasPrefix(name, "__reins_")
}

func isSet(name string) string { return "[[ -n ${" + name + "+set} ]]" }

// A mention is a word that may name a variable.
type mention struct {
	name     string
	expanded bool // as in $name, rather than in $((name)) or "printenv name"
}

var (
	arraySyntax = regexp.MustCompile(`^\(|\)$|\[\d+\]=|["']`)
	identifier  = regexp.MustCompile(`[A-Za-z_]\w*`)
	// mentioned matches the start of an expansion, a name, and equals signs.
	mentioned = regexp.MustCompile(`(\$\{?(?:\([^()]*\))?[#!+^=~]*)?([A-Za-z_]\w*)(=*)`)
)

// mentions reads code as text, so that it also sees into quotes and eval. It
// skips what is only assigned, and what file shows to have a value of the code's own.
func mentions(code string, file *syntax.File) []mention {
	own := ownValues(file)
	var found []mention
	for _, at := range mentioned.FindAllStringSubmatchIndex(code, -1) {
		m, start := mention{code[at[4]:at[5]], at[2] >= 0}, uint(at[4])
		if node := own[m.name]; node != nil && (start == node.Pos().Offset() || start >= node.End().Offset()) {
			continue
		}
		if assigned := at[7]-at[6] == 1; m.expanded || !assigned {
			found = append(found, m)
		}
	}
	return found
}

// ownValues returns where a function first gives each variable a value of its
// own. Only statements that always run count.
func ownValues(file *syntax.File) map[string]syntax.Node {
	if file == nil || len(file.Stmts) != 1 {
		return nil
	}
	function, ok := file.Stmts[0].Cmd.(*syntax.FuncDecl)
	if !ok {
		return nil
	}
	body, ok := function.Body.Cmd.(*syntax.Block)
	if !ok {
		return nil
	}
	own := map[string]syntax.Node{}
	note := func(assigns []*syntax.Assign, local bool) {
		for _, a := range assigns {
			if a.Name != nil && own[a.Name.Value] == nil && !a.Append && a.Index == nil && (local || !a.Naked) {
				own[a.Name.Value] = a
			}
		}
	}
	for _, stmt := range body.Stmts {
		switch cmd := stmt.Cmd.(type) {
		case *syntax.DeclClause:
			note(cmd.Args, cmd.Variant.Value == "local")
		case *syntax.CallExpr:
			if len(cmd.Args) == 0 {
				note(cmd.Assigns, false)
			}
		case *syntax.ForClause:
			if loop, ok := cmd.Loop.(*syntax.WordIter); ok && loop.Name != nil && own[loop.Name.Value] == nil {
				own[loop.Name.Value] = loop
			}
		}
	}
	return own
}

// A draft is a definition before it is tied to the others.
type draft struct {
	name, load string
	// standIn loads a command under the definition's name. Variables have none.
	standIn  func(command string) string
	reach    reach
	mentions []mention
}

// link makes the definitions of drafts and of the variables that they name.
func (s *Snapshot) link(drafts []draft, variables map[string]variable) {
	placed := map[string]int{}
	dependents := map[int][]int{}
	needers := map[string][]int{} // by secret
	for i := 0; i < len(drafts); i++ {
		d := drafts[i]
		uses := s.lookup(d.reach.names)
		for _, callee := range s.lookup(d.reach.calls) {
			dependents[callee] = append(dependents[callee], i)
		}
		for _, m := range d.mentions {
			switch v, ok := variables[m.name]; {
			case !ok:
			case !v.secret:
				if _, ok := placed[m.name]; !ok {
					placed[m.name] = len(drafts)
					drafts = append(drafts, draft{load: v.load, mentions: v.mentions})
				}
				uses = append(uses, placed[m.name])
				dependents[placed[m.name]] = append(dependents[placed[m.name]], i)
			case m.expanded || m.name == strings.ToUpper(m.name): // a bare "key" is just a word
				needers[m.name] = append(needers[m.name], i)
			}
		}
		slices.Sort(uses)
		s.definitions = append(s.definitions, definition{load: d.load, uses: slices.Compact(uses), everything: d.reach.everything})
	}
	// Callers fail too, or rm -rf "$(folder)"/* would go on after folder had failed.
	for _, secret := range slices.Sorted(maps.Keys(needers)) {
		guarded := map[int]bool{}
		for queue := needers[secret]; len(queue) > 0; queue = queue[1:] {
			if i := queue[0]; !guarded[i] {
				guarded[i], queue = true, append(queue, dependents[i]...)
				if drafts[i].standIn != nil {
					s.definitions[i].load = drafts[i].guard(secret, s.definitions[i].load)
				}
			}
		}
	}
}

// guard runs load if the command has the secret, and otherwise loads a refusal.
func (d draft) guard(secret, load string) string {
	const refuse = `__reins_refuse() { builtin printf '%s\n' "$1" >&2; builtin return 1; };`
	why := fmt.Sprintf("%s was not run: it needs $%s from the start-up files, which looks secret and is withheld. "+
		"Pass it in env, or put it in the host's environment and name it in tools.exec.passEnv.", d.name, secret)
	return "if " + isSet(secret) + "; then " + load + " else " + refuse + d.standIn("__reins_refuse "+quote(why)) + " fi;"
}
