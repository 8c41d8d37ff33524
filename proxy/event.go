package proxy

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy/schema"
)

// Observer learns of every login, statement and refusal, from every interface.
// Its methods run on the client's goroutine, so they must be quick, and safe
// for concurrent use.
type Observer interface {
	// Ready returns a *policy.Refusal while no statement may run.
	Ready() error
	// Trace is called before a question is translated, so that the work can
	// have the statement's span as its parent. It may set Event.Span.
	Trace(ctx context.Context, event *Event) context.Context
	// Observe receives a finished event, which is valid until it returns.
	// Observers are called in order, so one can set TraceID for the next.
	Observe(event *Event)
}

// Event is one login or one statement.
type Event struct {
	Login
	// LoginOnly marks a login, or with Err a failed one.
	LoginOnly bool
	SessionID uint32
	Role      string
	// Server and Upstream are the server's flavour and address, where known.
	Server   schema.Server
	Upstream string

	// Text is the client's own, literals and all, and SQL is that with its questions answered.
	Text, SQL string
	// Comments are Text's comments, without their markers.
	Comments []string
	// Verdict is nil where the guard did not admit the statement.
	Verdict *guard.Verdict
	// Shape is the Verdict's, or without one that of the text; empty for an unanswered question.
	Shape string
	// Question is the statement's first, and Answers are what came of all of them.
	Question string
	Answers  []*nlq.Answer
	// Spent is the use of the model that this event caused.
	Spent nlq.Spent

	// Err is a *policy.Refusal, or unwraps to a *policy.ServerError.
	Err error
	// OverBudget marks a statement that ran only because the role's on_cost is "warn".
	OverBudget bool
	// Estimate is the rows that the plan reads. It can depend on hidden rows.
	Estimate    float64
	Rows, Bytes int64
	// GuardCached and CostCached mark reused verdicts; Batched, a shared connection.
	GuardCached, CostCached, Batched bool

	Total                       Phase
	Ask, Guard, Wait, Cost, Run Phase

	// Probe marks a statement that sluice ran for the user while answering a question.
	Probe bool
	// Parent is the span of the caller of Session.Query.
	Parent  trace.SpanContext
	Span    trace.Span
	TraceID string
}

// Phase is one stretch of a statement's time. Start is zero where it did not happen.
type Phase struct {
	Start    time.Time
	Duration time.Duration
}

// add counts the time from start until now.
func (p *Phase) add(start time.Time) {
	if p.Start.IsZero() {
		p.Start = start
	}
	p.Duration += time.Since(start)
}

func (g *Gate) observe(event *Event) {
	for _, o := range g.observers {
		o.Observe(event)
	}
}

func (g *Gate) observersReady() error {
	for _, o := range g.observers {
		if err := o.Ready(); err != nil {
			return err
		}
	}
	return nil
}
