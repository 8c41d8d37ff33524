package guard

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// scope is the names that an expression can use.
type scope struct {
	outer *scope
	block *block
	ctes  *cte
	// items offer their columns to a bare name, and named answer to a qualifier.
	items, named []*relation
}

// reference is what a ColumnExpr stands for.
type reference struct {
	field
	// sure is unset where the server might find another column first.
	sure bool
	// outer is set where it belongs to an enclosing query.
	outer bool
}

// fieldOf looks for a column in a relation, among those that * leaves out too.
func (a *analysis) fieldOf(r *relation, name string) (field, bool) {
	if !a.spend(len(r.fields) + 1) {
		return field{}, false
	}
	if f, ok := findField(r.fields, name); ok {
		return f, true
	}
	if f, ok := findField(r.extras, name); ok {
		return f, true
	}
	// A join offers invisible columns, but no system columns.
	for _, member := range r.members {
		if column := a.invisibleColumn(member, name); column != nil {
			return a.fieldOf(member, name)
		}
	}
	if r.table == nil {
		return field{}, false
	}
	column := a.invisibleColumn(r, name)
	if column == nil && r.table.Kind != schema.View && slices.Contains(a.traits.SystemColumns, name) {
		column = &schema.Column{Name: name}
	}
	if column == nil {
		return field{}, false
	}
	f := a.columnField(&value{table: r, column: column})
	r.extras = append(r.extras, f)
	return f, true
}

func (a *analysis) invisibleColumn(r *relation, name string) *schema.Column {
	a.spend(len(r.table.Columns))
	for i := range r.table.Columns {
		if c := &r.table.Columns[i]; c.Invisible && !r.access.Hidden[c.Name] && a.fold(ColumnName, c.Name) == name {
			return c
		}
	}
	return nil
}

// hides reports whether a FROM entry has a hidden column of that name.
func (a *analysis) hides(r *relation, name string) bool {
	for _, t := range r.tables() {
		for hidden := range t.access.Hidden {
			if a.fold(ColumnName, hidden) == name {
				return true
			}
		}
	}
	return false
}

func hiddenColumn(name string) *policy.Refusal {
	refusal := Refuse(policy.Denied, "guard.column",
		"permission denied for column %s: it is hidden from your role; leave it out", name)
	refusal.Anonymous = "the query needs a column that is hidden from your role"
	refusal.Sensitive = true
	return refusal
}

// column resolves a reference. One that resolves to nothing is left for the
// server to refuse: hidden columns do not exist in the SQL that it gets.
func (a *analysis) column(e *Expr, sc *scope) {
	if len(e.Name) == 1 {
		a.bareColumn(e, sc)
		return
	}
	last := e.Name[len(e.Name)-1]
	r, home := a.qualifier(e, e.Name[:len(e.Name)-1], sc)
	if r == nil {
		a.noQualifier(e, e.Name[:len(e.Name)-1], sc)
		return
	}
	name := a.fold(ColumnName, last)
	if f, ok := a.fieldOf(r, name); ok {
		a.found(e, reference{field: f, sure: true}, sc, home)
		return
	}
	if a.hides(r, name) {
		a.fail(hiddenColumn(last), e.Span.From)
	}
	a.unsure = true
	if a.traits.RowReferences {
		a.fieldCall(last, e.Span.From)
		r.wholeRow = true
	}
	if !r.open {
		a.unknown = e
		a.refuseIfHidden(last, e.Span.From)
	}
	a.use(sc, home, valuesOf(r.fields)...)
}

func (a *analysis) bareColumn(e *Expr, sc *scope) {
	name := a.fold(ColumnName, e.Name[0])
	// An open relation, or an output's alias, may be what the server finds first.
	open, aliased := false, false
	for level := sc; level != nil; level = level.outer {
		b := level.block
		var output field
		if b.clause == inGroupBy || b.clause == inHaving || b.clause == inOrderBy {
			output, _ = a.outputNamed(e, b)
		}
		for _, item := range level.items {
			f, ok := a.fieldOf(item, name)
			if !ok {
				continue
			}
			if b.clause == inHaving && output.value != nil && output.value != f.value {
				aliased = true
				a.use(sc, level, output.value)
			}
			a.found(e, reference{field: f, sure: !open && !aliased}, sc, level)
			return
		}
		if output.value != nil {
			aliased = true
			a.use(sc, level, output.value)
		}
		for _, item := range level.items {
			open = open || item.open
		}
	}
	if aliased {
		return
	}
	if a.traits.RowReferences {
		if r, home := a.qualifier(e, e.Name, sc); r != nil {
			a.useRow(r, sc, home)
			return
		}
	}
	if a.unsure = true; !open {
		a.refuseIfHidden(e.Name[0], e.Span.From)
		a.unresolved(e)
	}
}

