package guard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy"
)

// groupByKeys lets a block that groups by a protected table's primary key use
// the table's other columns, as it could without the subquery. It returns the
// columns that cannot be grouped by, of which any one value must be picked.
func (a *analysis) groupByKeys(b *block) (picked map[*value]bool) {
	if a.traits.Groupable == nil || len(b.groupedBy) == 0 {
		return nil
	}
	picked = map[*value]bool{}
	for _, r := range b.sources {
		at, ok := a.groupsByKey(b, r)
		if !ok {
			continue
		}
		needed := map[*value]bool{}
		for _, e := range r.grouped {
			needed[a.resolved[e].value] = true
		}
		for _, s := range b.stars {
			for _, f := range s.fields {
				needed[f.value] = true
			}
		}
		for _, g := range b.groupedBy {
			delete(needed, g.field.value)
		}
		added := ""
		for _, f := range slices.Concat(r.fields, r.extras) {
			if needed[f.value] && a.traits.Groupable(f.value.column) {
				added += ", " + a.quoteField(f)
			} else if needed[f.value] {
				picked[f.value] = true
			}
		}
		if r.wholeRow {
			added += ", " + r.alias + ".*"
		}
		if added != "" {
			a.edits = append(a.edits, Insert(at, added))
		}
		for _, e := range r.grouped {
			if f := a.resolved[e].field; picked[f.value] {
				a.edits = append(a.edits, Replace(e.Span, a.pick(f)))
			}
		}
	}
	return picked
}

func (a *analysis) pick(f field) string {
	return fmt.Sprintf(a.traits.AnyValue, a.quoteField(f), a.grammar.QuoteName(f.label))
}

// groupsByKey returns the token after one column of r's primary key in GROUP BY, if all are there.
func (a *analysis) groupsByKey(b *block, r *relation) (at int, ok bool) {
	if r.alias == "" || len(r.table.Indexes) == 0 || !r.table.Indexes[0].Primary || !a.spend(len(b.groupedBy)) {
		return 0, false
	}
	for _, name := range r.table.Indexes[0].Columns {
		i := slices.IndexFunc(b.groupedBy, func(g grouping) bool {
			return g.field.source == r && g.field.direct() && g.field.value.column.Name == name && !g.span.Empty()
		})
		if i < 0 || r.access.Masks[name] != "" {
			return 0, false
		}
		at = b.groupedBy[i].span.To
	}
	return at, true
}

// expandStars writes out each * that would show a column which it should leave
// out, or that holds a column whose value must be picked.
func (a *analysis) expandStars(b *block, picked map[*value]bool) {
	for _, s := range b.stars {
		affected := slices.ContainsFunc(s.fields, func(f field) bool {
			table := f.value.table
			return picked[f.value] || table != nil && table.block == b && table.alias != "" && len(table.extras) > 0
		})
		if !affected {
			continue
		}
		if s.open {
			a.fail(Refuse(policy.Unsupported, "guard.column",
				"* cannot be used here together with a protected table; list the columns"), s.expr.Span.From)
		}
		list := make([]string, len(s.fields))
		for i, f := range s.fields {
			if list[i] = a.quoteField(f); picked[f.value] {
				list[i] = a.pick(f)
			}
		}
		a.edits = append(a.edits, Replace(s.expr.Span, strings.Join(list, ", ")))
	}
}
