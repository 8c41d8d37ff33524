package mysql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// writes start the statements that change data or the server, take locks or run stored code.
var writes = wordsOf(`
	alter backup binlog cache call case change check checksum clone create declare delete drop flush for grant
	handler if import insert install load lock loop optimize purge rename repair repeat replace reset resignal
	restart revoke shutdown signal start stop truncate uninstall update while xa`)

var queryStarts = wordsOf("select with table values (")

func (g *grammar) Parse(src *guard.Source) (*guard.Tree, error) {
	r := newReader(g, src)
	if !r.done() {
		r.statement()
	}
	if !r.done() {
		r.unreadable(r.at)
	}
	if r.refusal != nil {
		return nil, r.refusal
	}
	r.noteLimits()
	return r.tree, nil
}

// noteLimits reports what bears on a query's count of rows, beside its LIMIT.
func (r *reader) noteLimits() {
	verdict := &r.tree.Verdict
	verdict.CountsFound = slices.ContainsFunc(r.tokens, func(t token) bool { return t.word == "sql_calc_found_rows" })
	q := r.tree.Query
	if q == nil {
		return
	}
	q.Blocking = q.Blocking || verdict.CountsFound
	if r.tree.Operation == "SELECT" && q.Limit == nil && q.Offset == nil && r.selectLimit != "" {
		q.Limit = &guard.Expr{Kind: guard.ConstantExpr, Value: r.selectLimit}
	}
}

// Used returns the database that a statement names, if it is a USE.
func Used(text string) (string, bool) {
	g, src := &grammar{}, &guard.Source{Text: text}
	if _, err := g.Lex(src); err != nil {
		return "", false
	}
	r := newReader(g, src)
	if !r.accept("use") {
		return "", false
	}
	name := r.name()
	return name, r.done() && r.refusal == nil
}

func (r *reader) statement() {
	first := r.word(r.at)
	r.tree.Operation = strings.ToUpper(first)
	verdict := &r.tree.Verdict
	switch {
	case queryStarts[first]:
		r.tree.Operation = "SELECT"
		r.query()
	case r.accept("show"):
		r.show()
	case r.accept("set statement"):
		r.setStatement()
	case r.accept("set"):
		r.set()
	case r.accept("explain", "describe", "desc"):
		r.explain(false)
	case r.accept("analyze table"):
		r.refuseWrite(r.at-2, "ANALYZE TABLE")
	case r.accept("analyze"):
		r.explain(true)
	case r.accept("do"):
		r.do()
	case r.accept("begin not atomic"):
		r.refuseWrite(0, "a compound statement")
	case r.accept("begin work", "begin"):
		verdict.Kind = guard.Begin
	case r.accept("start transaction"):
		r.startTransaction()
	case r.accept("rollback work to savepoint", "rollback to savepoint", "rollback work to", "rollback to",
		"release savepoint", "savepoint"):
		verdict.Kind = guard.Savepoint
		r.name()
	case r.accept("commit work", "commit", "rollback work", "rollback"):
		r.endTransaction()
	case r.accept("unlock tables", "unlock table"):
		verdict.Kind = guard.Harmless
	case r.accept("use"):
		verdict.Kind, verdict.Name = guard.Use, r.existingDatabase()
	case r.accept("kill hard", "kill soft", "kill"):
		r.kill()
	case r.accept("prepare"):
		r.prepare()
	case r.accept("execute"):
		r.execute()
	case r.accept("deallocate prepare", "drop prepare"):
		verdict.Kind, verdict.Name = guard.Deallocate, r.statementName()
	case writes[first]:
		r.refuseWrite(r.at, r.tree.Operation)
	default:
		r.unreadable(r.at)
	}
}

// explain reads what follows EXPLAIN, DESCRIBE or MariaDB's ANALYZE, which runs its query.
func (r *reader) explain(runs bool) {
	describes := !runs
	for options := true; options; {
		switch {
		case r.accept("analyze"):
			runs = true
		case r.accept("format ="):
			r.nameOrText()
		case r.at+1 < len(r.tokens) && r.accept("extended", "partitions"):
		default:
			options = false
			continue
		}
		describes = false
	}
	switch first := r.word(r.at); {
	case first == "for", first == "into":
		r.refuse(r.at, policy.Denied, "guard.statement",
			"EXPLAIN %s is refused; explain a query of your own", strings.ToUpper(first))
	case runs && !queryStarts[first]:
		r.refuseWrite(r.at, "ANALYZE of anything but a query")
	case queryStarts[first]:
		r.query()
		r.tree.Explains = true
		if !runs {
			r.tree.Verdict.Kind, r.tree.Costed = guard.Explain, nil
		}
	case writes[first] && r.at+1 < len(r.tokens):
		r.refuseWrite(r.at, "EXPLAIN "+strings.ToUpper(first))
	case describes:
		r.describe()
	default:
		r.unreadable(r.at)
	}
}

