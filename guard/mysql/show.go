package mysql

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// publicStatus are the status variables that count nobody's rows.
const publicStatus = `Variable_name REGEXP '^(Ssl_|Uptime|Threads_|Compression|wsrep_(ready|local_state))'`

var publicVariable = "Variable_name NOT IN ('" + strings.Join(slices.Sorted(maps.Keys(secretVariables)), "', '") + "')"

// show reads what follows SHOW.
func (r *reader) show() {
	r.tree.Verdict.Kind = guard.Show
	full := r.accept("full")
	switch {
	case r.accept("tables"):
		r.showTables(full)
	case r.accept("columns", "fields"):
		r.expect("from", "in")
		r.filter("Field", r.visibleFields(r.namedTable(true)))
	case r.accept("index", "indexes", "keys"):
		r.showIndex()
	case r.accept("table status"):
		r.showTableStatus()
	case r.accept("databases", "schemas"):
		r.showDatabases()
	case r.accept("create table", "create view", "create sequence"):
		r.showCreate(r.namedTable(false))
	case r.accept("create database", "create schema"):
		r.accept("if not exists")
		r.existingDatabase()
	case r.accept("global variables", "session variables", "local variables", "variables"):
		r.filter("Variable_name", publicVariable)
	case r.accept("global status", "session status", "local status", "status"):
		r.filter("Variable_name", publicStatus)
	case r.accept("character set", "char set", "charset", "collation"):
		r.filter("", "")
	case r.accept("storage engines", "engines", "plugins", "privileges"):
	case r.accept("triggers", "events"):
		r.fromDatabase()
		r.filter("NULL", "FALSE")
	case r.accept("function status", "procedure status"):
		r.filter("Name", r.allowedRoutine("Db", "Name"))
	case r.accept("grants"):
		r.showGrants()
	case r.accept("count ( * ) warnings", "count ( * ) errors"):
		r.tree.Verdict.Kind, r.tree.Verdict.Count = guard.Diagnostics, -1
		r.tree.Verdict.Name = strings.TrimSuffix(r.word(r.at-1), "s") + "_count"
	case r.accept("warnings", "errors"):
		r.showDiagnostics()
	case r.done():
		r.unreadable(r.at)
	default:
		r.refuse(r.at, policy.Denied, "guard.statement", "this form of SHOW is not open to this role; "+
			"it may show tables, columns, indexes, definitions, databases, variables and warnings")
	}
}

func (r *reader) showDiagnostics() {
	verdict := &r.tree.Verdict
	verdict.Kind, verdict.Name, verdict.Count = guard.Diagnostics, r.word(r.at-1), -1
	if !r.accept("limit") {
		return
	}
	count := func() int64 {
		number, err := strconv.ParseUint(r.raw(r.at), 10, 63)
		if err != nil {
			r.unreadable(r.at)
		}
		r.at++
		return int64(number)
	}
	var offset int64
	if verdict.Count = count(); r.accept(",") {
		offset, verdict.Count = verdict.Count, count()
	} else if r.accept("offset") {
		offset = count()
	}
	if offset > 0 {
		r.unsupported(r.at-1, "an offset in SHOW WARNINGS", "give only a count")
	}
}

// showGrants answers from the policy: the server's answer is about the upstream
// login, and on MariaDB holds its password's hash.
func (r *reader) showGrants() {
	if r.accept("for") && !r.accept("current_user ( )", "current_user") {
		r.refuse(r.at, policy.Denied, "guard.statement", "others' grants are not open to this role; use SHOW GRANTS")
	}
	login := r.env.Catalog.Login
	grant := func(what string) string {
		return "SELECT " + r.Quote("GRANT "+what+" TO "+quoteName(login)+"@`%`")
	}
	rows := []string{grant("USAGE ON *.*") + " AS " + quoteName("Grants for "+login+"@%")}
	for _, database := range r.databases() {
		if !isInformationSchema(database) {
			rows = append(rows, grant("SELECT, SHOW VIEW ON "+quoteName(database)+".*"))
		}
	}
	r.replace(r.showPlace(), len(r.tokens), strings.Join(rows, " UNION ALL "))
}

// showPlace is where the statement starts, after any SET STATEMENT.
func (r *reader) showPlace() int {
	return slices.IndexFunc(r.tokens, func(t token) bool { return t.word == "show" })
}

// existingDatabase reads the name of a database that the role may see.
func (r *reader) existingDatabase() string { return r.checkDatabase(r.at, r.name()) }

