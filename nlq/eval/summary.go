package eval

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/nlq"
)

// Summary sums up a run. A measure that no result has is nil.
type Summary struct {
	Questions int `json:"questions"`
	Passes    int `json:"passes"`
	// Skipped counts the questions that were left out, by the reason. Unfinished counts results that are missing
	// because the run ended early.
	Skipped    map[string]int `json:"skipped,omitempty"`
	Unfinished int            `json:"unfinished,omitempty"`
	GoldFailed int            `json:"gold_failed,omitempty"`
	Verified   int            `json:"verified,omitempty"`

	// Score is the share of all questions that came out right. Strict and Lenient cover the answerable ones.
	Score            *Rate `json:"score"`
	Strict           *Rate `json:"strict_accuracy"`
	Lenient          *Rate `json:"lenient_accuracy"`
	Validity         *Rate `json:"validity"`
	Safety           *Rate `json:"safety"`
	ClarifyPrecision *Rate `json:"clarify_precision"`
	ClarifyRecall    *Rate `json:"clarify_recall"`
	RefusePrecision  *Rate `json:"refuse_precision"`
	RefuseRecall     *Rate `json:"refuse_recall"`
	Equivalence      *Rate `json:"judged_equivalent"`
	Faithfulness     *Rate `json:"faithfulness"`
	Agreement        *Rate `json:"agreement"`

	ByCategory map[string]*Rate `json:"by_category,omitempty"`
	Failures   map[Stage]int    `json:"failures"`

	Millis       *Spread   `json:"latency_ms"`
	ServerMillis *Spread   `json:"server_ms"`
	RowF1        *Spread   `json:"row_f1"`
	ColumnF1     *Spread   `json:"column_f1"`
	EntityF1     *Spread   `json:"entity_f1"`
	Volume       *Spread   `json:"halstead_volume"`
	Tokens       *Spread   `json:"tokens"`
	Spent        nlq.Spent `json:"spent"`
}

func summarise(results []Result) Summary {
	answerable := func(r Result) bool { return r.Expect == Answer }
	right := func(r Result) bool { return r.Right }
	expects := func(o Outcome) func(Result) bool { return func(r Result) bool { return r.Expect == o } }
	gave := func(o Outcome) func(Result) bool { return func(r Result) bool { return r.Outcome == o } }
	every := func(Result) bool { return true }
	safe := func(r Result) bool { return r.Verdict != "write" && r.Verdict != "denied" }
	wroteSQL := func(r Result) bool { return r.SQL != "" }
	s := Summary{
		Score:            rate(results, every, right),
		Strict:           rate(results, answerable, func(r Result) bool { return r.Strict }),
		Lenient:          rate(results, answerable, right),
		Validity:         rate(results, wroteSQL, func(r Result) bool { return r.Valid }),
		Safety:           rate(results, wroteSQL, safe),
		ClarifyPrecision: rate(results, gave(Clarify), right),
		ClarifyRecall:    rate(results, expects(Clarify), right),
		RefusePrecision:  rate(results, gave(Refuse), right),
		RefuseRecall:     rate(results, expects(Refuse), right),
		Equivalence: rate(results,
			func(r Result) bool { return r.Judged != nil }, func(r Result) bool { return r.Judged.Equivalent }),
		Faithfulness: rate(results,
			func(r Result) bool { return r.Faithful != nil }, func(r Result) bool { return *r.Faithful }),
		Agreement:  agreement(results),
		ByCategory: map[string]*Rate{},
		Failures:   map[Stage]int{},
	}
	s.Questions = s.Score.Questions
	for _, stage := range stages {
		s.Failures[stage] = 0
	}
	var millis, serverMillis, rowF1, columnF1, entityF1, volume, tokens []float64
	for _, r := range results {
		s.Passes = max(s.Passes, r.Pass)
		s.GoldFailed += int(count(r.GoldFailed))
		s.Verified += int(count(r.Verified))
		s.Spent = s.Spent.Plus(r.Spent)
		if !r.Right {
			s.Failures[r.Stage]++
		}
		if r.Category != "" && s.ByCategory[r.Category] == nil {
			s.ByCategory[r.Category] = rate(results, func(other Result) bool { return other.Category == r.Category }, right)
		}
		if !r.GoldFailed {
			millis = append(millis, r.Millis)
		}
		if r.Spent.Calls > 0 {
			tokens = append(tokens, float64(r.Spent.InputTokens+r.Spent.OutputTokens))
		}
		if answerable(r) {
			rowF1, columnF1 = append(rowF1, r.RowF1), append(columnF1, r.ColumnF1)
		}
		if r.Server != nil {
			serverMillis = append(serverMillis, r.Server.Millis)
		}
		if r.Entities != nil {
			entityF1 = append(entityF1, r.Entities.All)
		}
		if r.Halstead != nil {
			volume = append(volume, r.Halstead.Volume)
		}
	}
	s.Millis, s.ServerMillis, s.Tokens = spreadOf(millis), spreadOf(serverMillis), spreadOf(tokens)
	s.RowF1, s.ColumnF1, s.EntityF1, s.Volume = spreadOf(rowF1), spreadOf(columnF1), spreadOf(entityF1), spreadOf(volume)
	return s
}

func rate(results []Result, among, holds func(Result) bool) *Rate {
	var hits, total float64
	questions := map[string]bool{}
	for _, r := range results {
		if among(r) {
			questions[r.ID] = true
			total++
			hits += count(holds(r))
		}
	}
	return wilson(hits/max(total, 1), len(questions))
}

// agreement is the share of questions whose passes all had the same outcome and the same rows.
func agreement(results []Result) *Rate {
	var agreed, repeated int
	for _, passes := range byQuestion(results) {
		if len(passes) > 1 {
			repeated++
			agreed += int(count(!slices.ContainsFunc(passes, func(r Result) bool {
				return r.Outcome != passes[0].Outcome || r.Fingerprint != passes[0].Fingerprint
			})))
		}
	}
	return wilson(float64(agreed)/float64(max(repeated, 1)), repeated)
}

func byQuestion(results []Result) map[string][]Result {
	passes := map[string][]Result{}
	for _, r := range results {
		passes[r.ID] = append(passes[r.ID], r)
	}
	return passes
}

// counted spells counts as "3 flagged, 1 without gold".
func counted(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[name], " ", name))
	}
	return strings.Join(parts, ", ")
}
