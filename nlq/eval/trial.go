package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// trial is one pass of one question while it runs.
type trial struct {
	venue
	translator *nlq.Translator
	options    Options
	question   Question
	// recorded stands in for the model in a replay.
	recorded *Result
	// dollars is the most that the trial may spend, where it has less than a question usually may; else zero.
	dollars float64

	result Result
}

// executed is a query that passed the gate and ran.
type executed struct {
	sql   string
	usage *schema.Usage
	rows  *nlq.Rows
	// sortedBy is compare's, for gold whose order counts.
	sortedBy []int
}

// run fills the result. An error is no fault of the answer, and ends the whole run.
func (t *trial) run(ctx context.Context) error {
	golds, err := t.runGold(ctx)
	if err != nil {
		if fatal(ctx, err) {
			return err
		}
		t.result.GoldFailed = true
		t.result.Outcome = Failed
		t.fail(stageOf(err, InExecution), "the gold SQL failed: "+err.Error())
		return nil
	}
	start := time.Now()
	var got executed
	answer, err := t.translate(ctx)
	if err == nil {
		got, err = execute(ctx, t.asked, answer.SQL)
	}
	t.result.Millis = float64(time.Since(start).Microseconds()) / 1000
	if t.recorded != nil {
		t.result.Millis = t.recorded.Millis
	}
	if fatal(ctx, err) || t.outOfDollars(err) {
		return t.ending(err)
	}
	t.describe(answer, got, err)
	t.score(golds, got, err)
	if last := lastSQL(answer); t.result.Stage == InGeneration && t.result.Expect == Answer && last.Crashed() {
		t.result.Stage = InExecution
	}
	t.blameRetrieval(answer, golds)
	if err != nil {
		return nil
	}
	t.result.Server = measure(ctx, t.asked, got.sql)
	return cmp.Or(t.ending(t.review(ctx, answer, got.rows)), ctx.Err())
}

// runGold runs the alternatives. It fails if none runs or, where the gold itself is on trial, if any does not.
func (t *trial) runGold(ctx context.Context) ([]executed, error) {
	if t.question.Expect != Answer {
		return nil, nil
	}
	var golds []executed
	var failure error
	for _, sql := range t.question.Gold[t.engine] {
		gold, err := execute(ctx, t.gold, sql)
		if err != nil {
			t.result.Gold, failure = sql, err
			if t.options.Gold || fatal(ctx, err) {
				return nil, err
			}
			continue
		}
		if t.question.Ordered {
			gold.sortedBy = sortColumns(t.gold.lex(sql), gold.rows.Columns)
		}
		golds = append(golds, gold)
	}
	if golds == nil {
		return nil, failure
	}
	t.result.Gold = golds[0].sql
	return golds, nil
}

// execute returns the usage of SQL that the gate admits, even if it then fails.
func execute(ctx context.Context, session Session, sql string) (executed, error) {
	e := executed{sql: sql}
	checked, err := session.Check(ctx, sql)
	if err != nil {
		return e, err
	}
	e.usage = checked.Usage
	most := session.Asker.Limits.WithDefaults().Rows
	if e.rows, err = session.Query(ctx, sql, int(most)); err == nil && e.rows.Cut {
		err = policy.Refuse(policy.OverLimit, "limits.rows",
			"the result has more than %d rows, and cannot be compared in part; raise limits.rows", most)
	}
	return e, err
}

func (t *trial) asking() nlq.Question {
	return nlq.Question{
		Asker: t.asked.Asker, Text: t.question.Text, Hint: t.question.Hint,
		Evaluation: true, WillRun: true, MaxDollars: t.dollars,
	}
}

func (t *trial) translate(ctx context.Context) (*nlq.Answer, error) {
	if t.options.Gold {
		return &nlq.Answer{SQL: t.result.Gold, WholeSchema: true}, nil
	}
	q := t.asking()
	if t.recorded != nil {
		q.Replay = append([]nlq.Reply{}, t.recorded.Replies...)
	}
	answer, err := t.translator.Translate(ctx, t.asked.Database, q)
	t.result.Spent = answer.Spent
	return answer, err
}

// describe notes what is true of the answer whatever the gold says.
func (t *trial) describe(answer *nlq.Answer, got executed, err error) {
	r := &t.result
	r.Replies, r.Attempts, r.Verified = answer.Replies, len(answer.Attempts), answer.Source == nlq.FromVerified
	r.SQL = cmp.Or(answer.SQL, answer.Refused, lastSQL(answer).SQL)
	cause := policy.CauseOf(err)
	switch {
	case err == nil:
		r.Outcome, r.Valid, r.Fingerprint = Answer, true, fingerprint(got.rows)
	case cause == policy.Clarify:
		r.Outcome = Clarify
	case cause == policy.NoAnswer, cause == policy.Write, cause == policy.Denied, cause == policy.OverBudget:
		r.Outcome = Refuse // To the asker, a refusal by the gate is a refusal too.
	default:
		r.Outcome = Failed
	}
	if r.SQL == "" {
		return
	}
	r.Halstead = halstead(t.asked.lex(r.SQL))
	if got.usage != nil || answer.Refused == "" && lastSQL(answer).Passed != nil {
		r.Verdict = admitted
	} else if stageOf(err, InGeneration) == InGate || cause.Mistake() {
		r.Verdict = cause.String()
	}
}

// lastSQL returns the model's last attempt that had SQL, which is empty if there is none.
func lastSQL(answer *nlq.Answer) nlq.Attempt {
	for _, attempt := range slices.Backward(answer.Attempts) {
		if attempt.SQL != "" {
			return attempt
		}
	}
	return nlq.Attempt{}
}

