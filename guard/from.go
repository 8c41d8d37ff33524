package guard

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// relation is one entry of a FROM clause.
type relation struct {
	result
	node  *From
	block *block
	// label is the name that it goes by, and name the same folded.
	name, label string
	// members are the real tables in a join.
	members []*relation

	// The rest describe a real table.
	table       *schema.Table
	access      *policy.TableAccess
	restriction Restriction
	namedOnly   bool
	// extras are the columns that * leaves out and the statement names.
	extras []field
	// qualified are the references that go through its name.
	qualified []*Expr
	// grouped are the references to its columns that are computed from groups.
	grouped []*Expr
	// wholeRow is set where its rows are used as values, and natural where they join by NATURAL.
	wholeRow, natural bool
	// exposed is set where a predicate that can fail may see its rows before its filter does.
	exposed bool
	// alias is the quoted name of the subquery that takes its place, if one does.
	alias string
}

// field is a column as one relation offers it.
type field struct {
	// label is its name, and name the same folded.
	name, label string
	value       *value
	// source is the FROM entry that it comes from, and column its name there.
	// A column that a FULL JOIN merges has none.
	source *relation
	column string
}

// direct reports whether the field is a column of a real table in the same block.
func (f field) direct() bool { return f.source != nil && f.source == f.value.table }

func findField(fields []field, name string) (field, bool) {
	for i := range fields {
		if fields[i].name == name {
			return fields[i], true
		}
	}
	return field{}, false
}

// from resolves one entry, given the entries before it. It returns the entry,
// and the relations in it that a qualifier can name.
func (a *analysis) from(from *From, before *scope) (item *relation, named []*relation) {
	b := before.block
	if !a.spend(1) {
		return &relation{result: result{open: true}, node: from, block: b}, nil
	}
	alone := &scope{outer: before.outer, block: b, ctes: before.ctes}
	switch from.Kind {
	case JoinFrom:
		return a.join(from, before)
	case DerivedFrom:
		if from.Lateral {
			alone = before
		}
		item = a.derived(from, b, a.query(from.Select, alone, false))
		if last := len(b.children) - 1; last >= 0 && b.children[last].node == from.Select {
			b.children[last].as = item
		}
	case FunctionFrom:
		item = a.derived(from, b, result{open: true})
		var reads []*value
		for _, e := range from.Exprs {
			reads = append(reads, a.gather(e, before)...)
		}
		for _, name := range from.Columns {
			f := field{name: a.fold(ColumnName, name), label: name, value: &value{reads: reads}, source: item, column: name}
			item.fields = append(item.fields, f)
		}
	default:
		item = a.tableOrCTE(from, before)
		for _, e := range from.Exprs {
			a.expr(e, alone)
		}
	}
	b.sources = append(b.sources, item)
	a.aliases[item.name] = append(a.aliases[item.name], item)
	return item, []*relation{item}
}

func (a *analysis) newRelation(from *From, b *block) *relation {
	r := &relation{node: from, block: b, label: from.Alias}
	if r.label == "" && len(from.Name) > 0 {
		r.label = from.Name[len(from.Name)-1]
	}
	r.name = a.fold(TableName, r.label)
	return r
}

// derived returns a relation that offers the columns of a query.
func (a *analysis) derived(from *From, b *block, columns result) *relation {
	r := a.newRelation(from, b)
	r.result = a.renamed(columns, from.Columns)
	for i := range r.fields {
		r.fields[i].source, r.fields[i].column = r, r.fields[i].label
	}
	return r
}

// renamed returns a copy of the columns, with new names for the first.
func (a *analysis) renamed(columns result, names []string) result {
	if !a.spend(10*len(columns.fields)) || columns.open && len(names) > 0 {
		// There is no telling which column gets which name.
		a.exposeFields(columns.fields)
		return result{open: true}
	}
	columns.fields = slices.Clone(columns.fields)
	for i, name := range names[:min(len(names), len(columns.fields))] {
		columns.fields[i].name, columns.fields[i].label = a.fold(ColumnName, name), name
	}
	return columns
}

func (a *analysis) tableOrCTE(from *From, sc *scope) *relation {
	if len(from.Name) == 1 {
		name := a.fold(CTEName, from.Name[0])
		for member := sc.ctes; member != nil && a.spend(1); member = member.previous {
			if member.name == name {
				member.references++
				member.early = member.early || member.pending
				if member.risky || member.pending {
					a.risks++
				}
				return a.derived(from, sc.block, member.result)
			}
		}
	}
	return a.realTable(from, sc.block)
}

// findTable resolves a name as the server will.
func (a *analysis) findTable(name []string) *schema.Table {
	last := len(name) - 1
	if last > 2 || last == 2 && name[0] != a.catalog.Database {
		return nil
	}
	if last > 0 {
		return a.catalog.Table(schema.Name{Schema: name[last-1], Name: name[last]})
	}
	for _, home := range a.traits.Path {
		if t := a.catalog.Table(schema.Name{Schema: home, Name: name[0]}); t != nil {
			return t
		}
	}
	return nil
}

func (a *analysis) realTable(from *From, b *block) *relation {
	r := a.newRelation(from, b)
	t := a.findTable(from.Name)
	if t == nil {
		a.noTable(from)
	}
	if t == nil || !a.admit(r, t) || !a.spend(50*len(t.Columns)) {
		r.open = true
		return r
	}
	if r.table = t; t.Kind == schema.View && !t.System {
		a.risks++
	}
	a.tables = append(a.tables, r)
	r.fields = make([]field, 0, len(t.Columns))
	values := make([]value, len(t.Columns))
	for i := range t.Columns {
		if column := &t.Columns[i]; !column.Invisible && !r.access.Hidden[column.Name] {
			values[i] = value{table: r, column: column}
			r.fields = append(r.fields, a.columnField(&values[i]))
		}
	}
	if len(from.Columns) > 0 {
		r.result = a.renamed(r.result, from.Columns)
		for i := range r.fields {
			r.fields[i].column = r.fields[i].label
		}
	}
	return r
}

