package cost

import (
	"math"
	"slices"

	"github.com/sluice/sluice/policy/schema"
)

const (
	// all stands for every row. Each figure is held below it, so that no product overflows.
	all = 1e18
	// recursions is how often a recursive term is taken to run. No planner knows.
	recursions = 10
)

// KeyedRows is the most that a Keyed plan reads.
const KeyedRows = 10_000

// Plan is an engine-neutral plan. It is immutable.
type Plan struct {
	root    *step
	cost    float64
	catalog *schema.Catalog
	// folded is set where the planner left out work because of this run's constants.
	folded bool
}

// step is one operation. Its figures are for one run to the last row.
type step struct {
	// rows is what it gives; reads is what it examines itself, inputs apart.
	rows, reads float64
	// table is what it reads, if the catalog has it; scan is set for any table.
	table *schema.Table
	scan  bool
	// unique is set on a scan by equality on a whole unique key.
	unique bool
	// replay is set where it reads rows that were counted as they were produced,
	// so that only further passes count.
	replay bool
	// guessed is set where it drops rows at a rate that nobody estimated. Even
	// its first row may then take a whole run.
	guessed bool
	inputs  []input
}

// pace says how a step draws on an input.
type pace uint8

const (
	upFront pace = iota // all of it, before the step's first row
	inStep              // in proportion to the rows that the step gives
	perRow              // run again and again as the step proceeds
	inTurn              // only when the inputs before it are spent
)

// input is a step as another step uses it.
type input struct {
	*step
	pace pace
	// runs is how often one whole run of the user runs it.
	runs float64
	// Each run passes over skip rows, then takes up to take rows.
	skip, take float64
	// kept is set where the first run's result serves the whole statement.
	kept bool
}

func whole(s *step) input    { return input{step: s, pace: upFront, runs: 1, take: all} }
func streamed(s *step) input { return input{step: s, pace: inStep, runs: 1, take: s.rows} }
func appended(s *step) input { return input{step: s, pace: inTurn, runs: 1, take: all} }

func repeated(s *step, runs float64) input {
	return input{step: s, pace: perRow, runs: runs, take: all}
}

func once(s *step) input {
	in := whole(s)
	in.kept = true
	return in
}

// blocking gives its first row only after reading all of s.
func blocking(s *step, rows float64) *step { return &step{rows: rows, inputs: []input{whole(s)}} }

// passing gives the rows of s as they come, and runs the other inputs as well.
func passing(s *step, others ...input) *step {
	return &step{rows: s.rows, inputs: append([]input{streamed(s)}, others...)}
}

// limited is OFFSET and LIMIT.
func limited(s *step, offset, count float64) *step {
	in := streamed(s)
	in.skip, in.take = offset, min(count, s.rows)
	return &step{rows: in.take, inputs: []input{in}}
}

// unsure reports whether the step's rows rest on a guess, its own or an input's.
func (s *step) unsure() bool {
	return s.guessed || slices.ContainsFunc(s.inputs, func(in input) bool { return in.unsure() })
}

// bounded brings a figure from a plan, or a product of them, into range.
func bounded(figure float64) float64 {
	if math.IsNaN(figure) {
		return all
	}
	return min(max(figure, 0), all)
}

// Estimate returns the work of giving the first limit rows, or all rows where
// limit is zero.
func (p *Plan) Estimate(limit int64) Estimate {
	wanted := float64(limit)
	if limit <= 0 {
		wanted = all
	}
	t := tally{catalog: p.catalog, byTable: map[*schema.Table]float64{}}
	t.Cost = p.cost
	t.add(p.root, 1, wanted)
	t.Rows = math.Round(t.Rows)
	return t.Estimate
}

// tally adds up the rows that a plan reads.
type tally struct {
	Estimate
	catalog *schema.Catalog
	byTable map[*schema.Table]float64
}

// add counts the runs of a step, each of which stops after wanted rows.
func (t *tally) add(s *step, runs, wanted float64) {
	share := 1.0
	if wanted < s.rows && !s.guessed {
		share = wanted / s.rows
	}
	passes := runs * share
	if s.replay {
		passes = max(passes-1, 0)
	}
	t.count(s, bounded(passes*s.reads))

	for _, in := range s.inputs {
		inputRuns, take := in.runs, in.take
		switch in.pace {
		case upFront:
		case inStep:
			take *= share
		case perRow:
			inputRuns = max(in.runs*share, min(in.runs, 1))
		case inTurn:
			if share < 1 {
				take = wanted
				if wanted <= 0 {
					continue
				}
				if !in.unsure() {
					wanted -= in.rows
				}
			}
		}
		inputRuns = bounded(runs * inputRuns)
		if in.kept {
			inputRuns = min(inputRuns, 1)
		}
		t.add(in.step, inputRuns, in.skip+take)
	}
}

func (t *tally) count(s *step, rows float64) {
	t.Rows = bounded(t.Rows + rows)
	if !s.scan {
		t.made += rows
	}
	table := s.table
	if table == nil {
		return
	}
	// Users know a partition by its parent. One level names it well enough.
	if len(table.Parents) == 1 && t.catalog.Table(table.Parents[0]) != nil {
		table = t.catalog.Table(table.Parents[0])
	}
	t.byTable[table] += rows
	if t.Table == nil || t.byTable[table] > t.byTable[t.Table] {
		t.Table = table
	}
}

// Keyed reports whether the plan reads at most KeyedRows rows whatever constants
// its columns are compared with: each table is reached by equality on a whole
// unique key, or is small. The number of constants and their types must stay
// as they are.
func (p *Plan) Keyed() bool {
	steps, product := 0.0, 1.0
	var visit func(*step)
	visit = func(s *step) {
		switch {
		case s.scan && s.table == nil:
			product = all
		case s.scan && !s.unique:
			steps++
			product *= max(s.table.Rows, s.reads, 1)
		case s.scan || len(s.inputs) == 0:
			steps++
			product *= max(s.reads, 1)
		}
		for _, in := range s.inputs {
			visit(in.step)
		}
	}
	visit(p.root)
	// At worst every row of each table meets every row of the others.
	return !p.folded && steps*product <= KeyedRows && p.Estimate(0).Rows <= KeyedRows
}

// Ceiling is the most that any plan reads for a plain join of these tables, or
// for one alone, even once they have grown to three times their size.
func Ceiling(tables []*schema.Table) float64 {
	const growth, slack = 3, 1000
	product := 1.0
	for _, table := range tables {
		product = bounded(product * (growth*sizeOf(table) + slack))
	}
	// Each table is read, and each join made, that often at worst.
	return product * float64(2*len(tables)-1)
}

// hasUniqueKey reports whether some unique key consists of columns that pass the test.
func hasUniqueKey(table *schema.Table, test func(column string) bool) bool {
	return table != nil && slices.ContainsFunc(table.Indexes, func(index schema.Index) bool {
		return index.Unique && len(index.Columns) > 0 && every(index.Columns, test)
	})
}

// indexColumns returns the columns of the named index, or nil.
func indexColumns(table *schema.Table, name string) []string {
	if table != nil {
		for _, index := range table.Indexes {
			if index.Name == name {
				return index.Columns
			}
		}
	}
	return nil
}

// sizeOf is a table's rows, and zero for one that the catalog lacks.
func sizeOf(table *schema.Table) float64 {
	if table == nil {
		return 0
	}
	return bounded(table.Rows)
}

func every[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}
