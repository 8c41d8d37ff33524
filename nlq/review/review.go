// Package review finds likely mistakes in generated SQL that the server would
// run without complaint, and judges a summary against its rows. It uses no
// model and no I/O. It concerns right answers only: safety is the gate's job.
package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/nlq/retrieve"
	"github.com/sluice/sluice/policy/schema"
)

// The checks.
const (
	Joins  = "joins"
	FanOut = "fan_out"
	Values = "values"
)

// Finding is one likely mistake.
type Finding struct {
	Check string
	// Subjects are the names or values that a justification would have to mention.
	Subjects []string
	// Message says what is wrong, in the role's own names.
	Message string
}

// Facts are what the asker's role knows about the database.
type Facts struct {
	Catalog *schema.Catalog
	Joins   *retrieve.Joins
	// Knowledge is the text of the sections that the model was given.
	Knowledge string
	// AllValues returns every value of a column, or nil if they are not known.
	AllValues func(schema.ColumnName) []string
}

// Statement reviews each SELECT of a statement.
func Statement(usage *schema.Usage, facts Facts) []Finding {
	var findings []Finding
	for _, block := range usage.Blocks {
		findings = append(findings, facts.strayJoins(block)...)
		findings = append(findings, facts.inflated(block)...)
		findings = append(findings, facts.missingValues(block)...)
	}
	return findings
}

func columnName(c schema.SourceColumn) schema.ColumnName {
	return schema.ColumnName{Table: c.Table, Column: c.Column}
}

func label(c schema.SourceColumn) string { return c.Table.Name + "." + c.Column }

// stored returns a source's table if it is one whose keys can be known.
func (f Facts) stored(source schema.Source) *schema.Table {
	t := f.Catalog.Table(source.Table)
	if t == nil || (t.Kind != schema.BaseTable && t.Kind != schema.PartitionedTable) {
		return nil
	}
	return t
}

// covered reports whether the known columns include a whole unique key.
func covered(t *schema.Table, known func(column string) bool) bool {
	return slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
		return (index.Unique || index.Primary) &&
			!slices.ContainsFunc(index.Columns, func(column string) bool { return !known(column) })
	})
}

func (f Facts) unique(c schema.SourceColumn) bool {
	t := f.stored(c.Source)
	return t != nil && covered(t, func(column string) bool { return column == c.Column })
}

// strayJoins finds pairs of tables that are joined by no key or known path.
func (f Facts) strayJoins(block schema.Block) []Finding {
	settled := map[[2]schema.Source]bool{}
	settle := func(j schema.Join) {
		settled[[2]schema.Source{j.Left.Source, j.Right.Source}] = true
		settled[[2]schema.Source{j.Right.Source, j.Left.Source}] = true
	}
	for _, j := range block.Joins {
		if f.plausible(j) {
			settle(j)
		}
	}
	var findings []Finding
	for _, j := range block.Joins {
		paths := f.paths(j.Left.Table, j.Right.Table)
		// Without a path or declared keys, the schema says nothing against the join.
		informed := paths != nil || (f.keyed(j.Left.Table) && f.keyed(j.Right.Table))
		if settled[[2]schema.Source{j.Left.Source, j.Right.Source}] || !informed {
			continue
		}
		settle(j)
		message := fmt.Sprintf("the join %s = %s follows no key", label(j.Left), label(j.Right))
		if paths != nil {
			message += "; these tables join on " + strings.Join(paths, " or ")
		}
		findings = append(findings, Finding{Joins, []string{label(j.Left), label(j.Right), "join"}, message})
	}
	return findings
}

func (f Facts) plausible(j schema.Join) bool {
	left, right := columnName(j.Left), columnName(j.Right)
	if f.stored(j.Left.Source) == nil || f.stored(j.Right.Source) == nil ||
		left == right || f.Joins.Connects(left, right) {
		return true
	}
	if strings.EqualFold(left.Column, right.Column) && !strings.EqualFold(left.Column, "id") {
		return true
	}
	knowledge := strings.ToLower(f.Knowledge)
	return strings.Contains(knowledge, strings.ToLower(label(j.Left))) &&
		strings.Contains(knowledge, strings.ToLower(label(j.Right)))
}

func (f Facts) keyed(table schema.Name) bool {
	return slices.ContainsFunc(f.Joins.Of(table), func(j retrieve.Join) bool { return j.Declared })
}

func (f Facts) paths(a, b schema.Name) []string {
	var paths []string
	for _, j := range f.Joins.Of(a) {
		if (j.From == a && j.To == b) || (j.From == b && j.To == a) {
			paths = append(paths, fmt.Sprintf("%s.%s = %s.%s",
				j.From.Name, strings.Join(j.FromColumns, ", "), j.To.Name, strings.Join(j.ToColumns, ", ")))
		}
	}
	return paths
}

// inflated finds sums, averages and counts that take a row more than once.
func (f Facts) inflated(block schema.Block) []Finding {
	var findings []Finding
	for _, a := range block.Aggregates {
		if a.Distinct || len(a.Columns) == 0 || !slices.Contains([]string{"sum", "avg", "count"}, a.Function) {
			continue
		}
		if many, ok := f.multiplier(block, a.Columns); ok {
			of := a.Columns[0]
			findings = append(findings, Finding{FanOut, []string{many.Table.Name}, fmt.Sprintf(
				"%s(%s) takes each row of %s once for every row of %s that joins to it, which inflates the result",
				a.Function, label(of), of.Table.Name, many.Table.Name)})
		}
	}
	return findings
}

