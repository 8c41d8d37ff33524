package cost

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// iteratorReader reads MySQL's format 2, a tree of the iterators that will run.
// Only its estimates for tables and filters are used: those above are often
// missing or zero.
type iteratorReader struct {
	*myReader
	// loops is how often the enclosing nested loop visits this place.
	loops float64
}

func (r *myReader) readIterators(top *value) *step {
	s := passing(iteratorReader{r, 1}.read(top))
	// EXPLAIN itself runs some subqueries, and this format then leaves them out.
	// They will run again with the statement. It also shows only one of the tables
	// whose rows a bare COUNT(*) counts.
	counts, folded := false, 0
	for _, block := range r.usage.Blocks {
		if isTotal(block) {
			folded++
		}
	}
	top.walk(func(v *value) {
		if v.key == "access_type" && (v.scalar == "count_rows" || strings.HasSuffix(v.scalar, "aggregate")) {
			counts, folded = counts || v.scalar == "count_rows", folded-1
		}
	})
	impossible := top.text("access_type") == "zero_rows"
	for _, block := range r.usage.Blocks {
		extremes := len(block.Aggregates) > 0 && every(block.Aggregates, func(a schema.Aggregate) bool {
			return (a.Function == "min" || a.Function == "max") && len(a.Columns) == 1 &&
				leadsIndex(r.plan.catalog.Table(a.Columns[0].Table), a.Columns[0].Column)
		})
		for _, source := range block.Sources {
			table := r.plan.catalog.Table(source.Table)
			if table != nil && table.Kind == schema.View {
				table = r.behindViews
			}
			// Another mention of the table says nothing of a total that the plan lacks.
			shown := table == nil || r.seen[table] && (folded <= 0 || !isTotal(block)) || block.Outermost && !counts
			// Only a subquery of one row can have been run to find that there are none.
			shown = shown || impossible && !block.Blocking && block.Limit < 0
			if shown || extremes || byUniqueKey(block, source, table) {
				continue
			}
			s.inputs = append(s.inputs, whole(&step{reads: sizeOf(table), table: table, scan: true}))
		}
	}
	return s
}

// isTotal reports whether a block is a subquery that aggregates its rows into one.
func isTotal(block schema.Block) bool {
	return !block.Outermost && len(block.Aggregates) > 0 && len(block.GroupBy) == 0
}

func (r iteratorReader) read(v *value) *step {
	var inputs, subqueries []*value
	for _, child := range v.get("inputs").list() {
		if strings.HasPrefix(child.text("heading"), "Select #") {
			subqueries = append(subqueries, child)
		} else {
			inputs = append(inputs, child)
		}
	}
	var s *step
	switch kind := v.text("access_type"); {
	case len(inputs) == 0:
		s = r.leaf(v)
	case v.get("table_name") != nil && len(inputs) == 1:
		s = r.temporary(v, inputs[0])
	case kind == "join" && len(inputs) == 2:
		s = r.join(v, inputs[0], inputs[1])
	case kind == "filter" && len(inputs) == 1:
		s = r.filter(v, inputs[0])
	case kind == "limit" && len(inputs) == 1:
		s = r.limit(v, inputs[0])
	default:
		s = r.combine(v, inputs)
	}

	examined := s.rows
	for _, in := range s.inputs {
		examined = max(examined, in.rows)
	}
	for _, subquery := range subqueries {
		s.inputs = append(s.inputs, r.subquery(subquery, examined))
	}
	for _, subquery := range v.get("inputs_from_select_list").list() {
		in := r.subquery(subquery, s.rows)
		// Under a sort, the select list may be computed for every row first.
		if sorted := sortedInput(v, s); sorted != nil && in.pace == perRow {
			in.pace, in.runs = upFront, sorted.rows
		}
		s.inputs = append(s.inputs, in)
	}
	return s
}

// sortedInput returns the input of the sort that v is, or limits; otherwise nil.
func sortedInput(v *value, s *step) *step {
	if len(v.get("inputs").list()) == 0 || len(s.inputs) == 0 {
		return nil
	}
	switch v.text("access_type") {
	case "sort":
		return s.inputs[0].step
	case "limit":
		return sortedInput(v.get("inputs").items[0], s.inputs[0].step)
	}
	return nil
}

func (r iteratorReader) subquery(v *value, rows float64) input {
	s := iteratorReader{r.myReader, rows}.read(v)
	if strings.Contains(v.text("heading"), "run only once") {
		return once(s)
	}
	return repeated(s, rows)
}

func aliasOf(v *value) string { return cmp.Or(v.text("alias"), v.text("table_name")) }

