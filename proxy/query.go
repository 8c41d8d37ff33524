package proxy

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
)

// Request is one statement or one question, from outside the wire protocols.
type Request struct {
	// One of SQL and Question is set. SQL may hold any form of question.
	SQL, Question string
	// FollowUp makes Question continue Session.History.
	FollowUp bool
	// Params are the values of the placeholders. Nil is NULL.
	Params []*policy.Value
	// NoExec passes the guard and the cost gate, and runs nothing.
	NoExec bool
	// MaxRows, where above zero, cuts the result there and sets Result.Cut.
	MaxRows int64
	// TraceID names the request to observers, unless one of them has a span for it.
	TraceID string
}

// Result is all that is known of a request beside its rows.
type Result struct {
	// Checked is nil unless the guard admitted the statement. Its SQL method gives
	// the rewritten text, which shows the policy and its keys: that is for operators.
	Checked *Checked
	// SQL is the statement as the client or the model wrote it.
	SQL string
	// Answer is what came of the first question, also after an error.
	Answer *nlq.Answer
	// ScanRows is the estimate as a client may learn it.
	ScanRows float64
	Rows     int64
	// Cut is set where the result is not whole.
	Cut bool
	// Warnings are for the client: a cut or empty result, spend, a waived budget.
	Warnings []string
	// Event has the timings and the trace id. Its Estimate is not for clients.
	Event Event
}

// errEnough stops a statement whose caller has the rows that it asked for.
var errEnough = errors.New("enough rows")

// Query takes one request through the gate and gives its rows to sink. After an
// error, what sink received is not a whole result. Result is never nil.
func (s *Session) Query(ctx context.Context, request Request, sink Sink) (*Result, error) {
	c := s.Begin()
	c.parent, c.event.Parent = context.WithoutCancel(ctx), trace.SpanContextFromContext(ctx)
	c.event.TraceID = request.TraceID
	stopped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(stopped)
		c.Stop(errCancelled())
	})
	result := &Result{}
	counter := &counter{call: c, sink: sink, result: result, maxRows: request.MaxRows}
	err := c.query(request, counter)
	if !stop() {
		<-stopped
	}
	if errors.Is(c.Err(), errEnough) {
		err = nil
	}
	if a := c.admitted; a != nil && err == nil && !request.NoExec {
		result.Rows, result.Cut = a.rows, result.Cut || a.truncated
		result.Warnings = append(result.Warnings, a.Conclude()...)
	}
	err = c.Finish(err)
	s.Release()
	result.Event, result.SQL = c.event, c.event.SQL
	if len(c.event.Answers) > 0 {
		result.Answer = c.event.Answers[0]
	}
	if counter.sinkErr != nil {
		err = counter.sinkErr
	}
	return result, err
}

func (c *Call) query(request Request, counter *counter) error {
	s, result := c.session, counter.result
	params := make([]Param, len(request.Params))
	for i, value := range request.Params {
		if value != nil {
			params[i] = s.source.engine.Param(*value)
		}
	}
	checked, err := c.checkRequest(request, params)
	if err != nil {
		return err
	}
	result.Checked = checked
	reads := checked.Kind == guard.Query || !s.probe && (checked.Kind == guard.Explain || checked.Kind == guard.Show)
	if !reads || len(checked.Sets) > 0 {
		return policy.Refuse(policy.Unsupported, "guard.session",
			"only a query can run here; statements about a session need a PostgreSQL or MySQL client")
	}
	if checked.Parameters != len(params) && !checked.Generated() {
		return policy.Refuse(policy.Syntax, "guard.parameters",
			"the statement has %d placeholders, but %d values were given", checked.Parameters, len(params))
	}
	var limit int64
	if request.MaxRows > 0 {
		limit = request.MaxRows + 1
	}
	a, err := c.Admit(checked, params, limit)
	if err != nil {
		return err
	}
	result.ScanRows, result.Warnings = a.shown, a.warnings
	if request.NoExec {
		c.admitted = nil
		return nil
	}
	conn, err := c.Conn()
	if err != nil {
		return err
	}
	if err := conn.Rows(a, counter); err != nil {
		return err
	}
	return c.Overdue()
}

func (c *Call) checkRequest(request Request, params []Param) (*Checked, error) {
	if c.session.probe {
		return c.checkGenerated(request.SQL)
	}
	if request.Question == "" {
		return c.CheckOne(request.SQL, params)
	}
	if err := c.catchUp(); err != nil {
		return nil, err
	}
	answer, err := c.translate(request.Question, request.FollowUp, !request.NoExec)
	if err != nil {
		return nil, err
	}
	checked := &Checked{answered: answer.SQL, answers: []*nlq.Answer{answer}}
	c.describe(checked)
	return checked, c.guard(checked)
}

// counter applies the limits to a result on its way to a Sink.
type counter struct {
	call    *Call
	sink    Sink
	result  *Result
	maxRows int64
	columns []Column
	sinkErr error
}

func (c *counter) Columns(columns []Column) error {
	c.columns = columns
	return c.passed(c.sink.Columns(columns))
}

func (c *counter) Row(values [][]byte) error {
	a := c.call.admitted
	if c.maxRows > 0 && a.rows == c.maxRows || a.truncated {
		c.result.Cut = true
		c.call.Stop(errEnough)
		return errEnough
	}
	size := 0
	for i, value := range values {
		if a.PlanShapeOnly {
			var keep bool
			if values[i], keep = c.call.RedactPlan(c.columns[i].Name, value); !keep {
				return nil
			}
		}
		if size += len(value); value != nil {
			a.SawValue()
		}
	}
	if send, err := c.call.Count(size); !send {
		return err
	}
	return c.passed(c.sink.Row(values))
}

func (c *counter) passed(err error) error {
	if err != nil {
		c.sinkErr = err
		if policy.CauseOf(err) != 0 {
			c.call.Stop(err)
		} else {
			c.call.Stop(errGone())
		}
	}
	return err
}

// RedactPlan is guard.Dialect.RedactPlan for the admitted statement, which is PlanShapeOnly.
func (c *Call) RedactPlan(column string, value []byte) (redacted []byte, keep bool) {
	if redact := c.admitted.Redact; redact != nil {
		return redact(column, value)
	}
	return c.session.source.engine.Dialect().RedactPlan(column, value)
}

// Table is a Sink that keeps a result in memory.
type Table struct {
	Header []Column
	// Values holds the rows. A nil value is NULL.
	Values [][]*string
}

// Columns implements Sink.
func (t *Table) Columns(columns []Column) error {
	t.Header = columns
	return nil
}

// Row implements Sink.
func (t *Table) Row(values [][]byte) error {
	row := make([]*string, len(values))
	for i, value := range values {
		if value != nil {
			row[i] = new(string(value))
		}
	}
	t.Values = append(t.Values, row)
	return nil
}
