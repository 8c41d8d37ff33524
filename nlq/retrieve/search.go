package retrieve

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice/sluice/policy/schema"
)

const (
	// bytesPerToken is low, because names and types split into many tokens.
	bytesPerToken = 3
	// A search sends at most a quarter of a schema's columns, but may always send leastColumns.
	leastColumns = 40
	// Tables that score at least wholeScore of the best are sent whole, until they fill wholeShare of the budget.
	wholeScore = 0.6
	wholeShare = 0.6
	// The budget counts as full once mostMisses tables have not fitted.
	mostMisses = 8
	// leastScore is the part of the best score under which a table is not worth its tokens.
	leastScore = 0.05
	// A table that is not sent whole still has its essentialMatches best columns, of at least essentialScore.
	essentialMatches = 4
	essentialScore   = 0.2
)

// Match is one table to send.
type Match struct {
	Table *schema.Table
	// Score is relative to the best table's, which is 1.
	Score float64
	// Columns are those to send, in the table's order. The likeliest tables have all of theirs; the others have
	// their keys and what the question matches.
	Columns []schema.Column
}

// Search returns the tables that a question most likely needs, the best first, within about so many tokens for
// their names, types, descriptions and values. If nothing resembles the question, it returns the most central tables.
//
// An error is the embedder's. The matches are then those found by words alone, and still good to use.
func (x *Index) Search(ctx context.Context, question string, tokens int) ([]Match, error) {
	s := x.score(question)
	err := x.addMeaning(ctx, question, s.tables)
	ranked := rank(s.tables)
	p := packer{
		Index: x, scores: s, sent: make([]bool, len(x.owner)),
		budget: size{tokens: tokens, columns: max(x.columns/4, leastColumns)},
	}
	p.pack(ranked)

	var matches []Match
	for _, id := range p.order {
		table := x.tables[id]
		match := Match{Table: table.Table, Score: float64(s.tables[id] / s.tables[ranked[0]])}
		for i, column := range table.Columns {
			if p.sent[int(table.element)+1+i] {
				match.Columns = append(match.Columns, column)
			}
		}
		matches = append(matches, match)
	}
	return matches, err
}

// rank lists the tables that are worth sending, the best first.
func rank(scores []float32) []int32 {
	var best float32
	for _, score := range scores {
		best = max(best, score)
	}
	var ranked []int32
	for i, score := range scores {
		if score > best*leastScore {
			ranked = append(ranked, int32(i))
		}
	}
	slices.SortFunc(ranked, func(a, b int32) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b))
	})
	return ranked
}

type size struct{ tokens, columns int }

func (s size) times(share float64) size {
	return size{int(float64(s.tokens) * share), int(float64(s.columns) * share)}
}

// packer fills one search's budget.
type packer struct {
	*Index
	scores       scores
	budget, used size
	sent         []bool // by element
	order        []int32
}

func (p *packer) pack(ranked []int32) {
	misses := 0
	for i, table := range ranked {
		if !p.take(table, p.essentials(table), p.budget) && i == 0 {
			p.takeEach(table, p.budget.times(wholeShare)) // The best table is never left out for being wide.
		}
		if !p.chosen(table) {
			if misses++; misses > mostMisses {
				break
			}
			continue
		}
		if p.scores.tables[table] >= wholeScore*p.scores.tables[ranked[0]] {
			p.take(table, p.byMatch(table), p.budget.times(wholeShare))
		}
	}
	for _, table := range p.order {
		p.takeEach(table, p.budget)
	}
}

func (p *packer) chosen(table int32) bool { return p.sent[p.tables[table].element] }

// byMatch lists a table's columns: those that the question matches, the best first, then keys, then the rest.
func (p *packer) byMatch(table int32) []int32 {
	columns := make([]int32, len(p.tables[table].Columns))
	for i := range columns {
		columns[i] = p.tables[table].element + 1 + int32(i)
	}
	worth := func(column int32) float32 {
		if p.isKey[column] {
			return p.scores.elements[column] + inColumnName
		}
		return p.scores.elements[column]
	}
	slices.SortStableFunc(columns, func(a, b int32) int { return cmp.Compare(worth(b), worth(a)) })
	return columns
}

// essentials lists the columns without which a table is of no use: its keys, its best matches, and its first
// text column, which most often names the row.
func (p *packer) essentials(table int32) []int32 {
	var columns []int32
	entry, matched, named := p.tables[table], 0, false
	for _, column := range p.byMatch(table) {
		switch {
		case p.isKey[column]:
		case matched < essentialMatches && p.scores.elements[column] >= essentialScore:
			matched++
		case !named && entry.Columns[column-entry.element-1].Class == schema.Text:
			named = true
		default:
			continue
		}
		columns = append(columns, column)
	}
	if columns == nil && len(entry.Columns) > 0 {
		return []int32{entry.element + 1}
	}
	return columns
}

// takeEach sends as many of a table's columns as fit within the limit.
func (p *packer) takeEach(table int32, limit size) {
	for _, column := range p.byMatch(table) {
		p.take(table, []int32{column}, limit)
	}
}

// take sends a table with these columns, if they all fit within the limit.
func (p *packer) take(table int32, columns []int32, limit size) bool {
	used, header := p.used, p.tables[table].element
	if !p.sent[header] {
		used.tokens += int(p.tokens[header])
	}
	for _, column := range columns {
		if !p.sent[column] {
			used.tokens += int(p.tokens[column])
			used.columns++
		}
	}
	if used != p.used && (used.tokens > limit.tokens || used.columns > limit.columns) {
		return false
	}
	if !p.sent[header] {
		p.order = append(p.order, table)
	}
	p.used, p.sent[header] = used, true
	for _, column := range columns {
		p.sent[column] = true
	}
	return true
}
