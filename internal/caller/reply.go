package caller

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// Reply is all that came of a Query beside its rows. Every field is safe to show to the caller.
type Reply struct {
	Error       *Failure `json:"error,omitempty"`
	Database    string   `json:"database,omitempty"`
	Question    string   `json:"question,omitempty"`
	SQL         string   `json:"sql,omitempty"`
	Source      string   `json:"source,omitempty"`
	Assumptions []string `json:"assumptions"`
	Confidence  *float64 `json:"confidence"`
	Summary     string   `json:"summary,omitempty"`
	Clarifying  string   `json:"clarifying_question,omitempty"`
	// Databases are those that fit a question about equally.
	Databases []string `json:"databases,omitempty"`
	History   History  `json:"history,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`

	Checks      []Check      `json:"checks"`
	Estimate    *Estimate    `json:"estimate,omitempty"`
	Timings     Timings      `json:"timings"`
	Usage       nlq.Spent    `json:"usage"`
	TraceID     string       `json:"trace_id"`
	Translation *Translation `json:"translation,omitempty"`

	// The rest is set where the statement ran to its end.
	Columns   []string `json:"columns,omitzero"`
	Types     []string `json:"types,omitzero"`
	Kinds     []string `json:"kinds,omitzero"`
	RowCount  *int64   `json:"row_count,omitempty"`
	Truncated bool     `json:"truncated"`
}

// Check is one gate's verdict.
type Check struct {
	Name    string `json:"name"`
	Verdict string `json:"verdict"`
}

// Estimate is the rows that a plan reads, and the most that the role allows.
type Estimate struct {
	ScanRows float64 `json:"scan_rows"`
	Budget   int64   `json:"budget"`
}

// Timings are in milliseconds.
type Timings struct {
	Total    float64 `json:"total_ms"`
	Question float64 `json:"question_ms"`
	Guard    float64 `json:"guard_ms"`
	Wait     float64 `json:"wait_ms"`
	Cost     float64 `json:"cost_ms"`
	Run      float64 `json:"run_ms"`
}

