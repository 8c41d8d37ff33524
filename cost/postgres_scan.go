package cost

import (
	"math"
	"slices"

	"github.com/sluice/sluice/policy/schema"
)

// PostgreSQL's default charges. A plan hides the rows that a filter drops, but
// its cost includes these for each, which bounds them.
const (
	tupleCost      = 0.01
	indexTupleCost = 0.005
	operatorCost   = 0.0025
	pageCost       = 1
)

// rowsBehind is the most rows that a scan's cost can stand for, at a charge for
// each. What its subqueries cost is taken out first.
func (n *pgNode) rowsBehind(charge float64) float64 {
	cost := n.runCost()
	_, subqueries := n.children()
	if len(subqueries) == 0 {
		return cost / charge
	}
	hashed, tested := n.subplans()
	for _, subquery := range subqueries {
		least := subquery.Startup + subquery.runCost()/max(subquery.Rows, 1)
		switch name := subquery.SubplanName; {
		case subquery.Relationship == "InitPlan", hashed[name]:
		case tested[name]:
			charge += least
		default:
			cost -= least * n.Rows
		}
	}
	return bounded(cost / charge)
}

func (r pgReader) table(n *pgNode) *schema.Table {
	return r.plan.catalog.Table(schema.Name{Schema: n.Schema, Name: n.Relation})
}

func (r pgReader) scan(n *pgNode, bitmaps []*pgNode) *step {
	table := r.table(n)
	s := &step{rows: n.Rows, table: table, scan: true, guessed: !r.estimated(n.Filter, n.Alias, table)}
	// Other constants could choose other partitions.
	r.plan.folded = r.plan.folded || table != nil && len(table.Parents) > 0
	processes := 1.0
	if n.Parallel {
		processes = r.processes
	}
	switch {
	case n.Type == "Bitmap Heap Scan":
		// The index is read to its end first. Its entries stand for the table's rows.
		for _, bitmap := range bitmaps {
			r.addBitmap(s, bitmap, n.Alias, processes)
		}
		s.unique = len(s.inputs) > 0 && every(s.inputs, func(in input) bool { return in.unique })
		return s
	case n.Type == "Seq Scan", n.Sampling == "bernoulli", n.Index != "" && n.IndexCond == "":
		s.reads = wholeTable(n, table, processes) / processes
	case n.Index != "":
		s.reads, s.unique = r.indexReads(n, n.Alias, table, processes)
		s.reads /= processes
	case n.Filter != "":
		s.reads = max(n.Rows, min(n.rowsBehind(tupleCost+operatorCost), wholeTable(n, table, 1)))
	default:
		s.reads = n.Rows
	}
	for _, child := range bitmaps { // a foreign or custom scan may have inputs too
		s.inputs = append(s.inputs, whole(r.read(child)))
	}
	return s
}

func (r pgReader) addBitmap(s *step, n *pgNode, alias string, processes float64) {
	inputs, _ := n.children()
	for _, child := range inputs {
		r.addBitmap(s, child, alias, processes)
	}
	if len(inputs) == 0 {
		index := &step{rows: n.Rows, table: s.table, scan: true}
		index.reads, index.unique = r.indexReads(n, alias, s.table, 1)
		index.reads /= processes
		s.inputs = append(s.inputs, whole(index))
	}
}

// wholeTable is the present size of a table that the node reads from end to end.
func wholeTable(n *pgNode, table *schema.Table, processes float64) float64 {
	if math.Abs(n.Rows*processes-sizeOf(table)) < processes {
		return sizeOf(table) // each process's share is rounded
	}
	if n.Filter == "" && n.Sampling == "" {
		return n.Rows * processes // the planner has just looked at the file's size
	}
	// The catalog is out of date if the cost is more than its rows can explain,
	// even at a page each and an operator for each byte of the filter.
	dearest := 4*pageCost + operatorCost*float64(len(n.Filter))
	if table == nil || len(n.Plans) == 0 && n.runCost() > (sizeOf(table)+10)*dearest {
		return max(n.Rows, n.rowsBehind(tupleCost+operatorCost)) * processes
	}
	return max(sizeOf(table), n.Rows*processes)
}

// indexReads is the rows that an index scan visits, in all processes together.
func (r pgReader) indexReads(n *pgNode, alias string, table *schema.Table, processes float64) (float64, bool) {
	var equal, listed, ranged []string
	joined := true
	for _, part := range pgExpression(n.IndexCond).split("AND") {
		c, ok := part.comparison(alias)
		switch {
		case !ok:
			continue
		case c.operator != "=":
			ranged = append(ranged, c.column.text)
		case len(c.other) > 0 && c.other[0].is("ANY"):
			listed = append(listed, c.column.text)
		default:
			equal = append(equal, c.column.text)
		}
		joined = joined && c.operator == "=" && c.other.hasColumn()
	}
	if hasUniqueKey(table, func(column string) bool { return slices.Contains(equal, column) }) {
		return 1, true
	}
	fixed := slices.Concat(equal, listed)
	rows := n.Rows * processes
	seeks := seekable(indexColumns(table, n.Index), fixed, ranged)
	if seeks && n.Filter == "" {
		return rows, hasUniqueKey(table, func(column string) bool { return slices.Contains(fixed, column) })
	}
	if fanOut, known := r.fanOut(table, equal); seeks && joined && known {
		return max(rows, fanOut), false
	}
	bound := n.rowsBehind(indexTupleCost + operatorCost + (tupleCost+operatorCost)/processes)
	if table != nil && (len(n.Plans) > 0 || bound < 100*sizeOf(table)) {
		bound = min(bound, sizeOf(table)) // beyond that, the catalog is out of date
	}
	return max(rows, bound), false
}

// seekable reports whether every tested column narrows the stretch of the index
// that is read: equalities on its first columns, then one range at most. An
// index that the catalog does not describe is taken to.
func seekable(index, fixed, ranged []string) bool {
	open := slices.IndexFunc(index, func(column string) bool { return !slices.Contains(fixed, column) })
	return open < 0 || every(index[open+1:], func(column string) bool {
		return !slices.Contains(fixed, column) && !slices.Contains(ranged, column)
	})
}

// fanOut is the mean number of rows for each value of a foreign key among the columns.
func (r pgReader) fanOut(table *schema.Table, columns []string) (rows float64, known bool) {
	if table == nil {
		return 0, false
	}
	for _, key := range table.ForeignKeys {
		parent := sizeOf(r.plan.catalog.Table(key.Table))
		if parent > 0 && every(key.Columns, func(column string) bool { return slices.Contains(columns, column) }) {
			return sizeOf(table) / parent, true
		}
	}
	return 0, false
}

// estimated reports whether the planner took a filter's selectivity from
// statistics. It has them for a plain column against a constant, and otherwise
// assumes fixed fractions.
func (r pgReader) estimated(filter, alias string, table *schema.Table) bool {
	return every(pgExpression(filter).split("AND", "OR"), func(part expression) bool {
		c, ok := part.comparison(alias)
		if !ok || table == nil || table.Unanalyzed || !c.other.constant() {
			return false
		}
		column := table.Column(c.column.text)
		return column != nil && (!c.asText || column.Class == schema.Text)
	})
}
