package guard

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// usage reports what an admitted statement reads.
func (s *session) usage(text string) *schema.Usage {
	src, err := s.lexAll(text)
	if err != nil {
		return &schema.Usage{}
	}
	tree, err := s.parse(src)
	if err != nil {
		return &schema.Usage{}
	}
	a := s.analyse(src, tree)
	return &schema.Usage{Blocks: a.appendBlocks(nil, &a.root), Columns: a.readColumns()}
}

// readColumns returns the columns of real relations that are read, each once.
func (a *analysis) readColumns() []schema.ColumnName {
	var columns []schema.ColumnName
	seen := map[schema.ColumnName]bool{}
	for _, r := range a.tables {
		for _, f := range slices.Concat(r.fields, r.extras) {
			name := schema.ColumnName{Table: r.table.Name, Column: f.value.column.Name}
			if f.value.read && !seen[name] {
				seen[name] = true
				columns = append(columns, name)
			}
		}
	}
	return columns
}

// appendBlocks appends the blocks inside b, in the order of the text.
func (a *analysis) appendBlocks(blocks []schema.Block, b *block) []schema.Block {
	slices.SortStableFunc(b.children, func(x, y *block) int { return cmp.Compare(x.within, y.within) })
	for _, child := range b.children {
		blocks = a.appendBlocks(append(blocks, a.blockUsage(child)), child)
	}
	return blocks
}

func (a *analysis) blockUsage(b *block) schema.Block {
	q := b.node
	u := schema.Block{
		Outermost:  b.outermost,
		Limit:      count(q.Limit, -1),
		Offset:     count(q.Offset, 0),
		Blocking:   q.Blocking || b.windowed || q.Having != nil || len(q.GroupBy)+len(b.aggregates) > 0,
		Ordered:    len(q.OrderBy) > 0,
		Recursive:  b.recursive,
		KeepsFirst: a.keepsFirst(b),
	}
	if b.cte != nil && !b.recursive {
		u.Repeats = max(b.cte.references-1, 0)
	}
	// An offset that is not a constant can be any size, so the limit says nothing.
	if q.Offset != nil && count(q.Offset, -1) < 0 {
		u.Limit = -1
	}
	if q.Limit == nil && q.Offset == nil && b.wanted > 0 {
		u.Limit = b.wanted
	}
	for _, r := range b.sources {
		u.Sources = append(u.Sources, r.usage())
		if r.access == nil {
			continue
		}
		for _, f := range a.filtersOf(r) {
			for _, e := range f.equated {
				u.Bound = append(u.Bound, schema.SourceColumn{Source: r.usage(), Column: e.column.Name})
			}
		}
	}
	for _, c := range b.conditions {
		addCondition(&u, c)
	}
	for _, g := range b.groupedBy {
		if g.field.source != nil {
			u.GroupBy = append(u.GroupBy, g.field.usage())
		}
	}
	for _, e := range b.aggregates {
		u.Aggregates = append(u.Aggregates, schema.Aggregate{
			Function: strings.ToLower(e.Name[len(e.Name)-1]), Distinct: e.Distinct, Columns: a.columnsIn(nil, e),
		})
	}
	return u
}

// keepsFirst returns Block.KeepsFirst.
func (a *analysis) keepsFirst(b *block) bool {
	if len(b.node.From) != 1 || len(b.sources) < 2 {
		return false
	}
	for from := b.node.From[0]; from.Kind == JoinFrom; from = from.Left {
		if !from.KeepsLeft || from.KeepsRight {
			return false
		}
	}
	first := b.sources[0]
	var readsOthers func(e *Expr) bool
	readsOthers = func(e *Expr) bool {
		return e != nil && (e.Select != nil || e.Kind == ColumnExpr && a.resolved[e].source != first ||
			slices.ContainsFunc(e.Args, readsOthers))
	}
	return first.table != nil && first.table.Kind != schema.View && !readsOthers(b.node.Where)
}

// want tells those of the blocks that stream into a query how many rows are taken from it.
func want(q *Select, blocks []*block, rows int64) {
	streaming := map[*Select]bool{}
	var mark func(q *Select)
	mark = func(q *Select) {
		streaming[q] = true
		for _, operand := range q.Operands {
			if !q.Blocking && len(q.OrderBy) == 0 && (len(operand.Operands) == 0 || operand.Offset == nil) {
				mark(operand)
			}
		}
	}
	mark(q)
	for _, b := range blocks {
		if streaming[b.node] && b.wanted == 0 {
			b.wanted = rows
		}
	}
}

func addCondition(u *schema.Block, c condition) {
	if c.left.source == nil {
		return
	}
	if len(c.operands) == 1 && c.operands[0].field.source != nil {
		if right := c.operands[0].field; c.operator == "=" && right.source != c.left.source {
			u.Joins = append(u.Joins, schema.Join{Left: c.left.usage(), Right: right.usage()})
		}
		return
	}
	filter := schema.Filter{Column: c.left.usage(), Operator: c.operator}
	for _, o := range c.operands {
		if o.expr != nil && uncast(o.expr).Kind == ParameterExpr && (c.operator == "=" || c.operator == "IN") {
			u.Bound = append(u.Bound, filter.Column)
		}
		if o.expr == nil || uncast(o.expr).Kind != ConstantExpr {
			return
		}
		filter.Values = append(filter.Values, uncast(o.expr).Value)
	}
	u.Filters = append(u.Filters, filter)
}

func (a *analysis) columnsIn(columns []schema.SourceColumn, e *Expr) []schema.SourceColumn {
	if e == nil {
		return columns
	}
	if f := a.resolved[e].field; f.source != nil && !slices.Contains(columns, f.usage()) {
		columns = append(columns, f.usage())
	}
	for _, argument := range e.Args {
		columns = a.columnsIn(columns, argument)
	}
	return columns
}

func count(e *Expr, otherwise int64) int64 {
	if e == nil || uncast(e).Kind != ConstantExpr {
		return otherwise
	}
	n, err := strconv.ParseInt(uncast(e).Value, 10, 64)
	if err != nil || n < 0 {
		return otherwise
	}
	return n
}

func (r *relation) usage() schema.Source {
	source := schema.Source{Alias: r.label}
	if r.table != nil {
		source.Table = r.table.Name
	}
	return source
}

func (f field) usage() schema.SourceColumn {
	column := schema.SourceColumn{Source: f.source.usage(), Column: f.column}
	if f.direct() {
		column.Column = f.value.column.Name
	}
	return column
}