// refuseIfHidden refuses a name that no column answers to, if one of the statement's tables hides it.
func (a *analysis) refuseIfHidden(name string, token int) {
	folded := a.fold(ColumnName, name)
	if a.spend(len(a.tables)) && slices.ContainsFunc(a.tables, func(r *relation) bool { return a.hides(r, folded) }) {
		a.fail(hiddenColumn(name), token)
	}
}

// rowField checks (t).f, where t is a whole row.
func (a *analysis) rowField(e *Expr, sc *scope) {
	row := e.Args[0]
	if _, isColumn := a.resolved[row]; isColumn || len(row.Name) == 0 || row.Kind != ColumnExpr && row.Kind != StarExpr {
		return
	}
	if r, _ := a.qualifier(row, row.Name, sc); r != nil && a.hides(r, e.Name[0]) {
		a.fail(hiddenColumn(e.Name[0]), e.Span.From)
	}
}

func (a *analysis) unresolved(e *Expr) { a.unsure, a.exposeAll, a.unknown = true, true, e }

// noQualifier notes a qualifier that nothing answers to. Where it is the name of a protected
// table that has an alias, the server would see only a subquery, and give another error than its usual one.
func (a *analysis) noQualifier(e *Expr, name []string, sc *scope) {
	a.unresolved(e)
	table := a.findTable(name)
	if table == nil || a.traits.BehindAlias == "" {
		return
	}
	hidden := func(r *relation) bool { return r.table == table && r.node.Alias != "" && r.access.Protected() }
	for level := sc; level != nil && a.spend(len(level.named)+1); level = level.outer {
		if slices.ContainsFunc(level.named, hidden) {
			a.fail(Mistake(policy.NoTable, "guard.table", fmt.Sprintf(a.traits.BehindAlias, table.Name.Name), 0), e.Span.From)
			return
		}
	}
}

// found records a reference that was made in one scope and resolved in home.
func (a *analysis) found(e *Expr, ref reference, sc, home *scope) {
	ref.outer = home.block != sc.block
	a.resolved[e] = ref
	a.use(sc, home, ref.value)
	if ref.direct() && home.block.afterGrouping() {
		ref.source.grouped = append(ref.source.grouped, e)
	}
}

// use adds values to what the present expression reads, in each block from sc out to home.
func (a *analysis) use(sc, home *scope, values ...*value) {
	a.read(values...)
	for level := sc; a.spend(len(values)); level = level.outer {
		level.block.reads = append(level.block.reads, values...)
		if level == home {
			return
		}
	}
}

func (a *analysis) useRow(r *relation, sc, home *scope) {
	r.wholeRow = true
	for _, member := range r.members {
		member.wholeRow = true
	}
	a.use(sc, home, valuesOf(r.fields)...)
}

// qualifier finds the relation that [[database.]schema.]table names, and the scope that holds it.
func (a *analysis) qualifier(e *Expr, name []string, sc *scope) (*relation, *scope) {
	want := a.fold(TableName, name[len(name)-1])
	var table *schema.Table
	if len(name) > 1 {
		table = a.findTable(name)
	}
	for level := sc; level != nil && a.spend(len(level.named)+1); level = level.outer {
		for _, r := range level.named {
			if r.name == want && (len(name) == 1 || table != nil && r.table == table && r.node.Alias == "") {
				if last := len(r.qualified) - 1; last < 0 || r.qualified[last] != e {
					r.qualified = append(r.qualified, e)
				}
				return r, level
			}
		}
	}
	return nil, nil
}

// star returns the columns of a * in a select list.
func (a *analysis) star(e *Expr, sc *scope) result {
	var all result
	items, home := sc.items, sc
	if len(e.Name) > 0 {
		var r *relation
		if r, home = a.qualifier(e, e.Name, sc); r == nil {
			a.noQualifier(e, e.Name, sc)
			return result{open: true}
		}
		items = []*relation{r}
	}
	for _, item := range items {
		if !a.spend(10 * len(item.fields)) {
			break
		}
		all.fields, all.open = append(all.fields, item.fields...), all.open || item.open
	}
	a.use(sc, home, valuesOf(all.fields)...)
	return all
}

func valuesOf(fields []field) []*value {
	values := make([]*value, len(fields))
	for i, f := range fields {
		values[i] = f.value
	}
	return values
}
