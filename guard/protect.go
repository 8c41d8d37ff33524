package guard

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// protect puts a subquery in the place of each table that has something withheld.
func (a *analysis) protect() {
	// A table that is made after the catalog was read must not take a bare name.
	pinNames := a.traits.BuiltinSchema != "" && a.access.Restricted()
	for _, r := range a.tables {
		if !r.namedOnly && r.withholds() {
			a.name(r)
		}
	}
	for _, r := range a.tables {
		if r.alias != "" {
			a.wrap(r)
		}
		if r.alias != "" || pinNames {
			a.qualifyTable(r)
		}
	}
	for _, b := range a.blocks {
		a.expandStars(b, a.groupByKeys(b))
	}
}

func (r *relation) withholds() bool {
	return r.access.Protected() || r.restriction.Where != "" || len(r.restriction.Columns) > 0
}

func (s *session) quoteTable(t *schema.Table) string {
	return s.grammar.QuoteName(t.Name.Schema) + "." + s.grammar.QuoteName(t.Name.Name)
}

func (a *analysis) qualifyTable(r *relation) {
	if len(r.node.Name) == 1 {
		a.edits = append(a.edits, Replace(r.node.NameSpan, a.quoteTable(r.table)))
	}
}

// name chooses the alias of a table's subquery, and fits the references to it:
// a subquery has no schema, so it cannot share its name with another table.
func (a *analysis) name(r *relation) {
	r.alias = a.grammar.QuoteName(r.label)
	if r.node.Alias != "" {
		return
	}
	bySchema := slices.ContainsFunc(r.qualified, func(e *Expr) bool { return qualifiers(e) > 1 })
	a.spend(len(a.aliases[r.name]))
	clashes := slices.ContainsFunc(a.aliases[r.name], func(other *relation) bool {
		sameTable := other.table == r.table && other.node.Alias == ""
		return !sameTable && (bySchema || other.block == r.block && other.table != nil && other.node.Alias == "")
	})
	if clashes {
		r.alias = a.grammar.QuoteName("sluice_" + strconv.Itoa(r.node.NameSpan.From))
	}
	for _, e := range r.qualified {
		if n := qualifiers(e); n > 1 || clashes {
			a.edits = append(a.edits, Replace(Span{e.Span.From, e.Span.From + 2*max(n, 1) - 1}, r.alias))
		}
	}
}

// qualifiers counts the names before a reference's column or star.
func qualifiers(e *Expr) int {
	if e.Kind == StarExpr {
		return len(e.Name)
	}
	return len(e.Name) - 1
}

func (a *analysis) wrap(r *relation) {
	from := r.node
	if len(r.extras) > 0 && (r.wholeRow || r.natural) {
		a.fail(Refuse(policy.Unsupported, "guard.column", "the column %s of a protected table cannot be used "+
			"together with its whole row or NATURAL; list the columns", r.extras[0].label), from.NameSpan.From)
	}
	head := "(SELECT " + a.columnList(r) + " FROM"
	if from.Only && r.table.Kind == schema.BaseTable {
		head += " ONLY"
	}
	tail := append(a.rowFilter(r), Part{Text: ") "})
	if from.AliasSpan.Empty() {
		tail = append(tail, Part{Text: "AS " + r.alias})
	} else {
		tail = append(tail, Part{Copy: from.AliasSpan})
		a.edits = append(a.edits, Edit{Span: from.AliasSpan})
	}
	var after []Edit
	for _, edit := range from.IfWrapped {
		if edit.Span.From <= from.Span.From {
			a.edits = append(a.edits, edit)
		} else {
			after = append(after, edit)
		}
	}
	a.edits = append(a.edits, Insert(from.Span.From, head), Edit{Span{from.Span.To, from.Span.To}, tail})
	a.edits = append(a.edits, after...)
	a.spend(10 * len(head))
}

// columnList names every column, so that one which is added later stays out
// until the policy has seen it.
func (a *analysis) columnList(r *relation) string {
	var list []string
	fields := slices.Concat(r.fields, r.extras)
	if r.table.System && len(r.restriction.Columns) == 0 {
		list, fields = []string{"*"}, r.extras
	}
	for _, f := range fields {
		column := f.value.column
		name := a.grammar.QuoteName(column.Name)
		if standIn := a.standIn(r, column); standIn != "" {
			name = standIn + " AS " + name
		} else if column.Unreadable && !f.value.read && !a.unsure {
			// Naming it would fail the statement for want of a grant.
			name = "NULL AS " + name
		} else if a.sampled(r, f.value) {
			name = fmt.Sprintf(a.traits.Unestimated, name) + " AS " + name
		}
		list = append(list, name)
	}
	return strings.Join(list, ", ")
}

// sampled reports whether the planner could fail on one of a column's hidden
// values as it estimates a predicate. No operator does on a number or a time.
func (a *analysis) sampled(r *relation, v *value) bool {
	matched := []schema.Class{schema.Text, schema.Binary, schema.JSON, schema.Array, schema.Other}
	return a.traits.Unestimated != "" && len(r.access.Filters) > 0 && (v.exposed || a.unknown != nil) &&
		slices.Contains(matched, v.column.Class)
}

func (a *analysis) standIn(r *relation, column *schema.Column) string {
	mask := r.access.Masks[column.Name]
	if mask == "" {
		return r.restriction.Columns[column.Name]
	}
	masked, err := a.grammar.Mask(column, mask, a.maskKey)
	if err != nil {
		// The column's type has changed under the policy.
		if masked, err = a.grammar.Mask(column, policy.Null, ""); err != nil {
			a.fail(deniedTable(r.node.Name), r.node.NameSpan.From)
		}
	}
	return masked
}

// rowFilter returns the WHERE of a table's subquery, and its fence if it needs one.
func (a *analysis) rowFilter(r *relation) []Part {
	filters := a.filtersOf(r)
	var terms [][]Part
	for _, f := range filters {
		terms = append(terms, f.parts)
	}
	if r.restriction.Where != "" {
		terms = append(terms, []Part{{Text: "(" + r.restriction.Where + ")"}})
	}
	exposed := r.exposed || a.exposeAll || anyLate(filters) && a.risks > 0
	fenced := len(filters) > 0 && exposed || r.restriction.Fence
	if fenced {
		terms = append(terms, a.safeTerms(r)...)
	}
	var parts []Part
	for i, term := range terms {
		joiner := " AND "
		if i == 0 {
			joiner = "WHERE "
		}
		parts = append(append(parts, Part{Text: joiner}), term...)
	}
	if fenced {
		parts = append(parts, Part{Text: " " + a.traits.Fence})
	}
	return parts
}

// quoteField writes a reference to a column, as the rewritten statement knows it.
func (a *analysis) quoteField(f field) string {
	switch source := f.source; {
	case source == nil || source.label == "":
		return a.grammar.QuoteName(f.label)
	case source.alias != "":
		return source.alias + "." + a.grammar.QuoteName(f.column)
	case source.table != nil && source.node.Alias == "":
		return a.quoteTable(source.table) + "." + a.grammar.QuoteName(f.column)
	}
	return a.grammar.QuoteName(f.source.label) + "." + a.grammar.QuoteName(f.column)
}
