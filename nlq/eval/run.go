package eval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy/schema"
)

// ErrMaxCost ends a run whose next model call could pass Options.MaxCost.
var ErrMaxCost = errors.New("stopped before passing --max-cost")

const mostPasses = 100

// Options say how to run a set.
type Options struct {
	User  string
	Model nlq.Config
	// Gold sends the gold SQL in place of the model's. That tests the gate and the scorer, and is not accuracy.
	Gold bool
	// Replay, if set, is a recording whose replies stand in for the model.
	Replay *Report
	// Judge has a model say whether each answer means the same as the gold.
	Judge bool
	// Flagged includes the questions that have flags.
	Flagged bool
	// Passes and Parallel are at least 1.
	Passes, Parallel int
	// MaxCost bounds the dollars of the whole run, resumed results included; zero for no limit.
	MaxCost float64
	// Journals receive each result. A result that all of them already hold is not asked for again.
	Journals []*Journal
	// Progress, if set, is called after each result, one call at a time.
	Progress func(Progress)
}

// Progress says how far a run has come.
type Progress struct {
	Done, Total, Right int
	Dollars            float64
}

// Validate reports options that cannot work.
func (o Options) Validate() error {
	live := !o.Gold && o.Replay == nil
	switch {
	case o.Passes < 1 || o.Passes > mostPasses:
		return fmt.Errorf("--passes must be from 1 to %d", mostPasses)
	case o.Parallel < 1:
		return errors.New("--parallel must be at least 1")
	case !(o.MaxCost >= 0):
		return errors.New("--max-cost must be a sum in dollars, such as 2.50")
	case o.Replay != nil && !o.Replay.Recording:
		return errors.New("the file to replay holds no replies; give one that --record wrote")
	case live && o.Model.Name == "":
		return errors.New("no model is configured; set OPENAI_API_KEY or add a model block, or use --gold or --replay")
	case live && o.MaxCost > 0 && !o.Model.Priced():
		return errors.New("--max-cost needs the model's prices; set model.price in the configuration")
	}
	return nil
}

// Header returns the description of a run that starts now.
func (o Options) Header(database string) Header {
	h := Header{
		Format: format, Version: version, Started: time.Now().UTC().Truncate(time.Second),
		Source: FromModel, Model: o.Model.Name, User: o.User, Database: database,
	}
	if o.Gold {
		h.Source, h.Model = FromGold, ""
	} else if o.Replay != nil {
		h.Source, h.Model = FromReplay, o.Replay.Model
	}
	return h
}

// runner is one run in progress.
type runner struct {
	options Options
	budget  *budget

	mu       sync.Mutex
	progress Progress
	results  map[turn]Result
}

// Run asks each question and scores its answer. If it ends early, it returns the error with a report of the
// results so far, if there are any.
func (e Evaluator) Run(ctx context.Context, questions []Question, options Options) (*Report, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	report := &Report{Header: options.Header(e.Database)}
	trials, skipped, err := e.plan(ctx, questions, options)
	if err != nil {
		return nil, err
	}
	r := &runner{options: options, results: map[turn]Result{}, progress: Progress{Total: len(trials)}}
	pending := slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool {
		result, ok := held(options.Journals, t.result.turn())
		if ok {
			r.note(result)
		}
		return ok
	})
	r.budget = newBudget(options.MaxCost - r.progress.Dollars)

	// A failure stops new questions, and lets those that are under way, and paid for, finish.
	group, stopping := errgroup.WithContext(ctx)
	group.SetLimit(options.Parallel)
	for _, t := range pending {
		group.Go(func() error {
			if stopping.Err() != nil {
				return ctx.Err()
			}
			return r.try(ctx, t)
		})
	}
	err = group.Wait()
	for _, t := range trials {
		if result, ok := r.results[t.result.turn()]; ok {
			report.Results = append(report.Results, result)
		}
	}
	if report.Results == nil {
		return nil, err
	}
	report.Summary = summarise(report.Results)
	report.Summary.Skipped, report.Summary.Unfinished = skipped, len(trials)-len(report.Results)
	return report, err
}

// plan lists the trials, and counts the questions that are left out by the reason.
func (e Evaluator) plan(ctx context.Context, questions []Question, options Options) ([]*trial, map[string]int, error) {
	recorded := map[turn]*Result{}
	if options.Replay != nil {
		for i, result := range options.Replay.Results {
			recorded[result.turn()] = &options.Replay.Results[i]
		}
	}
	var trials []*trial
	skipped := map[string]int{}
	venues, err := e.venues(ctx, questions)
	if err != nil {
		return nil, nil, err
	}
	for _, q := range questions {
		v := venues[q.Database]
		if options.Gold {
			v.asked = v.gold
		}
		if reason := skipReason(q, v.engine, options); reason != "" {
			skipped[reason]++
			continue
		}
		for pass := 1; pass <= options.Passes; pass++ {
			t := &trial{venue: v, translator: e.Translator, options: options, question: q, result: Result{
				ID: q.ID, Pass: pass, Version: q.version(), Question: q.Text, Category: q.Category, Expect: q.Expect,
			}}
			if t.recorded = recorded[t.result.turn()]; t.recorded == nil && options.Replay != nil {
				return nil, nil, fmt.Errorf(
					"the recording lacks pass %d of question %s as it is written now; record it again", pass, q.ID)
			}
			trials = append(trials, t)
		}
	}
	if trials == nil {
		return nil, nil, fmt.Errorf("there is no question to score (left out: %s)", counted(skipped))
	}
	return trials, skipped, nil
}

func skipReason(q Question, engine schema.Engine, options Options) string {
	switch {
	case len(q.Flags) > 0 && !options.Flagged && !options.Gold:
		return "flagged"
	case q.Expect != Answer && options.Gold:
		return "expecting no SQL"
	case q.Expect == Answer && len(q.Gold[engine]) == 0:
		return "without gold for " + string(engine)
	}
	return ""
}

func (r *runner) try(ctx context.Context, t *trial) error {
	if r.options.MaxCost > 0 && !r.options.Gold && r.options.Replay == nil {
		// The judge has a question's budget of its own.
		most := (1 + count(r.options.Judge)) * r.options.Model.QuestionDollars()
		dollars := r.budget.hold(most)
		defer func() { r.budget.settle(dollars, t.result.Spent.Dollars) }()
		if dollars == 0 {
			return ErrMaxCost
		} else if dollars < most {
			t.dollars = dollars
		}
	}
	if err := t.run(ctx); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note(t.result)
	if r.options.Progress != nil {
		r.options.Progress(r.progress)
	}
	var err error
	for _, journal := range r.options.Journals {
		err = errors.Join(err, journal.append(t.result))
	}
	return err
}

func (r *runner) note(result Result) {
	result.Replies = nil
	r.results[result.turn()] = result
	r.progress.Done++
	r.progress.Right += int(count(result.Right))
	r.progress.Dollars += result.Spent.Dollars
}