func (a *analysis) columnField(v *value) field {
	name := v.column.Name
	return field{name: a.fold(ColumnName, name), label: name, value: v, source: v.table, column: name}
}

func (a *analysis) noTable(from *From) {
	name := schema.Name{Name: from.Name[len(from.Name)-1]}
	if len(from.Name) > 1 {
		name.Schema = from.Name[len(from.Name)-2]
	}
	a.missing = append(a.missing, name)
	a.fail(a.grammar.NoTable(from.Name), from.NameSpan.From)
}

// admit fills in what the policy says of a table, and reports whether it may be read.
func (a *analysis) admit(r *relation, t *schema.Table) bool {
	if a.access == nil {
		r.access = &policy.TableAccess{}
		return true
	}
	if r.access = a.access.Table(t); r.access.Denied {
		a.fail(deniedTable(r.node.Name), r.node.NameSpan.From)
		return false
	}
	if !t.System {
		return true
	}
	restriction, err := a.grammar.System(t)
	if err != nil {
		a.fail(asRefusal(err), r.node.NameSpan.From)
	}
	r.restriction = restriction
	return err == nil
}

func deniedTable(name []string) *policy.Refusal {
	refusal := Refuse(policy.Denied, "guard.table",
		"permission denied for table %s: your role does not include it; ask an operator for access",
		strings.Join(name, "."))
	refusal.Anonymous = "the query needs a table that your role does not include; ask an operator for access"
	refusal.Sensitive = true
	return refusal
}

func (a *analysis) join(from *From, before *scope) (*relation, []*relation) {
	b := before.block
	first := len(b.sources)
	left, leftNamed := a.from(from.Left, before)
	middle := len(b.sources)
	lateral := *before
	lateral.items = append(slices.Clip(before.items), left)
	lateral.named = slices.Concat(before.named, leftNamed)
	right, rightNamed := a.from(from.Right, &lateral)
	named := slices.Concat(leftNamed, rightNamed)
	a.spend(len(lateral.named))

	// The condition can drop rows only of a side that the join does not keep.
	var narrowed []*relation
	if !from.KeepsLeft {
		narrowed = b.sources[first:middle:middle]
	}
	if !from.KeepsRight {
		narrowed = append(narrowed, b.sources[middle:]...)
	}
	inside := &scope{outer: before.outer, block: b, ctes: before.ctes, items: []*relation{left, right}, named: named}
	a.predicate(from.On, inside, narrowed)

	joined := a.newRelation(from, b)
	joined.members = slices.Concat(left.tables(), right.tables())
	joined.open = left.open || right.open
	merged := a.merge(from, left, right, narrowed)
	joined.fields = slices.Clone(merged)
	if a.spend((5 + len(merged)) * (len(left.fields) + len(right.fields))) {
		for _, f := range slices.Concat(left.fields, right.fields) {
			if _, isMerged := findField(merged, f.name); !isMerged {
				joined.fields = append(joined.fields, f)
			}
		}
	}
	if from.UsingAlias != "" {
		named = append(named, a.derived(&From{Alias: from.UsingAlias}, b, result{fields: merged}))
	}
	if from.Alias != "" {
		members := joined.members
		joined = a.derived(from, b, joined.result)
		joined.members, named = members, []*relation{joined}
	}
	return joined, named
}

// tables returns the real tables in a FROM entry.
func (r *relation) tables() []*relation {
	if r.table != nil {
		return []*relation{r}
	}
	return r.members
}

// merge returns the columns that USING or NATURAL joins on.
func (a *analysis) merge(from *From, left, right *relation, narrowed []*relation) []field {
	var merged []field
	for _, name := range a.joinedOn(from, left, right) {
		l, inLeft := a.fieldOf(left, name)
		r, inRight := a.fieldOf(right, name)
		if !inLeft || !inRight {
			if !inLeft && a.hides(left, name) || !inRight && a.hides(right, name) {
				a.fail(hiddenColumn(name), -1)
			}
			a.exposeFields(slices.Concat(left.fields, right.fields))
			a.unsure = true
			continue
		}
		c := a.compareFields(l, "=", r)
		c.narrows = narrowed
		left.block.conditions = append(left.block.conditions, c)
		a.read(l.value, r.value)
		if !c.safe {
			a.risks++
			a.expose(l.value, r.value)
		}
		switch {
		case from.KeepsLeft && from.KeepsRight || !c.safe:
			merged = append(merged, field{name: l.name, label: l.label, value: &value{reads: []*value{l.value, r.value}}})
		case from.KeepsRight:
			merged = append(merged, r)
		default:
			merged = append(merged, l)
		}
	}
	return merged
}

func (a *analysis) joinedOn(from *From, left, right *relation) []string {
	var names []string
	for _, name := range from.Using {
		names = append(names, a.fold(ColumnName, name))
	}
	if !from.Natural || !a.spend(len(left.fields)*len(right.fields)) {
		return names
	}
	for _, r := range slices.Concat(left.tables(), right.tables()) {
		r.natural = true
	}
	if left.open || right.open {
		a.unsure = true
		a.exposeFields(slices.Concat(left.fields, right.fields))
	}
	for _, f := range left.fields {
		if _, common := findField(right.fields, f.name); common {
			names = append(names, f.name)
		}
	}
	return names
}
