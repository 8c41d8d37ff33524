// Package cost decides whether a plan fits a budget.
package cost

import (
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// The prefixes that make a server print the plans that this package reads.
const (
	PostgresExplain = "EXPLAIN (FORMAT JSON, VERBOSE) "
	MySQLExplain    = "EXPLAIN FORMAT=JSON "
)

// Plan is an engine-neutral plan.
type Plan struct{}

// ReadPostgres reads the output of PostgresExplain.
func ReadPostgres(output []byte, catalog *schema.Catalog) (*Plan, error) { panic("contract only") }

// ReadMySQL reads the output of MySQLExplain, from MariaDB or from MySQL in
// either format. Usage supplies what those plans leave out.
func ReadMySQL(output []byte, catalog *schema.Catalog, usage *schema.Usage) (*Plan, error) {
	panic("contract only")
}

// Estimate is the work that a plan is expected to do.
type Estimate struct {
	// Rows counts rows read, not rows returned.
	Rows float64
	// Cost is the planner's own figure, where it gives one.
	Cost float64
	// Table is the one that is read most; nil if the plan reads none.
	Table *schema.Table
}

// Estimate returns the work of giving the first limit rows, or all rows where
// limit is zero.
func (p *Plan) Estimate(limit int64) Estimate { panic("contract only") }

// Keyed reports whether the plan's work is small whatever its constants are:
// each table is reached by equality on an index, or is small.
func (p *Plan) Keyed() bool { panic("contract only") }

// Shown is the estimate that a client may learn: Rows, or only its order of
// magnitude where the statement reads protected data.
func (e Estimate) Shown(protected bool) float64 { panic("contract only") }

// Check returns nil, or a *policy.Refusal with the estimate, the budget, the
// table and a way to narrow the query. It names only what access shows.
func (e Estimate) Check(limits policy.Limits, access *policy.Access, protected bool) error {
	panic("contract only")
}
