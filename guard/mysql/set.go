package mysql

import (
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

const attributePrefix = "sluice."

// target is the left side of an assignment.
type target struct {
	// scope is empty where none is given.
	scope, name string
	// marked is set for the @@ form.
	marked bool
	place  int
}

func (r *reader) set() {
	r.tree.Verdict.Kind = guard.Set
	switch {
	case r.accept("password"):
		r.refuseWrite(r.at-1, "SET PASSWORD")
	case r.accept("session transaction", "local transaction"):
		r.setTransaction(guard.Setting{Name: r.isolationVariable()})
	case r.accept("transaction"):
		r.setTransaction(guard.Setting{Name: NextTransaction, Local: true})
	default:
		for more := true; more; more = r.accept(",") {
			r.assignment()
		}
	}
	attributes := 0
	for _, assignment := range r.tree.Assignments {
		if strings.HasPrefix(assignment.Name, attributePrefix) {
			attributes++
		}
	}
	if attributes > 0 && (attributes < len(r.tree.Assignments) || r.tree.Edits != nil) {
		r.unsupported(0, "setting an attribute together with a variable", "give it a SET of its own")
	}
	if r.subqueries {
		r.tree.Verdict.Kind = guard.Query
	} else {
		r.tree.Costed = nil
	}
}

// changes notes settings whose values the guard need not judge.
func (r *reader) changes(names ...string) {
	for _, name := range names {
		r.tree.Assignments = append(r.tree.Assignments, guard.Assignment{Setting: guard.Setting{Name: name}})
	}
}

func (r *reader) setTransaction(changed guard.Setting) {
	for more := true; more; more = r.accept(",") {
		if r.accessMode() {
			continue
		}
		r.expect("isolation level")
		if r.accept("serializable") {
			r.replace(r.at-1, r.at, "REPEATABLE READ")
		} else {
			r.expect("read uncommitted", "read committed", "repeatable read")
		}
	}
	// The level is safe by now, and the guard has no value to replace.
	r.tree.Assignments = []guard.Assignment{{Setting: changed, Constant: true}}
	r.tree.Assignments[0].Value = "REPEATABLE-READ"
}

func (r *reader) assignment() {
	if names := r.word(r.at) == "names"; r.accept("names", "character set", "char set", "charset") {
		if charset := r.nameOrText(); !strings.EqualFold(charset, "default") {
			r.fail(checkCharset(charset))
		}
		if names && r.accept("collate") {
			r.nameOrText()
		}
		r.changes("character_set_client", "character_set_results", "character_set_connection", "collation_connection")
		return
	}
	t := r.target()
	r.expect("=", ":=")
	if r.refusal != nil {
		return
	}
	assignment := r.assigned(t)
	switch {
	case ignoredSettings[t.name]:
		r.ignore(t.name, assignment)
	case isIsolation(t.name) && t.marked && t.scope == "":
		// This form lasts for one transaction, which might be another client's.
		r.replace(t.place, t.place+1, "@@session."+t.name)
		fallthrough
	default:
		r.tree.Assignments = append(r.tree.Assignments, assignment)
	}
	if linked := linkedSettings[t.name]; linked != "" {
		r.changes(linked)
	}
}

// ignore assigns a setting its present value.
func (r *reader) ignore(name string, assignment guard.Assignment) {
	for _, t := range r.src.Tokens[assignment.Span.From:assignment.Span.To] {
		if t.Kind == guard.Placeholder {
			r.unsupported(r.at-1, "a placeholder for "+name, "give it a constant")
		}
	}
	r.tree.Edits = append(r.tree.Edits, guard.Replace(assignment.Span, "@@session."+name))
}

var scopes = wordsOf("session local global persist persist_only")

func (r *reader) target() target {
	t := target{place: r.at}
	switch token := r.token(r.at); {
	case token.isVariable(userVariable):
		t.name = r.userVariable(r.at)
		if strings.HasPrefix(t.name, "@"+attributePrefix) {
			t.scope, t.name = "local", t.name[1:]
		}
		r.at++
	case token.isVariable(systemVariable):
		t.scope, t.name = r.systemVariable(r.at)
		t.marked = true
		r.at++
	default:
		if scopes[token.word] {
			t.scope = token.word
			r.at++
		}
		t.name = r.name()
		if r.accept(".") {
			t.name += "." + r.name()
		}
		t.name = strings.ToLower(t.name)
	}
	switch {
	case t.scope != "" && t.scope != "session" && t.scope != "local":
		r.refuse(t.place, policy.Denied, "guard.setting",
			"server-wide settings cannot be changed; use SET SESSION")
	case !r.token(t.place).isVariable(userVariable) && strings.HasPrefix(t.name, "@"), t.name == NextTransaction,
		t.name == "role", t.name == "default", t.name == "resource":
		r.refuseSetting(t.place, t.name)
	}
	return t
}

func (r *reader) refuseSetting(i int, name string) {
	r.refuse(i, policy.Denied, "guard.setting", "the setting %s is not open to this role", name)
}

// assigned reads an assignment's value.
func (r *reader) assigned(t target) guard.Assignment {
	from, to := r.at, r.listItemEnd()
	attribute := strings.HasPrefix(t.name, attributePrefix)
	assignment := guard.Assignment{
		Setting: guard.Setting{Name: t.name, Local: attribute && t.scope == "local"}, Span: r.span(from, to),
	}
	switch value := r.token(from); {
	case to == from+1 && value.isName() && !strings.HasPrefix(t.name, "@"):
		// A system variable takes a bare name as a string.
		unset := value.word == "default" || value.word == "null"
		if assignment.Reset = attribute && unset; !unset || isIsolation(t.name) {
			assignment.Value, assignment.Constant = r.nameAt(from), true
		}
	case to == from+1 && value.Literal() && value.Class != bits:
		assignment.Value, assignment.Constant = r.value(from), true
	case to == from+2 && value.word == "-" && r.tokens[from+1].Kind == guard.Number:
		assignment.Value, assignment.Constant = "-"+r.value(from+1), true
	case attribute:
		r.unsupported(from, "an expression for an attribute", "give it a string or a number")
	default:
		r.expression(to)
		separator := ", "
		if r.tree.Costed == nil {
			separator = "SELECT "
		}
		r.tree.Costed = append(r.tree.Costed, guard.Part{Text: separator}, guard.Part{Copy: assignment.Span})
	}
	r.at = to
	return assignment
}

// setStatement reads MariaDB's SET STATEMENT … FOR.
func (r *reader) setStatement() {
	var limit *guard.Expr
	for more := true; more; more = r.accept(",") {
		t := r.target()
		r.expect("=", ":=")
		if r.refusal != nil {
			return
		}
		assignment := r.assigned(t)
		assignment.Transient = true
		switch {
		case !assignment.Constant:
			r.unsupported(t.place, "an expression in SET STATEMENT", "give it a constant")
		case ignoredSettings[t.name]:
			r.ignore(t.name, assignment)
			continue
		case t.name == "sql_select_limit":
			limit = &guard.Expr{Kind: guard.ConstantExpr, Value: assignment.Value}
		case !valueSettings[t.name] && t.name != "max_statement_time":
			r.refuseSetting(t.place, t.name)
		}
		r.tree.Assignments = append(r.tree.Assignments, assignment)
	}
	r.expect("for")
	if first := r.word(r.at); first == "set" || first == "prepare" || first == "execute" {
		r.unsupported(r.at, "SET STATEMENT for "+strings.ToUpper(first), "use SET SESSION")
	}
	if r.refusal == nil {
		r.statement()
	}
	if query := r.tree.Query; query != nil && query.Limit == nil {
		query.Limit = limit
	}
}

// systemVariable returns the parts of @@[scope.]name, in lower case.
func (r *reader) systemVariable(i int) (scope, name string) {
	name = strings.ToLower(r.raw(i)[len("@@"):])
	if before, after, ok := strings.Cut(name, "."); ok && scopes[before] {
		scope, name = before, after
	}
	if strings.HasPrefix(name, "`") {
		name = unquote(name, false)
	}
	return scope, name
}

// userVariable returns a variable's name with its @, in lower case. The name
// needs no quotes, so that a session can read it back and set it as it is.
func (r *reader) userVariable(i int) string {
	name := r.raw(i)[1:]
	if !isWordByte(name[0]) && name[0] != '.' {
		name = name[1 : len(name)-1]
	}
	plain := func(c rune) bool { return c < 0x80 && isWordByte(byte(c)) || c == '.' }
	if name == "" || strings.TrimFunc(name, plain) != "" {
		r.unsupported(i, "this name of a variable", "use ASCII letters, digits, _, $ and dots")
	}
	return "@" + strings.ToLower(name)
}

func (r *reader) assignVariable(i int) { r.changes(r.userVariable(i)) }
