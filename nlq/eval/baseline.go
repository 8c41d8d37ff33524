package eval

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Pairing compares a run with an earlier one, on the questions that both have. A question counts as right in a run
// if most of its passes were.
type Pairing struct {
	Header `json:"run"`
	Paired int `json:"paired"`
	// Unpaired counts the questions that only one run has.
	Unpaired int     `json:"unpaired"`
	Before   float64 `json:"score_before"`
	After    float64 `json:"score_after"`
	Fixed    []Flip  `json:"fixed"`
	Broken   []Flip  `json:"broken"`
	// P is McNemar's exact two-sided p-value.
	P float64 `json:"mcnemar_p"`
}

// Flip is a question that is right in just one of two runs.
type Flip struct {
	ID       string `json:"id"`
	Question string `json:"question"`
	// Before and After are the SQL of each run or, without SQL, its outcome.
	Before string `json:"before"`
	After  string `json:"after"`
}

// Pair sets the report's Baseline.
func (r *Report) Pair(baseline *Report) error {
	p := &Pairing{Header: baseline.Header, Fixed: []Flip{}, Broken: []Flip{}}
	before, after := byQuestion(baseline.Results), byQuestion(r.Results)
	for _, id := range slices.Sorted(maps.Keys(after)) {
		if before[id] == nil {
			continue
		}
		was, is := typical(before[id]), typical(after[id])
		p.Paired++
		p.Before += count(was.Right)
		p.After += count(is.Right)
		if flip := (Flip{id, is.Question, was.Reply(), is.Reply()}); is.Right && !was.Right {
			p.Fixed = append(p.Fixed, flip)
		} else if was.Right && !is.Right {
			p.Broken = append(p.Broken, flip)
		}
	}
	if p.Paired == 0 {
		return errors.New("the baseline has none of this run's question ids; give a run of the same set")
	}
	p.Unpaired = len(before) + len(after) - 2*p.Paired
	p.Before /= float64(p.Paired)
	p.After /= float64(p.Paired)
	p.P = mcNemar(len(p.Fixed), len(p.Broken))
	r.Baseline = p
	return nil
}

// typical returns a pass that went as most did. A tie counts as wrong.
func typical(passes []Result) Result {
	var right float64
	for _, r := range passes {
		right += count(r.Right)
	}
	mostly := 2*right > float64(len(passes))
	return passes[slices.IndexFunc(passes, func(r Result) bool { return r.Right == mostly })]
}

// Reply is the SQL or, without any, the outcome in brackets.
func (r Result) Reply() string {
	if r.SQL != "" {
		return r.SQL
	}
	return "(" + string(r.Outcome) + ")"
}

// Verdict returns why the run should fail a build: gold that is not all right, a score under the threshold, or more
// questions broken than fixed, with a p-value of at most significance.
func (r *Report) Verdict(threshold, significance float64) error {
	var reasons []error
	score := r.Summary.Score.Value
	if r.Source == FromGold && score < 1 {
		reasons = append(reasons, fmt.Errorf("the gold SQL scored %s, and must score 100%%", percent(score)))
	}
	if score < threshold {
		reasons = append(reasons, fmt.Errorf("the score of %s is under --threshold %v", percent(score), threshold))
	}
	if p := r.Baseline; p != nil && len(p.Broken) > len(p.Fixed) && p.P <= significance {
		reasons = append(reasons, fmt.Errorf("regression against the baseline: %d broken and %d fixed (p = %.3g)",
			len(p.Broken), len(p.Fixed), p.P))
	}
	return errors.Join(reasons...)
}
