package cost

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// ReadMySQL reads the output of MySQLExplain, from MariaDB or from MySQL in
// either format. Usage supplies what those plans leave out.
func ReadMySQL(output []byte, catalog *schema.Catalog, usage *schema.Usage) (*Plan, error) {
	if catalog.Server.MariaDB {
		output = escapeMariaDB(output)
	}
	document, err := parseDocument(output)
	if err != nil {
		return nil, fmt.Errorf("read the plan: %w", err)
	}
	if usage == nil {
		usage = &schema.Usage{}
	}
	plan := &Plan{catalog: catalog}
	r := newMyReader(plan, usage)
	if wrapped := document.get("query_plan"); wrapped != nil {
		document = wrapped
	}
	switch block := document.get("query_block"); {
	case block != nil:
		plan.root = r.readBlocks(block)
		plan.cost = max(block.number("cost"), block.get("cost_info").number("query_cost"))
	case document.get("operation") != nil:
		plan.root = r.readIterators(document)
		plan.cost = document.number("estimated_total_cost")
	default:
		return nil, errors.New("read the plan: EXPLAIN gave no known format")
	}
	// These servers drop tables and conditions from a plan because of its constants.
	for _, block := range usage.Blocks {
		for _, source := range block.Sources {
			table := catalog.Table(source.Table)
			if table != nil && !byUniqueKey(block, source, table) {
				plan.folded = plan.folded || !r.seen[table] || sizeOf(table) > KeyedRows
			}
		}
	}
	return plan, nil
}

// myReader holds what both of the MySQL formats need.
type myReader struct {
	plan  *Plan
	usage *schema.Usage
	// tables is keyed by the names that a plan may use. Of several it has the largest.
	tables map[string]*schema.Table
	// behindViews is the largest table that a view of the statement reads.
	behindViews *schema.Table
	seen        map[*schema.Table]bool
}

func newMyReader(plan *Plan, usage *schema.Usage) *myReader {
	r := &myReader{plan: plan, usage: usage, tables: map[string]*schema.Table{}, seen: map[*schema.Table]bool{}}
	visited := map[*schema.Table]bool{}
	var note func(alias string, name schema.Name, inView bool)
	note = func(alias string, name schema.Name, inView bool) {
		table := plan.catalog.Table(name)
		switch {
		case table == nil:
		case table.Kind != schema.View:
			for _, key := range []string{strings.ToLower(alias), strings.ToLower(name.Name)} {
				r.tables[key] = larger(r.tables[key], table)
			}
			if inView {
				r.behindViews = larger(r.behindViews, table)
			}
		case !visited[table]:
			visited[table] = true
			for _, read := range table.Reads {
				note(read.Name, read, true)
			}
		}
	}
	for _, block := range usage.Blocks {
		for _, source := range block.Sources {
			note(source.Alias, source.Table, false)
		}
	}
	return r
}

func larger(a, b *schema.Table) *schema.Table {
	if a == nil || sizeOf(b) > sizeOf(a) {
		return b
	}
	return a
}

// table returns the table that a plan calls by this name, or nil.
func (r *myReader) table(name string) *schema.Table {
	table := r.tables[strings.ToLower(name)]
	if table == nil {
		table = r.plan.catalog.Table(schema.Name{Schema: r.plan.catalog.Database, Name: name})
	}
	r.seen[table] = true
	return table
}

// wholeIndex is the rows of a scan of a whole index. Under a LIMIT, the plan
// shows only those that would be read if every row qualified.
func (r *myReader) wholeIndex(table *schema.Table, shown float64) float64 {
	if table == nil {
		table = r.behindViews // the view's own alias hides which it is
	}
	return max(shown, sizeOf(table))
}

