package guard

import (
	"slices"

	"github.com/sluice/sluice/policy/schema"
)

// A planner may run a query's predicates before a table's filter. One that can
// fail or warn would then tell of hidden rows, so such a table is "exposed" and
// gets a fence. This file finds those tables, by following each predicate that
// is not provably safe back to the columns that it reads.

// value is a column's data, under whichever names subqueries give it.
type value struct {
	// table and column are set for a real column; any other value reads others.
	table  *relation
	column *schema.Column
	reads  []*value
	// equals are the values that a predicate equates it with, which a planner
	// may put in its place.
	equals        []*value
	read, exposed bool
}

func (a *analysis) read(values ...*value) {
	for _, v := range values {
		v.read = true
	}
}

func (a *analysis) expose(values ...*value) {
	for _, v := range values {
		if v.exposed {
			continue
		}
		v.exposed = true
		if v.table != nil {
			v.table.exposed = true
		}
		a.expose(v.reads...)
		a.expose(v.equals...)
	}
}

func (a *analysis) exposeFields(fields []field) { a.expose(valuesOf(fields)...) }

// condition is one comparison of a column.
type condition struct {
	left     field
	operator string
	operands []operand
	safe     bool
	// narrows are the relations whose rows must meet it.
	narrows []*relation
}

// operand is what a condition compares its column with.
type operand struct {
	Operand
	Comparison
	// expr is nil for USING, and field is set for a column.
	expr  *Expr
	field field
	outer bool
}

var mirrored = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// predicate walks a WHERE, ON or HAVING whose comparisons narrow those relations.
func (a *analysis) predicate(e *Expr, sc *scope, narrows []*relation) {
	if e == nil {
		return
	}
	if e.Kind == AndExpr {
		for _, term := range e.Args {
			a.predicate(term, sc, narrows)
		}
		return
	}
	b := sc.block
	outer, risks, blocks := b.reads, a.risks, len(a.blocks)
	b.reads = nil
	if e.Kind != CompareExpr {
		a.expr(e, sc)
	} else if c, ok := a.compare(e, sc); ok && b.clause != inHaving {
		c.narrows = narrows
		b.conditions = append(b.conditions, c)
	}
	if a.risks > risks || !a.plainTruth(e) {
		a.expose(b.reads...)
		a.exposeAll = a.exposeAll || a.traits.LateConstants && !b.anchors(len(a.blocks) > blocks)
	}
	b.reads = outer
}

// anchors reports whether the predicate just walked can only run on groups, or
// on rows of the block's own tables whose columns it reads.
func (b *block) anchors(hasSubquery bool) bool {
	if b.clause == inHaving && len(b.node.GroupBy)+len(b.aggregates) > 0 {
		return true
	}
	foreign := func(v *value) bool { return v.table == nil || v.table.block != b }
	return !hasSubquery && len(b.reads) > 0 && !slices.ContainsFunc(b.reads, foreign)
}

// plainTruth reports whether every term of a condition is a comparison, a
// constant or a true boolean column; anything else is converted, which can warn.
func (a *analysis) plainTruth(e *Expr) bool {
	switch e.Kind {
	case AndExpr, OrExpr, NotExpr:
		return !slices.ContainsFunc(e.Args, func(term *Expr) bool { return !a.plainTruth(term) })
	case CompareExpr, ConstantExpr, SubqueryExpr:
		return true
	case ColumnExpr:
		column := a.realColumn(e)
		return column != nil && (column.Class == schema.Boolean || column.Class == schema.Integer)
	}
	return false
}

// realColumn returns the column of a real table that a resolved expression is, or nil.
func (a *analysis) realColumn(e *Expr) *schema.Column {
	if ref := a.resolved[e]; ref.sure {
		return ref.value.column
	}
	return nil
}

// compare walks a comparison. It returns false unless that compares a column.
func (a *analysis) compare(e *Expr, sc *scope) (condition, bool) {
	c, ok := a.condition(e, sc)
	if ok {
		a.comparisons = append(a.comparisons, c)
	}
	if !c.safe {
		a.risks++
		a.operators = append(a.operators, e)
	}
	return c, ok
}

func (a *analysis) condition(e *Expr, sc *scope) (condition, bool) {
	left, rest, operator := e.Args[0], e.Args[1:], e.Operator
	if len(rest) == 1 && rest[0].Kind == SubqueryExpr && rest[0].Operator == "IN" {
		return condition{safe: a.compareRows(left, rest[0], sc)}, false
	}
	a.exprs(e.Args, sc)
	if len(rest) == 1 && mirrored[operator] != "" && a.prefers(rest[0], left) {
		left, rest, operator = rest[0], []*Expr{left}, mirrored[operator]
	}
	ref := a.resolved[left]
	if !ref.sure {
		// 1 = 1 is worked out once.
		notConstant := func(e *Expr) bool { return e.Kind != ConstantExpr }
		return condition{safe: !slices.ContainsFunc(e.Args, notConstant)}, false
	}
	column := ref.value.column
	c := condition{left: ref.field, operator: operator, safe: column != nil, operands: make([]operand, len(rest))}
	if len(rest) == 0 && column != nil {
		c.safe = a.grammar.Compare(column, operator, Operand{}).Safe
	}
	for i, argument := range rest {
		o, known := a.operand(argument)
		if known && column != nil {
			o.Comparison = a.grammar.Compare(column, operator, o.Operand)
		}
		c.operands[i], c.safe = o, c.safe && o.Safe
		if column != nil && !o.Verbatim {
			a.letVary(argument)
		}
		if operator == "=" && o.field.value != nil {
			a.equate(ref.value, o.field.value)
		}
	}
	return c, true
}

