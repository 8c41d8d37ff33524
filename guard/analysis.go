package guard

import (
	"cmp"
	"strconv"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// maxSteps bounds the work of resolving names, which can grow as the product of
// a statement's tables and its references.
const maxSteps = 100_000_000

// analysis is one walk over one Tree.
type analysis struct {
	*session
	src     *Source
	refusal *policy.Refusal
	steps   int
	edits   []Edit
	// labels are the outputs that are named after their text.
	labels []Span

	// root holds the outermost blocks as its children.
	root   block
	blocks []*block
	// tables are the references to real relations, and aliases counts all
	// references by the name that they go by.
	tables  []*relation
	aliases map[string][]*relation
	// filterTables are those that the policy's filters read.
	filterTables []*schema.Table
	filters      map[filterKey]*filter
	// unsure is set once a name could not be resolved for certain, and
	// exposeAll once a predicate that can fail may meet any table's rows.
	unsure, exposeAll bool
	// volatile is set where a value may depend on how many rows came before it.
	volatile bool
	// unknown is a reference that no column answers to.
	unknown *Expr
	// comparisons are all those of a column, wherever they stand.
	comparisons []condition
	// risks counts the expressions that may fail or warn.
	risks int
	// resolved holds what each ColumnExpr turned out to be.
	resolved map[*Expr]reference
	// varying marks the literals that need not be in the cache's key.
	varying []bool

	// casts and operators are checked once all types in the statement are known.
	casts, operators []*Expr
	// calls are the functions beyond the allow-list that a view reaches, and
	// missing the relations that it names and the catalog lacks.
	calls, missing []schema.Name
}

// block is one SELECT.
type block struct {
	node      *Select
	outermost bool
	recursive bool
	// as is the FROM entry that it is the whole query of, if any.
	as *relation
	// cte is the innermost member of a WITH that holds it, if any.
	cte *cte
	// wanted is the most rows that the query around it takes, or zero for all.
	wanted int64
	// children are its subqueries, each with the clause that holds it.
	children []*block
	within   clause
	// sources are the entries of its FROM, without the joins between them.
	sources []*relation
	outputs []field
	// open says that it may have more outputs than are known.
	open  bool
	stars []star
	// clause is the one being walked, and reads collects what its present expression reads.
	clause       clause
	reads        []*value
	inAggregates int
	aggregates   []*Expr
	windowed     bool
	// conditions are the comparisons that must hold, from WHERE, ON and USING.
	conditions []condition
	groupedBy  []grouping
}

// clause orders the parts of a SELECT as its text does.
type clause uint8

const (
	inWith clause = iota
	inOutputs
	inFrom
	inWhere
	inGroupBy
	inHaving
	inOrderBy
	inLimit
)

// afterGrouping reports whether the present expression is computed from groups of rows.
func (b *block) afterGrouping() bool {
	return b.inAggregates == 0 && (b.clause == inOutputs || b.clause == inHaving || b.clause == inOrderBy)
}

// star is one * of a select list.
type star struct {
	expr   *Expr
	fields []field
	open   bool
}

// grouping is one column of a GROUP BY.
type grouping struct {
	field field
	span  Span
}

// analyse resolves every name in a tree, and checks what it finds against the policy.
func (s *session) analyse(src *Source, tree *Tree) *analysis {
	a := &analysis{
		session: s, src: src, aliases: map[string][]*relation{}, resolved: map[*Expr]reference{},
		varying: make([]bool, len(src.Tokens)),
	}
	// A variable that the statement itself assigns is read anew for each row.
	a.volatile = len(tree.Assignments) > 0
	a.exposeAll = a.volatile
	top := &scope{block: &a.root}
	for _, from := range tree.Named {
		a.realTable(from, &a.root).namedOnly = true
	}
	for _, e := range tree.Exprs {
		a.expr(e, top)
	}
	if tree.Query != nil {
		a.query(tree.Query, top, true)
	}
	a.checkTypedCode()
	return a
}

// fail records a refusal, at a token unless that is negative. The first one is
// kept, but a denial takes the place of a mere mistake.
func (a *analysis) fail(refusal *policy.Refusal, token int) {
	if a.refusal != nil && (!a.refusal.Cause.Mistake() || refusal.Cause.Mistake()) {
		return
	}
	placed := *refusal
	if token >= 0 {
		placed.Position = a.src.Position(token)
	}
	a.refusal = &placed
}

// spend counts work, and reports whether the walk may go on.
func (a *analysis) spend(steps int) bool {
	if a.steps += steps; a.steps <= maxSteps {
		return true
	}
	a.fail(Refuse(policy.OverLimit, "guard.size", "the statement has too many tables and columns; split it"), -1)
	return false
}

// result is the columns that a query or a FROM entry offers.
type result struct {
	fields []field
	// open says that there may be more, in any place.
	open bool
}

func (a *analysis) query(q *Select, outer *scope, outermost bool) result {
	if !a.spend(1) {
		return result{open: true}
	}
	outer = a.with(q, outer)
	if len(q.Operands) > 0 {
		return a.setOperation(q, outer, outermost)
	}
	b := &block{node: q, outermost: outermost, within: outer.block.clause}
	outer.block.children = append(outer.block.children, b)
	a.blocks = append(a.blocks, b)

	b.clause = inFrom
	sc := &scope{outer: outer, block: b, ctes: outer.ctes}
	for _, from := range q.From {
		item, named := a.from(from, sc)
		sc.items, sc.named = append(sc.items, item), append(sc.named, named...)
	}
	b.clause = inOutputs
	for _, output := range q.Outputs {
		a.output(output, sc)
	}
	for _, e := range q.Others {
		// The later rows of VALUES are no outputs, so nothing tracks what reaches them.
		if reads := a.gather(e, sc); len(q.From) == 0 {
			a.expose(reads...)
		}
	}
	b.clause = inWhere
	a.predicate(q.Where, sc, b.sources)
	b.clause = inGroupBy
	for _, e := range q.GroupBy {
		a.groupBy(e, sc)
	}
	b.clause = inHaving
	a.predicate(q.Having, sc, nil)
	a.tail(q, sc)
	return result{b.outputs, b.open}
}

// tail walks ORDER BY, LIMIT and OFFSET.
func (a *analysis) tail(q *Select, sc *scope) {
	sc.block.clause = inOrderBy
	for _, e := range q.OrderBy {
		if _, isOutput := a.outputNamed(e, sc.block); !isOutput {
			a.expr(e, sc)
		}
	}
	sc.block.clause = inLimit
	a.expr(q.Limit, sc)
	a.expr(q.Offset, sc)
}

func (a *analysis) setOperation(q *Select, outer *scope, outermost bool) result {
	results := make([]result, len(q.Operands))
	first := len(outer.block.children)
	for i, operand := range q.Operands {
		results[i] = a.query(operand, outer, outermost)
	}
	if limit, offset := count(q.Limit, -1), count(q.Offset, -1); limit > 0 && (q.Offset == nil || offset >= 0) {
		want(q, outer.block.children[first:], limit+max(offset, 0))
	}
	combined := results[0]
	if len(results) > 1 {
		combined = a.combine(results)
	}
	b := &block{outputs: combined.fields, open: combined.open}
	sc := &scope{outer: outer, block: b, ctes: outer.ctes, items: []*relation{{result: combined, block: b}}}
	a.tail(q, sc)
	for _, e := range q.Others {
		a.expr(e, sc)
	}
	outer.block.children = append(outer.block.children, b.children...)
	return combined
}

// combine gives each column of a set operation a value that depends on every operand's.
func (a *analysis) combine(results []result) result {
	first := results[0]
	combined := result{fields: make([]field, len(first.fields)), open: first.open}
	for i, f := range first.fields {
		combined.fields[i] = field{name: f.name, label: f.label, value: &value{}}
	}
	for _, r := range results {
		if !a.spend(len(r.fields)) || first.open || r.open || len(r.fields) != len(first.fields) {
			a.exposeFields(r.fields)
			continue
		}
		for i, f := range r.fields {
			v := combined.fields[i].value
			v.reads = append(v.reads, f.value)
		}
	}
	return combined
}

func (a *analysis) output(output Output, sc *scope) {
	b, e := sc.block, output.Expr
	if !output.Label.Empty() {
		a.labels = append(a.labels, output.Label)
	}
	if e.Kind == StarExpr {
		expanded := a.star(e, sc)
		b.stars = append(b.stars, star{e, expanded.fields, expanded.open})
		b.open = b.open || expanded.open
		if a.fits(len(b.outputs) + len(expanded.fields)) {
			b.outputs = append(b.outputs, expanded.fields...)
		}
		return
	}
	f := field{label: output.Name, value: &value{reads: a.gather(e, sc)}}
	if ref := a.resolved[e]; ref.sure {
		f.value, f.source, f.column = ref.value, ref.source, ref.column
	}
	if f.label == "" && e.Kind == ColumnExpr {
		f.label = e.Name[len(e.Name)-1]
	}
	if f.label == "" {
		// Nothing can tell which predicates reach it.
		a.expose(f.value)
		b.open = true
	}
	f.name = a.fold(ColumnName, f.label)
	b.outputs = append(b.outputs, f)
}

// fits refuses more columns than any server takes, before stars multiply them.
func (a *analysis) fits(columns int) bool {
	const maxColumns = 1 << 16
	return columns <= maxColumns || a.spend(maxSteps)
}

// outputNamed returns the output that a bare name or a number stands for.
func (a *analysis) outputNamed(e *Expr, b *block) (field, bool) {
	switch {
	case e.Kind == ColumnExpr && len(e.Name) == 1 && a.spend(len(b.outputs)):
		return findField(b.outputs, a.fold(ColumnName, e.Name[0]))
	case e.Kind == ConstantExpr && !b.open:
		if n, err := strconv.Atoi(e.Value); err == nil && n >= 1 && n <= len(b.outputs) {
			return b.outputs[n-1], true
		}
	}
	return field{}, false
}

func (a *analysis) groupBy(e *Expr, sc *scope) {
	a.expr(e, sc)
	b := sc.block
	if ref := a.resolved[e]; ref.sure {
		b.groupedBy = append(b.groupedBy, grouping{ref.field, e.Span})
	} else if f, ok := a.outputNamed(e, b); ok {
		b.groupedBy = append(b.groupedBy, grouping{f, e.Span})
	}
}

// cte is one member of a WITH, and the members that were in scope before it.
type cte struct {
	name string
	result
	// pending is set until its query is resolved, and early if it was named before then.
	pending, early bool
	// risky is set where running it may fail or warn.
	risky      bool
	references int
	previous   *cte
}

// with resolves a WITH, and returns the scope that holds its members.
func (a *analysis) with(q *Select, outer *scope) *scope {
	if len(q.With) == 0 {
		return outer
	}
	sc := *outer
	members := make([]*cte, len(q.With))
	declare := func(i int) {
		members[i].previous, sc.ctes = sc.ctes, members[i]
	}
	allAtOnce := q.Recursive && a.traits.ForwardCTEs
	for i, member := range q.With {
		members[i] = &cte{name: a.fold(CTEName, member.Name), result: result{open: true}, pending: true}
		if allAtOnce {
			declare(i)
		}
	}
	for i, member := range q.With {
		if q.Recursive && !allAtOnce {
			declare(i)
		}
		inner, first, risks := sc, len(a.blocks), a.risks
		columns := a.renamed(a.query(member.Select, &inner, false), member.Columns)
		for _, name := range member.Added {
			columns.fields = append(columns.fields, field{name: a.fold(ColumnName, name), label: name, value: &value{}})
		}
		members[i].result, members[i].pending, members[i].risky = columns, false, a.risks > risks
		if members[i].early {
			a.exposeFields(columns.fields)
		}
		for _, b := range a.blocks[first:] {
			b.cte, b.recursive = cmp.Or(b.cte, members[i]), b.recursive || members[i].early
		}
		if !q.Recursive {
			declare(i)
		}
	}
	return &sc
}

func (a *analysis) fold(kind NameKind, name string) string { return a.grammar.Fold(kind, name) }
