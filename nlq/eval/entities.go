package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// Entities holds the F1 of what a query names against what the gold names.
type Entities struct {
	Tables     float64 `json:"tables"`
	Columns    float64 `json:"columns"`
	Conditions float64 `json:"conditions"`
	Aggregates float64 `json:"aggregates"`
	// All pools the four kinds.
	All float64 `json:"all"`
}

func compareEntities(gold, got *schema.Usage) *Entities {
	e := &Entities{}
	wanted, given := entitiesOf(gold), entitiesOf(got)
	var allShared, allWanted, allGiven int
	for i, score := range []*float64{&e.Tables, &e.Columns, &e.Conditions, &e.Aggregates} {
		shared := overlap(wanted[i], given[i])
		*score = f1(shared, len(wanted[i]), len(given[i]))
		allShared += shared
		allWanted += len(wanted[i])
		allGiven += len(given[i])
	}
	e.All = f1(allShared, allWanted, allGiven)
	return e
}

// entitiesOf lists a query's tables, columns, conditions and aggregates, each once, and without its aliases.
func entitiesOf(usage *schema.Usage) [4][]string {
	var tables, columns, conditions, aggregates []string
	name := func(c schema.SourceColumn) string { return c.Table.String() + "." + strings.ToLower(c.Column) }
	for _, table := range usage.Tables() {
		tables = append(tables, table.String())
	}
	for _, column := range usage.Columns {
		columns = append(columns, column.Table.String()+"."+column.Column)
	}
	for _, block := range usage.Blocks {
		for _, join := range block.Joins {
			conditions = append(conditions, fmt.Sprint(distinct([]string{name(join.Left), name(join.Right)})))
		}
		for _, f := range block.Filters {
			conditions = append(conditions, fmt.Sprintf("%s %s %q", name(f.Column), f.Operator, distinct(f.Values)))
		}
		for _, aggregate := range block.Aggregates {
			var arguments []string
			for _, column := range aggregate.Columns {
				arguments = append(arguments, name(column))
			}
			aggregates = append(aggregates, fmt.Sprint(aggregate.Function, aggregate.Distinct, distinct(arguments)))
		}
	}
	return [4][]string{tables, distinct(columns), distinct(conditions), distinct(aggregates)}
}

func distinct(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