func (r *reader) checkDatabase(place int, name string) string {
	for _, database := range r.databases() {
		if r.Fold(guard.TableName, database) == r.Fold(guard.TableName, name) {
			return database
		}
	}
	r.refuse(place, policy.NoDatabase, "guard.table",
		"the database %s does not exist, or is not open to this role; SHOW DATABASES lists those that are", name)
	return name
}

func (r *reader) fromDatabase() string {
	if r.accept("from", "in") {
		return r.existingDatabase()
	}
	return r.checkDatabase(r.at, r.database)
}

// namedTable reads a table's name. The result is nil if the guard will refuse it.
func (r *reader) namedTable(withDatabase bool) *schema.Table {
	from := r.at
	name := []string{r.name()}
	if r.accept(".") {
		name = append(name, r.name())
	}
	if r.refusal != nil {
		return nil
	}
	span := r.span(from, r.at)
	if withDatabase && r.accept("from", "in") {
		name = []string{r.name(), name[len(name)-1]}
	}
	r.tree.Named = append(r.tree.Named, &guard.From{Name: name, NameSpan: span, Span: span})
	table := r.catalogTable(name)
	if table != nil && table.System {
		_, err := r.System(table)
		r.fail(err)
	}
	return table
}

func (r *reader) visibleFields(table *schema.Table) string {
	if table == nil || len(r.withheld(table).Hidden) == 0 {
		return ""
	}
	var visible [][]string
	for _, column := range table.Columns {
		if !r.withheld(table).Hidden[column.Name] {
			visible = append(visible, []string{column.Name})
		}
	}
	return among(visible, "Field")
}

// describe reads DESCRIBE table [column], and writes it as SHOW COLUMNS if some are hidden.
func (r *reader) describe() {
	r.tree.Verdict.Kind = guard.Show
	keyword := r.at - 1
	visible := r.visibleFields(r.namedTable(false))
	end := r.at
	pattern := "%"
	if !r.done() {
		pattern = r.nameOrText()
	}
	if visible == "" || r.refusal != nil {
		return
	}
	r.replace(keyword, keyword+1, "SHOW COLUMNS FROM")
	r.insert(end, "WHERE "+visible+" AND Field LIKE "+r.Quote(pattern))
	if end < r.at {
		r.replace(end, r.at, " ")
	}
}

// pattern reads LIKE and its pattern, if they come next.
func (r *reader) pattern() (pattern string, ok bool) {
	if !r.accept("like") {
		return "", false
	}
	if !r.token(r.at).isText() {
		r.unreadable(r.at)
	}
	return r.nameOrText(), true
}

// filter reads a SHOW's LIKE or WHERE, and adds the condition visible, if there
// is one. The column is the one that LIKE tests.
func (r *reader) filter(column, visible string) {
	from := r.at
	pattern, like := r.pattern()
	where := !like && r.where()
	switch {
	case visible == "" || r.refusal != nil:
	case like:
		r.replace(from, r.at, "WHERE "+visible+" AND "+column+" LIKE "+r.Quote(pattern))
	case where:
		// Unlike AND, IF never tries the client's condition on another row.
		r.insert(from+1, "IF("+visible+", (")
		r.insert(r.at, "), FALSE)")
	default:
		r.insert(r.at, "WHERE "+visible)
	}
}

// where reads a SHOW's WHERE, if it comes next.
func (r *reader) where() bool {
	if !r.accept("where") {
		return false
	}
	from := r.at
	condition := r.expression(len(r.tokens))
	if r.subqueries {
		// The cost gate gets one row with the columns that the condition names.
		columns := words{}
		shownColumns(condition, columns)
		row := "SELECT 1"
		for _, column := range slices.Sorted(maps.Keys(columns)) {
			row += ", UUID() AS " + quoteName(column)
		}
		r.tree.Verdict.Kind = guard.Query
		r.tree.Costed = []guard.Part{
			{Text: "SELECT ("}, {Copy: r.span(from, r.at)}, {Text: ") FROM (" + row + ") AS shown"},
		}
	}
	return true
}

func shownColumns(expr *guard.Expr, columns words) {
	if expr.Kind == guard.ColumnExpr {
		columns[strings.ToLower(expr.Name[len(expr.Name)-1])] = true
	}
	for _, operand := range expr.Args {
		shownColumns(operand, columns)
	}
}