// Translation says how a model came to an answer.
type Translation struct {
	// ID names the stored trace.
	ID          string          `json:"id,omitempty"`
	Tables      []nlq.SentTable `json:"tables,omitempty"`
	WholeSchema bool            `json:"whole_schema"`
	Sections    []string        `json:"sections,omitempty"`
	Attempts    []nlq.Attempt   `json:"attempts"`
	Retrieval   time.Duration   `json:"retrieval_ns"`
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// Warn adds a warning, once.
func (r *Reply) Warn(warning string) {
	if warning = render.Bare(warning); !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}

func (r *Reply) describe(s *proxy.Session, result *proxy.Result, noExec bool, err error) {
	e := &result.Event
	r.Database, r.Usage, r.TraceID = s.Login().Database, e.Spent, cmp.Or(e.TraceID, r.TraceID)
	r.SQL, r.Checks = result.SQL, checks(result, noExec, err)
	r.Timings = Timings{
		Question: milliseconds(e.Ask.Duration), Guard: milliseconds(e.Guard.Duration),
		Wait: milliseconds(e.Wait.Duration), Cost: milliseconds(e.Cost.Duration), Run: milliseconds(e.Run.Duration),
	}
	if !e.Run.Start.IsZero() {
		r.Estimate = &Estimate{math.Round(min(result.ScanRows, math.MaxInt64)), s.Limits().ScanRows}
	}
	for _, warning := range result.Warnings {
		r.Warn(warning)
	}
	if a := result.Answer; a != nil {
		r.describeAnswer(a)
	}
}

func (r *Reply) describeAnswer(a *nlq.Answer) {
	r.Question, r.Source, r.Clarifying = a.Question, a.Source, a.Clarifying
	r.Assumptions = append(r.Assumptions, a.Assumptions...)
	if a.SQL != "" {
		r.Confidence = &a.Confidence
	}
	if a.SQL != "" || a.Clarifying != "" {
		r.History = slices.Concat(a.History, History{{Question: a.Question, SQL: a.SQL, Clarifying: a.Clarifying}})
	}
	if len(a.Attempts) > 0 {
		r.Translation = &Translation{a.TraceID, a.Tables, a.WholeSchema, a.Sections, a.Attempts, a.Retrieval}
	}
	for _, warning := range a.Warnings {
		r.Warn(warning)
	}
}

func (r *Reply) describeRows(columns []proxy.Column, result *proxy.Result) {
	r.Columns, r.Types, r.Kinds = []string{}, []string{}, []string{}
	for _, c := range columns {
		r.Columns, r.Types, r.Kinds = append(r.Columns, c.Name), append(r.Types, c.Type), append(r.Kinds, kindOf(c.Class))
	}
	r.RowCount, r.Truncated = &result.Rows, result.Cut
}

// kindOf groups types as a chart or a table needs them.
func kindOf(class schema.Class) string {
	switch {
	case render.Numeric(class):
		return "number"
	case class == schema.Boolean:
		return "boolean"
	case class == schema.Date || class == schema.Timestamp:
		return "time"
	}
	return "text"
}

// The gates, in the order of checks.
const (
	guardGate = iota
	policyGate
	costGate
	limitsGate
)

// checks reads each gate's verdict from how far a statement came.
func checks(result *proxy.Result, noExec bool, err error) []Check {
	list := []Check{{"guard", "skipped"}, {"policy", "skipped"}, {"cost", "skipped"}, {"limits", "skipped"}}
	set := func(gate int, verdict string, holds bool) {
		if holds {
			list[gate].Verdict = verdict
		}
	}
	cause, guarded, admitted := policy.CauseOf(err), result.Event.Verdict != nil, !result.Event.Run.Start.IsZero()
	unfit := cause == policy.Write || cause == policy.Unsupported || cause.Mistake()
	guarded = guarded && !unfit
	set(guardGate, "passed", guarded || cause == policy.Denied || cause == policy.OverBudget)
	set(guardGate, "refused", unfit)
	set(policyGate, "passed", guarded || cause == policy.OverBudget)
	set(policyGate, "applied", guarded && result.Event.Verdict.Protected)
	set(policyGate, "refused", cause == policy.Denied)
	set(costGate, "passed", admitted)
	set(costGate, "warned", result.Event.OverBudget)
	set(costGate, "refused", cause == policy.OverBudget)
	set(limitsGate, "passed", err == nil && !noExec)
	set(limitsGate, "warned", err == nil && result.Cut)
	set(limitsGate, "refused", cause == policy.OverLimit || cause == policy.OverTime)
	return list
}

// Failure is an error as a caller learns of it.
type Failure struct {
	SQLState string `json:"sqlstate"`
	Message  string `json:"message"`
	// Cause names a policy.Cause, or is FromDatabase or Internal.
	Cause string `json:"cause"`
	Rule  string `json:"rule,omitempty"`
	// Position is the byte of the SQL that caused it, from 1.
	Position int `json:"position,omitempty"`
}

// The causes of a Failure that is no refusal.
const (
	FromDatabase = "database"
	Internal     = "internal"
)

// FailureOf describes err. What is neither a refusal nor the database's goes to the log, not to the caller.
func FailureOf(err error) *Failure {
	if r, ok := errors.AsType[*policy.Refusal](err); ok {
		return &Failure{r.Cause.SQLState(), err.Error(), r.Cause.String(), r.Rule, r.Position}
	}
	if server, ok := errors.AsType[*policy.ServerError](err); ok {
		return &Failure{SQLState: server.SQLState, Message: server.Message, Cause: FromDatabase}
	}
	if errors.Is(err, context.Canceled) {
		return FailureOf(policy.Refuse(policy.Cancelled, "request.cancelled", "the request was cancelled"))
	}
	slog.Error("a request failed", "error", err)
	return &Failure{SQLState: "XX000", Message: "sluice: the request failed; sluice's log says why", Cause: Internal}
}