// prefers reports whether a comparison is better read from its right side: as
// that of a column, and of the innermost one.
func (a *analysis) prefers(right, left *Expr) bool {
	l, r := a.resolved[left], a.resolved[right]
	return r.sure && (!l.sure || l.outer && !r.outer)
}

// compareRows walks x IN (SELECT …), and reports whether it is safe.
func (a *analysis) compareRows(left, subquery *Expr, sc *scope) bool {
	a.expr(left, sc)
	rows := a.query(subquery.Select, sc, false)
	if ref := a.resolved[left]; ref.sure && len(rows.fields) == 1 && !rows.open {
		if a.compareFields(ref.field, "=", rows.fields[0]).safe {
			return true
		}
	}
	a.exposeFields(rows.fields)
	return false
}

func (a *analysis) compareFields(left field, operator string, right field) condition {
	o := operand{Operand: Operand{Column: right.value.column}, field: right}
	if left.value.column != nil && o.Column != nil {
		o.Comparison = a.grammar.Compare(left.value.column, operator, o.Operand)
	}
	a.equate(left.value, right.value)
	return condition{left: left, operator: operator, operands: []operand{o}, safe: o.Safe}
}

func (a *analysis) equate(x, y *value) {
	x.equals, y.equals = append(x.equals, y), append(y.equals, x)
	if x.exposed || y.exposed {
		a.expose(x, y)
	}
}

// operand describes a resolved expression, and reports whether a Grammar can judge it.
func (a *analysis) operand(e *Expr) (operand, bool) {
	if ref := a.resolved[e]; ref.sure {
		o := operand{Operand: Operand{Column: ref.value.column}, expr: e, field: ref.field, outer: ref.outer}
		return o, o.Column != nil
	}
	if constant, ok := a.constantOperand(e); ok {
		return operand{Operand: constant, expr: e}, true
	}
	return operand{Operand: Operand{Stable: e.Stable}, expr: e}, e.Stable
}

// constantOperand describes a literal or a placeholder, with at most one cast.
func (a *analysis) constantOperand(e *Expr) (Operand, bool) {
	var o Operand
	if e.Kind == CastExpr && len(e.Args) == 1 {
		o.Cast, e = e.Name, e.Args[0]
	}
	if e.Kind != ConstantExpr && e.Kind != ParameterExpr || e.Span.Empty() {
		return Operand{}, false
	}
	signed := a.src.Is(e.Span.From, "-") || a.src.Is(e.Span.From, "+")
	if length := e.Span.To - e.Span.From; length > 2 || length == 2 && !signed {
		return Operand{}, false
	}
	o.Token, o.Negative = classOnly(a.src.Tokens[e.Span.To-1]), a.src.Is(e.Span.From, "-")
	return o, true
}

// letVary leaves the literals of an operand out of the cache's key. A function's
// arguments stay in, as they can decide what it costs.
func (a *analysis) letVary(e *Expr) {
	switch {
	case e.Kind == ConstantExpr:
		for i := e.Span.From; i < e.Span.To; i++ {
			a.varying[i] = true
		}
	case e.Kind == CastExpr && len(e.Args) > 0:
		a.letVary(e.Args[0])
	case e.Kind == OperatorExpr || e.Kind == OtherExpr && e.Stable:
		for _, argument := range e.Args {
			a.letVary(argument)
		}
	}
}

// reversed returns a comparison of two columns as the other one sees it.
func (a *analysis) reversed(c condition) (condition, bool) {
	if len(c.operands) != 1 || c.operands[0].Column == nil || mirrored[c.operator] == "" || c.left.value.column == nil {
		return condition{}, false
	}
	o := operand{Operand: Operand{Column: c.left.value.column}, field: c.left}
	o.Comparison = a.grammar.Compare(c.operands[0].Column, mirrored[c.operator], o.Operand)
	return condition{c.operands[0].field, mirrored[c.operator], []operand{o}, o.Safe, c.narrows}, true
}

// on reports whether the condition is a safe one on a stored column of r, which r's rows must meet.
func (c condition) on(r *relation) bool {
	return c.safe && c.left.source == r && c.left.direct() && !r.replaces(c.left.value.column) &&
		slices.Contains(c.narrows, r)
}

// replaces reports whether the statement sees something else in a column's place.
func (r *relation) replaces(column *schema.Column) bool {
	return r.access.Masks[column.Name] != "" || r.restriction.Columns[column.Name] != ""
}
