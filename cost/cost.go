// Package cost decides whether a plan fits a budget.
//
// ReadPostgres and ReadMySQL turn EXPLAIN's output into a Plan. Plan.Estimate
// counts the rows that it reads, and Estimate.Check compares them with a role's
// limits. docs/cost.md has the rules.
package cost

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// The prefixes that make a server print the plans that this package reads.
const (
	PostgresExplain = "EXPLAIN (FORMAT JSON, VERBOSE) "
	MySQLExplain    = "EXPLAIN FORMAT=JSON "
)

// Estimate is the work that a plan is expected to do.
type Estimate struct {
	// Rows counts rows read, not rows returned.
	Rows float64
	// Cost is the planner's own figure, where it gives one.
	Cost float64
	// Table is the one that is read most; nil if the plan reads none.
	Table *schema.Table

	// made is the part of Rows that joins and functions produce.
	made float64
}

// Shown is the estimate that a client may learn: Rows, or only its order of
// magnitude, rounded up, where the statement reads protected data.
func (e Estimate) Shown(protected bool) float64 { return shown(e.Rows, protected) }

func shown(figure float64, protected bool) float64 {
	if !protected {
		return math.Ceil(figure)
	}
	// Small figures are all alike: 0 against 1 would tell whether a hidden key exists.
	magnitude := 1000.0
	for magnitude < figure {
		magnitude *= 10
	}
	return magnitude
}

// Check returns nil, or a *policy.Refusal with the estimate, the budget, the
// table and a way to narrow the query. It names only what access shows.
func (e Estimate) Check(limits policy.Limits, access *policy.Access, protected bool) error {
	budget := limits.WithDefaults().ScanRows
	about := "about"
	if protected {
		about = "up to"
	}
	var rule, excess string
	switch {
	case e.Rows > float64(budget):
		rule = "limits.scan_rows"
		excess = fmt.Sprintf("this query would read %s %s rows, over the budget of %s (%s)",
			about, humanize.Commaf(e.Shown(protected)), humanize.Comma(budget), rule)
	case limits.Cost > 0 && e.Cost > limits.Cost:
		rule = "limits.cost"
		excess = fmt.Sprintf("the planner's cost for this query is %s %s, over the budget of %s (%s)",
			about, humanize.Commaf(shown(e.Cost, protected)), humanize.Commaf(limits.Cost), rule)
	default:
		return nil
	}
	refusal := policy.Refuse(policy.OverBudget, rule, "%s. %s", excess, e.advice(access))
	refusal.Anonymous = refusal.Message + ". In a question, ask about less, such as a shorter period or one item"
	return refusal
}

// advice says how to narrow the query.
func (e Estimate) advice(access *policy.Access) string {
	const (
		join   = "Give each join an equality on a key, and narrow its inputs"
		filter = "Filter on an indexed column"
		limit  = "; a LIMIT helps only where nothing must be sorted, aggregated or searched for first"
	)
	if e.Table == nil && e.made > e.Rows/2 {
		return "Joins or functions produce most of them. " + join
	}
	if e.Table == nil || access == nil || access.Table(e.Table).Denied {
		return filter + limit
	}
	name := e.Table.Name.String()
	if e.Table.Name.Schema == access.Catalog.DefaultSchema() {
		name = e.Table.Name.Name
	}
	if e.made > e.Rows/2 {
		return fmt.Sprintf("Joins or functions over %s produce most of them. %s", name, join)
	}
	subject := "It reads " + name + " most"
	columns := indexedColumns(e.Table, access.Table(e.Table))
	if len(columns) == 0 {
		return subject + ". Add an index for the filter, or read a smaller table" + limit
	}
	return fmt.Sprintf("%s. %s (%s)%s", subject, filter, strings.Join(columns, ", "), limit)
}

// indexedColumns lists the columns that lead an index and that the role sees as they are.
func indexedColumns(table *schema.Table, access *policy.TableAccess) []string {
	var columns []string
	for _, index := range table.Indexes {
		if len(index.Columns) == 0 {
			continue
		}
		column := index.Columns[0]
		if _, masked := access.Masks[column]; !masked && !access.Hidden[column] && !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
	}
	return columns
}