func (r iteratorReader) leaf(v *value) *step {
	rows := v.number("estimated_rows")
	kind, method := v.text("access_type"), v.text("index_access_type")
	if v.get("table_name") == nil || kind == "scan_new_records" {
		return &step{rows: max(rows, 1)}
	}
	table := r.table(v.text("table_name"))
	switch {
	case kind == "count_rows":
		return &step{rows: 1, reads: r.wholeIndex(table, rows), table: table, scan: true}
	case method == "index_scan", v.get("estimated_rows") == nil:
		rows = r.wholeIndex(table, rows)
	}
	keys := keyColumns(v, table)
	unique := strings.HasPrefix(v.text("operation"), "Single-row") || kind == "constant_row" ||
		method == "index_range_scan" && hasUniqueKey(table, func(c string) bool { return slices.Contains(keys, c) })
	return &step{rows: max(rows, 1), reads: max(rows, 1), table: table, scan: true, unique: unique}
}

// keyColumns are those by which an iterator finds its rows.
func keyColumns(v *value, table *schema.Table) []string {
	if v.text("index_access_type") == "index_scan" {
		return nil
	}
	if columns := v.texts("key_columns"); columns != nil {
		return columns
	}
	columns := indexColumns(table, v.text("index_name"))
	return columns[:min(len(columns), 1)]
}

// temporary reads a temporary table, which its one input fills.
func (r iteratorReader) temporary(v, source *value) *step {
	in := whole(iteratorReader{r.myReader, 1}.read(source))
	s := newScope()
	source.walk(func(member *value) {
		switch member.key {
		case "alias", "table_name":
			s.defined[member.scalar] = true
		case "operation":
			s.use(myExpression(member.scalar))
		}
	})
	in.kept = source.text("access_type") == "materialize" && !s.correlated() &&
		!strings.Contains(source.text("operation"), "invalidate")
	return derived(in, v.get("index_name") != nil, v.number("estimated_rows"), r.loops)
}

func (r iteratorReader) join(v, left, right *value) *step {
	outer := r.read(left)
	kind := v.text("join_type")
	firstMatch := strings.Contains(kind, "semijoin") || strings.Contains(kind, "antijoin")
	var s *step
	if v.text("join_algorithm") == "hash" {
		s = hashJoin(outer, iteratorReader{r.myReader, 1}.read(right), len(v.get("hash_condition").list()) > 0)
		s.guessed = len(v.get("hash_condition").list())+len(v.get("extra_condition").list()) > 0
	} else {
		inner := repeated(iteratorReader{r.myReader, outer.rows}.read(right), outer.rows)
		if firstMatch {
			inner.take = 1
		}
		s = &step{rows: bounded(outer.rows * inner.rows), inputs: []input{streamed(outer), inner}}
	}
	s.guessed = s.guessed || s.inputs[1].unsure() || strings.Contains(kind, "antijoin")
	if firstMatch {
		s.rows = min(s.rows, outer.rows)
	}
	if strings.Contains(kind, "left") {
		s.rows, s.guessed = max(s.rows, outer.rows), false
	}
	return s
}

func (r iteratorReader) filter(v, source *value) *step {
	from := r.read(source)
	f := myFilter{condition: myExpression(v.text("condition")), alias: aliasOf(source), table: from.table, passed: 1}
	f.keyColumns = keyColumns(source, from.table)
	if before := source.number("estimated_rows"); before > 0 && v.number("estimated_rows") > 0 {
		f.passed = min(v.number("estimated_rows")/before, 1)
	}
	s := passing(from)
	s.rows *= f.passed
	// The server adds IS NOT NULL for each column by which it looks up a later table.
	s.guessed = !r.estimated(f) && !r.onlyJoinGuards(f)
	return s
}

func (r iteratorReader) onlyJoinGuards(f myFilter) bool {
	return every(f.condition.split("and"), func(part expression) bool {
		return len(part) == 4 && part[1].is("is") && part[2].is("not") && f.passed == 1
	})
}

func (r iteratorReader) limit(v, source *value) *step {
	from := r.read(source)
	if v.get("limit") == nil || v.flag("count_all_rows") {
		return blocking(from, from.rows)
	}
	offset := v.number("limit_offset")
	return limited(from, offset, max(v.number("limit")-offset, 0))
}

// combine reads any other iterator. All but appends and streams block.
func (r iteratorReader) combine(v *value, inputs []*value) *step {
	s := &step{}
	kind := v.text("access_type")
	for _, child := range inputs {
		in := whole(r.read(child))
		switch {
		case kind == "append":
			in = appended(in.step)
		case kind == "stream", strings.HasPrefix(v.text("operation"), "Invalidate"):
			in = streamed(in.step)
		case child.text("heading") == "Repeat until convergence":
			in.runs = recursions
		}
		s.rows = bounded(s.rows + in.rows)
		s.inputs = append(s.inputs, in)
	}
	if kind == "aggregate" && !v.flag("group_by") {
		s.rows = 1
	}
	return s
}
