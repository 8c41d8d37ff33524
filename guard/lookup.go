package guard

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// maxLookup bounds the rows that a Lookup reads, and its placeholders.
const maxLookup = 1000

// scans returns Verdict.Scans.
func (a *analysis) scans(tree *Tree) []*schema.Table {
	if !tree.Plain || tree.Verdict.Kind != Query || tree.MakesRows || len(a.blocks) != 1 || len(a.filterTables) > 0 {
		return nil
	}
	var tables []*schema.Table
	for _, r := range a.blocks[0].sources {
		t := r.table
		if t == nil || t.Kind != schema.BaseTable || t.System || t.HasChildren || t.RowSecurity {
			return nil
		}
		tables = append(tables, t)
	}
	return tables
}

// planLookup makes the statement a Lookup if it is one.
func (a *analysis) planLookup(tree *Tree, p *plan, c *composer) {
	if p.verdict.Scans == nil || !a.plainRead(tree) {
		return
	}
	rows, ok := a.boundRows(a.blocks[0])
	if !ok || p.verdict.Parameters > maxLookup {
		return
	}
	lookup := &Lookup{Rows: rows, Compared: make([]*schema.Column, p.verdict.Parameters)}
	if !a.findCompared(lookup) || !a.attributesAreSafe() {
		return
	}
	if a.traits.NumberedParameters && !a.parameterise(lookup, p, c) {
		return
	}
	p.verdict.Lookup = lookup
}

// plainRead reports whether a statement with Scans has only columns, constants and safe comparisons.
func (a *analysis) plainRead(tree *Tree) bool {
	if len(tree.Edits)+len(tree.Assignments) > 0 || a.risks > 0 || a.unsure {
		return false
	}
	b := a.blocks[0]
	q := b.node
	if q != tree.Query || q.Having != nil || len(q.GroupBy)+len(q.Others)+len(b.aggregates) > 0 {
		return false
	}
	slow := func(c condition) bool { return strings.HasSuffix(c.operator, "LIKE") || c.operator == "= ANY" }
	if slices.ContainsFunc(a.comparisons, slow) {
		return false
	}
	for _, r := range b.sources {
		// A sample, a partition list or an index hint changes the plan.
		name, alias := r.node.NameSpan, r.node.AliasSpan
		if r.node.Span.To > max(name.To, alias.To) || !alias.Empty() && alias.From > name.To || r.exposed || r.wholeRow {
			return false
		}
		if slices.ContainsFunc(a.filtersOf(r), func(f *filter) bool { return !f.simple }) {
			return false
		}
	}
	return true
}

// boundRows returns how many rows a block reads at most, if it reaches each of
// its tables through a unique key, from constants or from tables already reached.
func (a *analysis) boundRows(b *block) (int64, bool) {
	const maxTables = 8 // beyond this the planner no longer tries every order
	if len(b.sources) > maxTables {
		return 0, false
	}
	var conditions []condition
	for _, c := range b.conditions {
		conditions = append(conditions, a.bothWays(c)...)
	}
	reached := map[*relation]bool{}
	read, joined := int64(0), int64(1)
	for len(reached) < len(b.sources) {
		var next *relation
		fewest := int64(maxLookup + 1)
		for _, r := range b.sources {
			if rows := a.keyRows(r, conditions, reached); !reached[r] && rows < fewest {
				next, fewest = r, rows
			}
		}
		joined *= fewest
		if read += joined; read > maxLookup {
			return 0, false
		}
		reached[next] = true
	}
	return read, true
}

// keyRows returns the fewest rows that a unique key of r allows, or more than maxLookup.
func (a *analysis) keyRows(r *relation, conditions []condition, reached map[*relation]bool) int64 {
	const unbounded = maxLookup + 1
	values := map[string]int64{}
	for _, c := range conditions {
		free := func(o operand) bool { return !o.Indexed || o.Column != nil && !reached[o.field.source] }
		if (c.operator == "=" || c.operator == "IN") && c.on(r) && !slices.ContainsFunc(c.operands, free) {
			name, count := c.left.value.column.Name, int64(len(c.operands))
			if values[name] == 0 || count < values[name] {
				values[name] = count
			}
		}
	}
	for _, f := range a.filtersOf(r) {
		for _, e := range f.equated {
			if e.attribute.attribute == "" || a.attributeComparison(e.column, e.attribute).Indexed {
				values[e.column.Name] = 1
			}
		}
	}
	fewest := int64(unbounded)
	for _, index := range r.table.Indexes {
		rows := int64(1)
		for _, name := range index.Columns {
			rows = min(rows*values[name], unbounded)
		}
		if index.Unique && len(index.Columns) > 0 && rows > 0 {
			fewest = min(fewest, rows)
		}
	}
	return fewest
}

