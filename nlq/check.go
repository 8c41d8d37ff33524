package nlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/nlq/knowledge"
	"github.com/sluice/sluice/nlq/review"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// A trial is short, since the statement then runs again for the asker.
const (
	trialTime = time.Second
	trialRows = 500
)

// problem is a fault in a reply that the model may be able to mend.
type problem struct {
	rule string
	// text holds nothing that the model may not see.
	text     string
	decision decision
	// overBudget is the gate's refusal, where that is the problem.
	overBudget error
	findings   []review.Finding
}

// check passes a decision's SQL through the gate, the review and a trial.
func (j *job) check(ctx context.Context, d *decision, attempt *Attempt) (p *problem, err error) {
	attempt.SQL = d.sql
	defer func() {
		if p != nil {
			p.decision = *d
		}
		if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
			attempt.SQL, attempt.Rule, attempt.Problem = "", refusal.Rule, refusal.Message
			j.answer.Refused = d.sql
		}
	}()
	checked, err := j.db.Check(ctx, d.sql)
	if err == nil {
		err = j.checkRowSecurity(checked.Usage)
	}
	if err != nil {
		return j.classify(err, d.sql)
	}
	d.sql = knowledge.TrimSQL(checked.SQL)
	attempt.Passed, attempt.ScanRows = []string{"guard", "cost"}, checked.ScanRows
	visible := j.g.access.Visible()
	if c := j.costly(); c != nil && review.Narrows(j.asked(), c.decision.sql, d.sql, checked.Usage, visible) {
		return nil, c.overBudget
	}
	if p := j.review(ctx, checked.Usage, d, attempt); p != nil {
		return p, nil
	}
	if j.q.WillRun {
		if p, err := j.try(ctx, d.sql, attempt); p != nil || err != nil {
			return p, err
		}
	}
	j.reads = checked.Usage.Tables()
	return nil, nil
}

func (j *job) review(ctx context.Context, usage *schema.Usage, d *decision, attempt *Attempt) *problem {
	findings := review.Statement(usage, review.Facts{
		Catalog:   j.g.access.Visible(),
		Joins:     j.g.words().Joins(),
		Knowledge: j.knowledgeText(),
		AllValues: func(column schema.ColumnName) []string { return j.g.samples.all(ctx, j, column) },
	})
	var open []review.Finding
	var messages []string
	for _, finding := range findings {
		if !j.justified(finding, d) && !slices.Contains(messages, finding.Message) {
			open, messages = append(open, finding), append(messages, finding.Message)
		}
	}
	checks := []string{review.Joins, review.FanOut}
	if j.t.config.Share != ShareSchema {
		checks = append(checks, review.Values)
	}
	for _, check := range checks {
		if !slices.ContainsFunc(open, func(f review.Finding) bool { return f.Check == check }) {
			attempt.Passed = append(attempt.Passed, check)
		}
	}
	if open == nil {
		return nil
	}
	return &problem{rule: "nlq.review." + open[0].Check, text: strings.Join(messages, "; "), findings: open}
}

// justified reports whether the model was told of a finding and has since given
// a reason, which then joins the assumptions.
func (j *job) justified(finding review.Finding, d *decision) bool {
	for _, p := range j.problems {
		if !slices.ContainsFunc(p.findings, func(f review.Finding) bool { return f.Message == finding.Message }) {
			continue
		}
		if d.justification != "" && !slices.Contains(d.assumptions, d.justification) {
			d.assumptions = append(d.assumptions, d.justification)
		}
		return d.justification != "" || slices.ContainsFunc(d.assumptions, func(assumption string) bool {
			about := func(subject string) bool {
				return strings.Contains(strings.ToLower(assumption), strings.ToLower(subject))
			}
			return !slices.Contains(p.decision.assumptions, assumption) && slices.ContainsFunc(finding.Subjects, about)
		})
	}
	return false
}

// try runs the start of a statement and throws the rows away. Only the server's
// complaint about the SQL counts: limits are for the real run to report.
func (j *job) try(ctx context.Context, sql string, attempt *Attempt) (*problem, error) {
	brief, cancel := context.WithTimeout(ctx, trialTime)
	defer cancel()
	_, err := j.db.Query(brief, sql, trialRows)
	if err == nil {
		attempt.Passed = append(attempt.Passed, "trial")
	}
	_, fromServer := errors.AsType[*policy.ServerError](err)
	if brief.Err() != nil || !(fromServer || policy.CauseOf(err).Mistake()) {
		return nil, ctx.Err()
	}
	return j.classify(err, sql)
}

// anyTable reports whether a statement reads a table of some kind, through views too.
func (j *job) anyTable(names []schema.Name, is func(*schema.Table) bool) bool {
	seen := map[schema.Name]bool{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		if t := j.g.access.Catalog.Table(queue[0]); t != nil && !seen[t.Name] {
			if is(t) {
				return true
			}
			seen[t.Name] = true
			queue = append(queue, t.Reads...)
		}
	}
	return false
}

