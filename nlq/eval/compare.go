package eval

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/nlq"
)

// Match says how a result compares with a gold result.
type Match struct {
	// Strict is the same rows, each as often, with the same columns in the same places. Names do not count.
	Strict bool `json:"strict"`
	// Lenient also allows further columns, and any order of columns.
	Lenient  bool    `json:"lenient"`
	RowF1    float64 `json:"row_f1"`
	ColumnF1 float64 `json:"column_f1"`
}

func (m Match) rank() float64 {
	return 8*count(m.Strict) + 4*count(m.Lenient) + m.RowF1 + m.ColumnF1
}

// mostRetreats bounds the search for a pairing of columns, which many look-alike columns would make endless.
const mostRetreats = 200

// comparison pairs a result's columns with the gold's.
type comparison struct {
	gold, got []*column
	// sortedBy lists the gold columns whose values must come in the gold's order.
	sortedBy []int
	retreats int
}

// compare scores a result. Rows that tie on the gold columns in sortedBy may come in any order.
func compare(gold, got *nlq.Rows, sortedBy []int) Match {
	c := comparison{gold: columnsOf(gold), got: columnsOf(got), sortedBy: sortedBy}
	var m Match
	var pairs []int
	if len(gold.Values) == len(got.Values) && len(c.gold) <= len(c.got) {
		rows := bothSides{make([]int, len(gold.Values)), make([]int, len(got.Values))}
		if pairs, m.Lenient = c.pair(nil, rows); m.Lenient {
			m.Strict = len(c.gold) == len(c.got) && slices.IsSorted(pairs)
		}
	}
	if !m.Lenient {
		pairs = c.pairLoosely()
	}
	rows := bothSides{make([]int, len(gold.Values)), make([]int, len(got.Values))}
	paired := 0
	for i, j := range pairs {
		if j >= 0 {
			paired++
			rows = rows.refine(c.gold[i], c.got[j])
		}
	}
	m.ColumnF1 = f1(paired, len(c.gold), len(c.got))
	if paired > 0 {
		m.RowF1 = f1(overlap(rows.gold, rows.got), len(rows.gold), len(rows.got))
	}
	return m
}

// bothSides numbers the rows of two results. Rows that agree on the columns so far have the same number.
type bothSides struct{ gold, got []int }

func (b bothSides) refine(gold, got *column) bothSides {
	type row struct {
		before int
		value  string
	}
	numbers := map[row]int{}
	renumber := func(before []int, values []string) []int {
		after := make([]int, len(before))
		for i, value := range values {
			r := row{before[i], value}
			if _, ok := numbers[r]; !ok {
				numbers[r] = len(numbers)
			}
			after[i] = numbers[r]
		}
		return after
	}
	return bothSides{renumber(b.gold, gold.against(got)), renumber(b.got, got.against(gold))}
}

// pair finds a column for each remaining gold column, such that the rows are equal. It tries the leftmost first,
// so columns that are in their places stay there.
func (c *comparison) pair(pairs []int, rows bothSides) ([]int, bool) {
	i := len(pairs)
	if i == len(c.gold) {
		return pairs, true
	}
	for j, got := range c.got {
		if slices.Contains(pairs, j) || c.retreats > mostRetreats {
			continue
		}
		if slices.Contains(c.sortedBy, i) && !slices.Equal(c.gold[i].against(got), got.against(c.gold[i])) {
			continue
		}
		if next := rows.refine(c.gold[i], got); overlap(next.gold, next.got) == len(next.gold) {
			if all, ok := c.pair(append(pairs, j), next); ok {
				return all, true
			}
			c.retreats++
		}
	}
	return nil, false
}

// pairLoosely gives each gold column the free column that shares most values with it, or -1. They must share
// half of the shorter one's values, or their name.
func (c *comparison) pairLoosely() []int {
	pairs := make([]int, 0, len(c.gold))
	for _, gold := range c.gold {
		best, most := -1, -1
		for j, got := range c.got {
			if slices.Contains(pairs, j) {
				continue
			}
			shared := overlap(gold.against(got), got.against(gold))
			alike := shared > 0 && 2*shared >= min(len(gold.values), len(got.values))
			if shared > most && (alike || strings.EqualFold(gold.name, got.name)) {
				best, most = j, shared
			}
		}
		pairs = append(pairs, best)
	}
	return pairs
}

// overlap counts the members that two bags share.
func overlap[T comparable](a, b []T) int {
	left := make(map[T]int, len(a))
	for _, member := range a {
		left[member]++
	}
	shared := 0
	for _, member := range b {
		if left[member] > 0 {
			left[member]--
			shared++
		}
	}
	return shared
}

// f1 is the harmonic mean of precision and recall; 1 where nothing is wanted and nothing is given.
func f1(shared, wanted, given int) float64 {
	if wanted+given == 0 {
		return 1
	}
	return 2 * float64(shared) / float64(wanted+given)
}

// fingerprint is equal for results that hold the same rows, in any order of rows and columns.
func fingerprint(rows *nlq.Rows) string {
	columns := columnsOf(rows)
	lines := make([]string, len(rows.Values))
	for i := range lines {
		cells := make([]string, len(columns))
		for j, c := range columns {
			cells[j] = strconv.Quote(c.spell(unrounded)[i])
		}
		slices.Sort(cells)
		lines[i] = strings.Join(cells, "")
	}
	slices.Sort(lines)
	return digest(lines...)
}