// findCompared fills Lookup.Compared, and reports whether every placeholder is accounted for.
func (a *analysis) findCompared(lookup *Lookup) bool {
	uses := 0
	for _, e := range []*Expr{a.blocks[0].node.Limit, a.blocks[0].node.Offset} {
		if e != nil && uncast(e).Kind == ParameterExpr {
			uses++
		}
	}
	for _, c := range a.comparisons {
		for _, o := range c.operands {
			e := uncast(o.expr)
			if o.Stable || e.Kind == ParameterExpr && (e.Number < 1 || e.Number > len(lookup.Compared)) {
				return false
			}
			if e.Kind != ParameterExpr {
				continue
			}
			column, earlier := c.left.value.column, lookup.Compared[e.Number-1]
			if earlier != nil && earlier.Type != column.Type {
				return false
			}
			lookup.Compared[e.Number-1] = column
			uses++
		}
	}
	for _, t := range a.src.Tokens {
		if t.Kind == Placeholder {
			uses--
		}
	}
	return uses == 0
}

func uncast(e *Expr) *Expr {
	if e.Kind == CastExpr && len(e.Args) == 1 {
		return e.Args[0]
	}
	return e
}

// attributesAreSafe reports whether each attribute is compared with a column of a fitting type.
func (a *analysis) attributesAreSafe() bool {
	for _, f := range a.filters {
		for i, column := range f.compared {
			if !a.attributeComparison(column, f.parts[i]).Safe {
				return false
			}
		}
	}
	return true
}

// parameterise writes Lookup.SQL, with a placeholder for each literal that
// varies and for each attribute.
func (a *analysis) parameterise(lookup *Lookup, p *plan, c *composer) bool {
	var arguments []argument
	placeholder := func(arg argument, typ uint32) string {
		arguments, lookup.Types = append(arguments, arg), append(lookup.Types, typ)
		return "$" + strconv.Itoa(len(lookup.Compared)+len(arguments))
	}
	edits := slices.Clone(a.edits)
	for _, condition := range a.comparisons {
		for _, o := range condition.operands {
			if !o.Token.Literal() || o.Verbatim {
				continue
			}
			span := uncast(o.expr).Span
			// No placeholder can follow a type's name, as the literal in date '2024-01-01' does.
			if o.Cast != nil && !a.src.Is(span.To, "::") && !a.src.Is(span.To, "as") || len(arguments) == maxLookup {
				return false
			}
			last := span.To - 1
			arg := argument{token: o.Token, negative: o.Negative, from: c.mark(startOf(last)), to: c.mark(endOf(last))}
			edits = append(edits, Replace(span, placeholder(arg, o.Type)))
		}
	}
	for i, edit := range edits {
		edits[i].Parts = slices.Clone(edit.Parts)
		for j, part := range edit.Parts {
			if part.attribute != "" {
				edits[i].Parts[j] = Part{Text: placeholder(argument{attribute: part.attribute}, a.attributeType(part))}
			}
		}
	}
	p.arguments = arguments
	lookup.SQL = a.lookupText(edits)
	return true
}

// attributeType returns the OID that the server gives an attribute's literal,
// which does not depend on what it is compared with.
func (a *analysis) attributeType(part Part) uint32 {
	return a.attributeComparison(&schema.Column{}, part).Type
}

// lookupText applies edits to the statement without its comments, which are one client's own.
func (a *analysis) lookupText(edits []Edit) string {
	var text strings.Builder
	src := &Source{Tokens: slices.Clone(a.src.Tokens)}
	for i, t := range a.src.Tokens {
		if i > 0 && a.src.Tokens[i-1].End < t.Start {
			text.WriteByte(' ')
		}
		src.Tokens[i].Start = int32(text.Len())
		text.WriteString(a.src.Raw(i))
		src.Tokens[i].End = int32(text.Len())
	}
	src.Text = text.String()
	c := newComposer(src, nil, edits)
	s := Statement{plan: &plan{sql: c.whole()}, session: a.session, text: src.Text}
	s.offsets = make([]int32, len(c.marks))
	locate(s.offsets, c.marks, src)
	return encode(a.traits.Charset, s.SQL())
}