// multiplier returns a table of which several rows can join to one row of the
// aggregated tables, within one group. It grows the set of sources that such a
// row fixes: one is fixed when known values cover a unique key of it, or when it
// is picked or grouped by its name, by which people mean one row.
func (f Facts) multiplier(block schema.Block, aggregated []schema.SourceColumn) (schema.Source, bool) {
	fixed := map[schema.Source]bool{}
	for _, c := range aggregated {
		if f.stored(c.Source) == nil {
			return schema.Source{}, false
		}
		fixed[c.Source] = true
	}
	pinned := map[schema.SourceColumn]bool{}
	for _, c := range block.GroupBy {
		pinned[c] = true
	}
	for _, filter := range block.Filters {
		pinned[filter.Column] = pinned[filter.Column] || filter.Operator == "="
	}
	for c, pins := range pinned {
		if pins && namesRow(c) && !adjoins(block, c.Source, aggregated) {
			fixed[c.Source] = true
		}
	}
	known := func(c schema.SourceColumn) bool { return fixed[c.Source] || pinned[c] }
	var edges []schema.Join
	for _, j := range block.Joins {
		edges = append(edges, j, schema.Join{Left: j.Right, Right: j.Left})
	}
	for grew := true; grew; {
		grew = false
		for _, e := range edges {
			if known(e.Left) && !known(e.Right) {
				pinned[e.Right], grew = true, true
			}
		}
		for _, source := range block.Sources {
			has := func(column string) bool { return known(schema.SourceColumn{Source: source, Column: column}) }
			if t := f.stored(source); t != nil && !fixed[source] && covered(t, has) {
				fixed[source], grew = true, true
			}
		}
	}
	for _, e := range edges {
		t := f.stored(e.Right.Source)
		if t == nil || !fixed[e.Left.Source] || fixed[e.Right.Source] || f.unmatchedOnly(block, e.Right.Source) {
			continue
		}
		hasKey := covered(t, func(string) bool { return true })
		if f.unique(e.Left) || (hasKey && !f.refers(e.Left, e.Right)) {
			return e.Right.Source, true
		}
	}
	return schema.Source{}, false
}

// namesRow reports a column such as playlist.name, album.title or genre.genre_name.
func namesRow(c schema.SourceColumn) bool {
	table := retrieve.Words(c.Table.Name)
	own := slices.DeleteFunc(retrieve.Words(c.Column), func(word string) bool { return slices.Contains(table, word) })
	return len(own) == 1 && slices.Contains(retrieve.Words("name title"), own[0])
}

// adjoins reports a source that is joined straight to an aggregated one. Its
// rows are then that one's details, and may well share a name.
func adjoins(block schema.Block, source schema.Source, aggregated []schema.SourceColumn) bool {
	return slices.ContainsFunc(aggregated, func(c schema.SourceColumn) bool {
		return slices.ContainsFunc(block.Joins, func(j schema.Join) bool {
			ends := []schema.Source{j.Left.Source, j.Right.Source}
			return slices.Contains(ends, source) && slices.Contains(ends, c.Source)
		})
	})
}

// refers reports a known path from a column to the one that it points at.
func (f Facts) refers(from, to schema.SourceColumn) bool {
	return slices.ContainsFunc(f.Joins.Of(from.Table), func(j retrieve.Join) bool {
		return j.From == from.Table && j.To == to.Table &&
			slices.Equal(j.FromColumns, []string{from.Column}) && slices.Equal(j.ToColumns, []string{to.Column})
	})
}

// unmatchedOnly recognises an outer join that keeps only the rows with no match.
func (f Facts) unmatchedOnly(block schema.Block, source schema.Source) bool {
	return slices.ContainsFunc(block.Filters, func(filter schema.Filter) bool {
		c := filter.Column
		if c.Source != source || filter.Operator != "IS NULL" {
			return false
		}
		return f.column(c).NotNull ||
			slices.ContainsFunc(block.Joins, func(j schema.Join) bool { return j.Left == c || j.Right == c })
	})
}

func (f Facts) column(c schema.SourceColumn) schema.Column {
	if t := f.Catalog.Table(c.Table); t != nil {
		for _, column := range t.Columns {
			if column.Name == c.Column {
				return column
			}
		}
	}
	return schema.Column{}
}

// missingValues finds comparisons with a value that the column never has.
func (f Facts) missingValues(block schema.Block) []Finding {
	var findings []Finding
	for _, filter := range block.Filters {
		if !slices.Contains([]string{"=", "<>", "IN", "NOT IN"}, filter.Operator) {
			continue
		}
		all := f.AllValues(columnName(filter.Column))
		column := f.column(filter.Column)
		folds := strings.HasSuffix(column.Collation, "_ci") || column.Type == "citext"
		for _, value := range filter.Values {
			matches := func(known string) bool {
				known, value := strings.TrimRight(known, " "), strings.TrimRight(value, " ")
				return known == value || (folds && strings.EqualFold(known, value))
			}
			if all != nil && !slices.ContainsFunc(all, matches) {
				findings = append(findings, Finding{Values, []string{value}, fmt.Sprintf(
					"%s never has the value %q; its values are %s", label(filter.Column), value, Data(all))})
			}
		}
	}
	return findings
}