// checkRowSecurity refuses to pass off a table that the login cannot read as empty.
func (j *job) checkRowSecurity(usage *schema.Usage) error {
	for _, name := range usage.Tables() {
		if t := j.g.access.Catalog.Table(name); t != nil && j.g.access.NoRows(t) {
			return policy.Refuse(policy.NoAnswer, "nlq.row_security",
				"the server's row security shows sluice's login no rows of %s, so any answer would be a false zero; "+
					"an operator can run sluice doctor for the fix", name.Name)
		}
	}
	return nil
}

// classify sorts an error of the gate into a problem for the model, or an error
// for the asker that names nothing that the asker did not type.
func (j *job) classify(err error, sql string) (*problem, error) {
	if failure, ok := errors.AsType[*policy.ServerError](err); ok {
		return j.classifyServer(failure, sql)
	}
	refusal, ok := errors.AsType[*policy.Refusal](err)
	if !ok {
		return nil, err
	}
	shown := *refusal
	shown.Position = 0
	switch cause := refusal.Cause; {
	case cause.Mistake() || cause == policy.Unsupported:
		return &problem{rule: refusal.Rule, text: prose(refusal.Message)}, nil
	case cause == policy.OverBudget:
		return &problem{rule: refusal.Rule, text: refusal.Message, overBudget: &shown}, nil
	case cause == policy.Denied:
		shown.Message = cmp.Or(refusal.Anonymous, "it needs something that your role may not use")
	case cause == policy.Write:
		shown.Message = cmp.Or(refusal.Anonymous, "it would write, and this connection only reads")
	default:
		return nil, &shown
	}
	shown.Message, shown.AsServer = "the SQL for this question was refused: "+shown.Message, false
	shown.Anonymous = shown.Message
	return nil, &shown
}

// MySQL gives these numbers for a lack of privilege, and these for a fault in a
// statement's structure, under SQLSTATEs that say neither.
var (
	mysqlDenials    = []uint16{1044, 1142, 1143, 1227, 1345, 1370}
	mysqlStructural = []uint16{1052, 1111, 1221, 1247, 1267, 1271, 3029, 3065, 3593, 3594, 4015}
)

// stateNames stand in for the messages of errors that come of the data.
var stateNames = map[string]string{
	"22003": "a number is out of range", "22007": "a value is not a valid date or time",
	"22008": "a date or time is out of range", "22012": "division by zero", "22023": "a function got an invalid value",
	"2201B": "a regular expression is invalid", "22P02": "a text value cannot be cast to the type",
}

func (j *job) classifyServer(failure *policy.ServerError, sql string) (*problem, error) {
	state := failure.SQLState
	class := state[:min(2, len(state))]
	switch {
	case state == "42501" || slices.Contains(mysqlDenials, failure.Number):
		return j.classify(policy.Refuse(policy.Denied, "nlq.server", ""), sql)
	case state == "25006":
		return j.classify(policy.Refuse(policy.Write, "nlq.server", ""), sql)
	case slices.Contains([]string{"08", "53", "57", "58", "70"}, class):
		return nil, policy.Refuse(policy.Unavailable, "nlq.server",
			"the database could not check the SQL for this question (SQLSTATE %s); try again", state)
	}
	text := cmp.Or(stateNames[state], "its message is withheld, since it may quote data")
	switch {
	case j.t.config.Share == ShareRows:
		text = review.Data([]string{prose(failure.Message)})
		j.private = j.private || slices.ContainsFunc(j.g.tables, func(t *schema.Table) bool { return t.RowSecurity })
	case class == "42" || class == "0A" || class == "21" || slices.Contains(mysqlStructural, failure.Number):
		text = prose(withoutData(failure.Message, sql+" "+j.g.access.Catalog.Database))
	}
	return &problem{rule: "nlq.server", text: fmt.Sprintf("the server gave error %s: %s", state, text)}, nil
}

var (
	identifier = regexp.MustCompile(`[\p{L}\p{N}_]+`)
	quotedText = regexp.MustCompile(`"[^"]*"|'[^']*'`)
	// clauses are the words that MySQL quotes to say where a name stands.
	clauses = "field list where on order group having clause statement select by from in all any subquery"
)

// withoutData cuts a message at its first quotation if any of them has a word
// that is not in the statement. Even an error about a name can quote a row, as
// a cast to regclass does.
func withoutData(message, sql string) string {
	known := identifier.FindAllString(strings.ToLower(sql+" "+clauses), -1)
	for _, quotation := range quotedText.FindAllString(message, -1) {
		for _, word := range identifier.FindAllString(strings.ToLower(quotation), -1) {
			if !slices.Contains(known, word) {
				return message[:strings.IndexAny(message, `"'`)] + "(withheld)"
			}
		}
	}
	return message
}
