package guard

import (
	"slices"

	"github.com/sluice/sluice/policy/schema"
)

// safeTerms returns the comparisons that can be repeated inside a table's fence,
// so that its indexes still serve them.
func (a *analysis) safeTerms(r *relation) [][]Part {
	var terms [][]Part
	conditions := r.block.conditions
	a.spend(len(conditions))
	for _, c := range conditions {
		if c.on(r) {
			terms = append(terms, a.repeat(c, c.left.value.column, r))
		}
		// With r.x = s.y and s.y = 5, r.x is 5 too.
		for _, join := range a.bothWays(c) {
			if join.operator != "=" || !join.on(r) || !join.operands[0].Indexed || join.operands[0].Column == nil {
				continue
			}
			other := join.operands[0].field
			for _, fixed := range conditions {
				if a.spend(1) && fixed.left.value == other.value && a.carriesOver(fixed, join) {
					terms = append(terms, a.repeat(fixed, join.left.value.column, r))
				}
			}
		}
	}
	return slices.DeleteFunc(append(terms, a.outerTerms(r)...), func(term []Part) bool { return term == nil })
}

// outerTerms returns the safe comparisons with constants that r's columns meet in
// the queries around its own, which is where BI tools put them.
func (a *analysis) outerTerms(r *relation) [][]Part {
	var terms [][]Part
	isColumn := func(o operand) bool { return o.field.value != nil }
	for b := r.block; !a.volatile && b.as != nil && b.rowByRow() && a.spend(len(b.as.block.conditions)); b = b.as.block {
		for _, c := range b.as.block.conditions {
			if v := c.left.value; c.safe && c.left.source == b.as && v.table == r && !r.replaces(v.column) &&
				slices.Contains(c.narrows, b.as) && !slices.ContainsFunc(c.operands, isColumn) {
				terms = append(terms, a.repeat(c, v.column, r))
			}
		}
	}
	return terms
}

// rowByRow reports whether leaving out one of a block's rows changes no other.
func (b *block) rowByRow() bool {
	q := b.node
	// An aggregate in such a subquery may be this block's.
	late := func(child *block) bool { return child.within == inOutputs || child.within == inOrderBy }
	return q.Limit == nil && q.Offset == nil && q.Having == nil && !q.Blocking && !b.windowed &&
		len(q.GroupBy)+len(q.Others)+len(b.aggregates) == 0 && !slices.ContainsFunc(b.children, late)
}

func (a *analysis) bothWays(c condition) []condition {
	if reversed, ok := a.reversed(c); ok {
		return []condition{c, reversed}
	}
	return []condition{c}
}

// carriesOver reports whether a condition of WHERE on one side of an equality
// holds for its other side too.
func (a *analysis) carriesOver(fixed, join condition) bool {
	x, y := fixed.left.value.column, join.left.value.column
	return (fixed.operator == "=" || fixed.operator == "IN") && fixed.on(fixed.left.source) &&
		fixed.left.source == join.operands[0].field.source && len(fixed.narrows) == len(fixed.left.source.block.sources) &&
		x.Type == y.Type && x.Collation == y.Collation
}

// repeat writes a condition for a column inside r's subquery, and nothing where it cannot.
func (a *analysis) repeat(c condition, column *schema.Column, r *relation) []Part {
	// IS NULL also holds for the rows that an outer join makes up.
	if c.operator == "IS NULL" {
		return nil
	}
	open, between, closing := " ", ", ", ""
	switch c.operator {
	case "IN", "NOT IN", "= ANY":
		open, closing = " (", ")"
	case "BETWEEN", "NOT BETWEEN":
		between = " AND "
	}
	parts := []Part{{Text: a.grammar.QuoteName(column.Name) + " " + c.operator + open}}
	for i, o := range c.operands {
		part, ok := a.repeatOperand(o, r)
		if !ok {
			return nil
		}
		if i > 0 {
			parts = append(parts, Part{Text: between})
		}
		parts = append(parts, part)
	}
	return append(parts, Part{Text: closing})
}

func (a *analysis) repeatOperand(o operand, r *relation) (Part, bool) {
	if o.Column != nil {
		// Only an enclosing query's column is in reach, and only by a name that the table does not take.
		source := o.field.source
		ok := o.outer && a.traits.OuterReferences && source != nil && source.block != r.block &&
			source.name != "" && source.name != a.fold(TableName, r.table.Name.Name) && len(a.aliases[source.name]) == 1
		if !ok {
			return Part{}, false
		}
		return Part{Text: a.quoteField(o.field)}, true
	}
	span := o.expr.Span
	bound := func(t Token) bool { return t.Kind == Placeholder }
	if span.Empty() || !a.traits.NumberedParameters && slices.ContainsFunc(a.src.Tokens[span.From:span.To], bound) {
		return Part{}, false
	}
	return Part{Copy: span}, true
}