func (r *reader) do() {
	r.tree.Verdict.Kind = guard.Query
	start := r.at
	for more := true; more; more = r.accept(",") {
		r.expression(r.listItemEnd())
	}
	r.tree.Costed = []guard.Part{{Text: "SELECT "}, {Copy: r.span(start, r.at)}}
}

// listItemEnd returns the place of the next comma or FOR outside parentheses, or the end.
func (r *reader) listItemEnd() int {
	end := r.at
	for end < len(r.tokens) && r.word(end) != "," && r.word(end) != "for" {
		end = r.after(end)
	}
	return end
}

func (r *reader) startTransaction() {
	r.tree.Verdict.Kind = guard.Begin
	for more := !r.done(); more; more = r.accept(",") {
		if !r.accessMode() {
			r.expect("with consistent snapshot")
		}
	}
}

// accessMode reads READ ONLY, or READ WRITE as that.
func (r *reader) accessMode() bool {
	if r.accept("read write") {
		r.replace(r.at-1, r.at, "ONLY")
		return true
	}
	return r.accept("read only")
}

func (r *reader) endTransaction() {
	r.tree.Verdict.Kind = guard.End
	r.tree.Verdict.Chain = !r.accept("and no chain") && r.accept("and chain")
	if !r.accept("no release") && r.accept("release") {
		r.unsupported(r.at-1, "RELEASE", "end the transaction, then close the connection")
	}
}

func (r *reader) kill() {
	verdict := &r.tree.Verdict
	verdict.Kind = guard.Signal
	if verdict.Terminate = !r.accept("query"); verdict.Terminate {
		r.accept("connection")
	}
	if r.token(r.at).Kind != guard.Placeholder {
		target, err := strconv.ParseInt(r.raw(r.at), 10, 64)
		if r.token(r.at).isText() {
			target, err = strconv.ParseInt(r.value(r.at), 10, 64)
		}
		if verdict.Target = target; err != nil || target <= 0 {
			r.unsupported(r.at, "this form of KILL", "give it the number that CONNECTION_ID() returns")
		}
	}
	r.at++
}

func (r *reader) statementName() string {
	name := strings.ToLower(r.name())
	if name == "" {
		r.unreadable(r.at - 1)
	}
	return name
}

func (r *reader) prepare() {
	prepared := &guard.Prepared{}
	r.tree.Verdict = guard.Verdict{Kind: guard.Prepare, Name: r.statementName(), Prepared: prepared}
	r.expect("from")
	switch body := r.token(r.at); {
	case r.at == len(r.tokens)-1 && body.isText():
		prepared.Body = r.value(r.at)
	case r.at == len(r.tokens)-1 && body.isVariable(userVariable):
		prepared.FromVariable = r.userVariable(r.at)
	default:
		r.unsupported(r.at, "PREPARE from an expression", "give it one string or a user variable")
	}
	r.at++
}

func (r *reader) execute() {
	if r.word(r.at) == "immediate" && r.at+1 < len(r.tokens) && r.word(r.at+1) != "using" {
		r.unsupported(r.at, "EXECUTE IMMEDIATE", "send the statement itself, or use PREPARE")
	}
	prepared := &guard.Prepared{}
	r.tree.Verdict = guard.Verdict{Kind: guard.Execute, Name: r.statementName(), Prepared: prepared}
	for more := r.accept("using"); more; more = r.accept(",") {
		sign := ""
		if r.accept("-") {
			sign = "-"
		}
		if t := r.token(r.at); !t.Literal() && !t.isVariable(userVariable) && !wordConstants[t.word] {
			r.unsupported(r.at, "an expression in USING", "give it user variables or constants")
		} else if t.isVariable(userVariable) {
			r.userVariable(r.at)
		}
		prepared.Arguments = append(prepared.Arguments, sign+r.raw(r.at))
		r.at++
	}
}