// byUniqueKey reports whether the statement's text fixes a whole unique key of a source.
func byUniqueKey(block schema.Block, source schema.Source, table *schema.Table) bool {
	return hasUniqueKey(table, func(name string) bool {
		is := func(c schema.SourceColumn) bool { return c.Source == source && strings.EqualFold(c.Column, name) }
		return slices.ContainsFunc(block.Bound, is) || slices.ContainsFunc(block.Filters, func(f schema.Filter) bool {
			return is(f.Column) && (f.Operator == "=" || f.Operator == "IN")
		}) || slices.ContainsFunc(block.Joins, func(j schema.Join) bool { return is(j.Left) || is(j.Right) })
	})
}

func myExpression(text string) expression { return parseExpression(text, schema.MySQL) }

// myFilter is a condition on the rows of one table.
type myFilter struct {
	condition expression
	alias     string
	table     *schema.Table
	// keyColumns are those by which the rows were found.
	keyColumns []string
	// passed is the fraction of rows that the plan expects to pass.
	passed float64
}

// estimated reports whether the server measured the filter's selectivity, in an
// index or a histogram. Otherwise MariaDB assumes that every row passes, and
// MySQL some tenths or ninths of them.
func (r *myReader) estimated(f myFilter) bool {
	tested := map[string]bool{}
	for _, part := range f.condition.split("and", "or") {
		c, ok := part.comparison(f.alias)
		switch {
		case !ok:
			return false
		case slices.Contains(f.keyColumns, c.column.text) && c.operator != "like":
		case neverNull(f.table, c):
		case !c.other.constant() || f.table == nil:
			return false
		default:
			tested[c.column.text] = true
		}
	}
	if len(tested) == 0 {
		return true
	}
	leading := 0
	for name := range tested {
		if column := f.table.Column(name); column == nil || column.Class == schema.Enum && !leadsIndex(f.table, name) {
			return false
		}
		if leadsIndex(f.table, name) {
			leading++
		}
	}
	indexed := leading == len(tested)
	near := func(parts float64) bool { return math.Abs(f.passed*parts-math.Round(f.passed*parts)) < 1e-4*parts }
	switch {
	case f.passed >= 1, !indexed && len(tested) > 1:
		return false
	case r.plan.catalog.Server.MariaDB:
		return true
	case indexed && near(2) && f.passed > 0.1:
		return true // InnoDB never puts a range at more than half its table
	}
	// Without an index, several tests multiply their guesses into any figure.
	return (indexed || len(f.condition.split("and", "or")) == 1) && (f.passed < 0.01 || !near(10) && !near(9))
}

// neverNull reports whether a comparison is IS NOT NULL of a column that cannot be null.
func neverNull(table *schema.Table, c comparison) bool {
	if table == nil || c.operator != "is" || len(c.other) != 2 || !c.other[0].is("not") || !c.other[1].is("null") {
		return false
	}
	column := table.Column(c.column.text)
	return column != nil && column.NotNull && !c.negated
}

func leadsIndex(table *schema.Table, column string) bool {
	return table != nil && slices.ContainsFunc(table.Indexes, func(index schema.Index) bool {
		return len(index.Columns) > 0 && index.Columns[0] == column
	})
}

// hashJoin joins the rows of probe to those of build, which it reads first. For
// a join without an index these servers only guess at the rows, so an equality
// is taken to give as many as its larger side. Without one, every pair is tested.
func hashJoin(probe, build *step, equality bool) *step {
	s := &step{rows: max(probe.rows, build.rows), inputs: []input{streamed(probe), whole(build)}}
	if !equality {
		s.rows = bounded(probe.rows * build.rows)
		s.reads = max(s.rows-max(probe.rows, build.rows), 0)
	}
	return s
}

// derived reads a temporary table. A lookup in one also rests on a guess, and
// is held to the same rule as a hash join.
func derived(source input, lookup bool, shown, loops float64) *step {
	s := &step{rows: source.rows, reads: source.rows, replay: true, inputs: []input{source}}
	if lookup {
		s.rows = min(max(shown, 1), max(source.rows/max(loops, 1), 1))
		s.reads = s.rows - 1
	}
	return s
}
