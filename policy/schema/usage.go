package schema

import "slices"

// Usage is what one statement reads and how. The guard reports it; the cost
// gate, the checks on generated SQL and the evaluation read it.
type Usage struct {
	// Blocks has one entry for each SELECT, in the order of the text.
	Blocks []Block
	// Columns are the columns of real relations that are read, each once.
	Columns []ColumnName
}

// Tables returns the real relations that are read, each once, in the order of Blocks.
func (u *Usage) Tables() []Name {
	var tables []Name
	for _, block := range u.Blocks {
		for _, source := range block.Sources {
			if source.Table != (Name{}) && !slices.Contains(tables, source.Table) {
				tables = append(tables, source.Table)
			}
		}
	}
	return tables
}

// ColumnName names a column of a real relation.
type ColumnName struct {
	Table  Name
	Column string
}

// Block is one SELECT, without its subqueries.
type Block struct {
	// Outermost is set where the block's rows are the statement's rows.
	Outermost bool
	Sources   []Source
	// Joins are equalities between columns of two sources, from ON, USING or WHERE.
	Joins []Join
	// Filters are comparisons of a column with constants.
	Filters []Filter
	// Bound are the columns that = or IN fixes with a placeholder, or that a role's filter fixes.
	Bound      []SourceColumn
	Aggregates []Aggregate
	GroupBy    []SourceColumn
	// Limit and Offset are the block's own. Limit is -1 where there is none, or
	// where it is not a constant.
	Limit, Offset int64
	// Blocking is set where the block may need every input row before it gives
	// its first: aggregates, grouping, DISTINCT, windows, SQL_CALC_FOUND_ROWS.
	Blocking bool
	// Ordered is set by ORDER BY; only the plan knows whether that sorts.
	Ordered bool
	// Recursive is set for a member of a recursive CTE.
	Recursive bool
	// Repeats counts the references to the CTE that holds the block, beyond the first.
	Repeats int
	// KeepsFirst is set where the first source is a table, all joins are LEFT,
	// and WHERE reads no other source. No join then drops a row.
	KeepsFirst bool
}

// Source is one entry of a FROM clause.
type Source struct {
	// Alias is the name that the statement, and so its plan, knows it by.
	Alias string
	// Table is zero for a subquery, a CTE or a function.
	Table Name
}

// SourceColumn is a column as one block reads it.
type SourceColumn struct {
	Source
	Column string
}

// Join is an equality between two columns.
type Join struct{ Left, Right SourceColumn }

// Filter compares a column with constants.
type Filter struct {
	Column SourceColumn
	// Operator is in upper case: =, <>, <, IN, LIKE, BETWEEN, IS NULL and so on.
	Operator string
	// Values are the constants' values, unquoted.
	Values []string
}

// Aggregate is one call of an aggregate function.
type Aggregate struct {
	// Function is in lower case.
	Function string
	Distinct bool
	// Columns are those in its arguments; none for count(*).
	Columns []SourceColumn
}