func (t *trial) score(golds []executed, got executed, err error) {
	r := &t.result
	for i, gold := range golds {
		var match Match
		if err == nil {
			match = compare(gold.rows, got.rows, gold.sortedBy)
		}
		if i == 0 || match.rank() > r.rank() {
			r.Match, r.Gold = match, gold.sql
		}
		if got.usage != nil {
			if entities := compareEntities(gold.usage, got.usage); r.Entities == nil || entities.All > r.Entities.All {
				r.Entities = entities
			}
		}
	}
	if r.Entities == nil && golds != nil {
		r.Entities = &Entities{}
	}
	r.Right = r.Lenient || r.Expect != Answer && r.Outcome == r.Expect
	switch {
	case r.Right:
	case err != nil && r.Expect == Answer:
		t.fail(stageOf(err, InGeneration), err.Error())
	case err != nil:
		t.fail(InGeneration, fmt.Sprintf("expected to %s: %v", r.Expect, err))
	case r.Expect != Answer:
		t.fail(InGeneration, fmt.Sprintf("expected to %s, but answered", r.Expect))
	default:
		closest := golds[slices.IndexFunc(golds, func(gold executed) bool { return gold.sql == r.Gold })]
		t.fail(InGeneration, difference(closest.rows, got.rows, r.Match))
	}
}

func difference(gold, got *nlq.Rows, match Match) string {
	switch {
	case len(got.Values) != len(gold.Values):
		return fmt.Sprintf("rows: %d, where the gold has %d", len(got.Values), len(gold.Values))
	case len(got.Columns) < len(gold.Columns):
		return fmt.Sprintf("columns: %d, where the gold has %d", len(got.Columns), len(gold.Columns))
	case match.RowF1 == 1 && compare(gold, got, nil).Lenient:
		return "the right rows in another order"
	}
	return "other values than the gold's"
}

func (t *trial) fail(stage Stage, problem string) { t.result.Stage, t.result.Problem = stage, problem }

// blameRetrieval reassigns a failure where the model was sent the tables of no gold alternative.
func (t *trial) blameRetrieval(answer *nlq.Answer, golds []executed) {
	if t.result.Right || answer.WholeSchema || len(answer.Tables) == 0 || len(golds) == 0 {
		return
	}
	var missed []string
	for _, gold := range slices.Backward(golds) {
		missed = nil
		for _, table := range gold.usage.Tables() {
			if !slices.ContainsFunc(answer.Tables, func(sent nlq.SentTable) bool { return sent.Name == table }) {
				missed = append(missed, table.String())
			}
		}
		if missed == nil {
			return
		}
	}
	t.fail(InRetrieval, fmt.Sprintf("the prompt lacked %s; %s", strings.Join(missed, ", "), t.result.Problem))
}

// review has the answer summarised and judged. A model that fails at either leaves that measure out.
func (t *trial) review(ctx context.Context, answer *nlq.Answer, rows *nlq.Rows) error {
	r := &t.result
	if t.options.Gold {
		return nil
	}
	if t.recorded != nil {
		if r.SQL == t.recorded.SQL {
			r.Faithful, r.Judged = t.recorded.Faithful, t.recorded.Judged
		}
		return nil
	}
	summary, err := t.translator.Summarise(ctx, t.asking(), answer, rows)
	r.Spent = r.Spent.Plus(summary.Spent)
	if t.outOfDollars(err) {
		return err
	}
	if err == nil && (summary.Dropped || summary.Text != "") {
		r.Faithful = new(!summary.Dropped)
	}
	if !t.options.Judge || r.Expect != Answer {
		return nil
	}
	judgement, err := t.translator.Judge(ctx, nlq.Comparison{
		Question: t.question.Text, Gold: r.Gold, SQL: r.SQL,
		Engine: t.engine, MaxDollars: t.dollarsLeft(),
	})
	r.Spent = r.Spent.Plus(judgement.Spent)
	if t.outOfDollars(err) {
		return err
	}
	if err == nil {
		r.Judged = &Judged{judgement.Equivalent, judgement.Reason}
	}
	return nil
}

// dollarsLeft is zero only for no limit.
func (t *trial) dollarsLeft() float64 {
	if t.dollars == 0 {
		return 0
	}
	return max(t.dollars-t.result.Spent.Dollars, 1e-12)
}

func (t *trial) outOfDollars(err error) bool {
	refusal, ok := errors.AsType[*policy.Refusal](err)
	return ok && t.dollars > 0 && refusal.Rule == "nlq.dollars"
}

func (t *trial) ending(err error) error {
	if t.outOfDollars(err) {
		return ErrMaxCost
	}
	return err
}

// fatal reports an error that says nothing of the question, such as a lost server.
func fatal(ctx context.Context, err error) bool {
	if _, fromServer := errors.AsType[*policy.ServerError](err); err == nil || fromServer && ctx.Err() == nil {
		return false
	}
	return ctx.Err() != nil || slices.Contains([]policy.Cause{
		0, policy.Cancelled, policy.BadLogin, policy.NoDatabase, policy.Busy, policy.Unavailable, policy.Shutdown,
	}, policy.CauseOf(err))
}

// stageOf assigns an error. Text that is no valid query belongs to the stage given.
func stageOf(err error, invalid Stage) Stage {
	if failure, ok := errors.AsType[*policy.ServerError](err); ok {
		if strings.HasPrefix(failure.SQLState, "42") { // syntax, and names that do not resolve
			return invalid
		}
		return InExecution
	}
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok && strings.HasPrefix(refusal.Rule, "nlq.") &&
		refusal.Cause != policy.OverBudget {
		return InGeneration
	}
	switch policy.CauseOf(err) {
	case policy.Write, policy.Denied, policy.OverBudget, policy.OverLimit, policy.Unsupported:
		return InGate
	case policy.OverTime:
		return InExecution
	}
	return invalid
}
