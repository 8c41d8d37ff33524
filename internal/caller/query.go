package caller

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// Query is one statement or one question.
type Query struct {
	Database string  `json:"database"`
	Question string  `json:"question"`
	SQL      string  `json:"sql"`
	Params   []Param `json:"params"`
	History  History `json:"history"`
	// Execute is true unless set.
	Execute *bool `json:"execute"`
	MaxRows int64 `json:"max_rows"`
	// Summary is true unless set.
	Summary *bool `json:"summary"`
}

// Param is the value of a placeholder: a JSON string, number, boolean or null.
type Param struct{ value *policy.Value }

// UnmarshalJSON keeps every digit of a number.
func (p *Param) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '[', '{':
		return Invalid(`each of "params" must be a string, a number, a boolean or null; send an array or JSON as a string`)
	case 'n':
	case '"':
		p.value = &policy.Value{Kind: policy.String}
		return json.Unmarshal(data, &p.value.Text)
	case 't', 'f':
		p.value = &policy.Value{Kind: policy.Bool, Text: string(data)}
	default:
		p.value = &policy.Value{Kind: policy.Number, Text: string(data)}
	}
	return nil
}

func (q Query) request() (proxy.Request, error) {
	r := proxy.Request{
		SQL: q.SQL, Question: strings.TrimSpace(q.Question), FollowUp: len(q.History) > 0,
		NoExec: q.Execute != nil && !*q.Execute, MaxRows: q.MaxRows,
		TraceID: fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()),
	}
	for _, p := range q.Params {
		r.Params = append(r.Params, p.value)
	}
	switch {
	case (r.Question == "") == (strings.TrimSpace(r.SQL) == ""):
		return r, Invalid(`give either "question" or "sql"`)
	case r.Question != "" && len(q.Params) > 0:
		return r, Invalid(`"params" go with "sql"; write a question's values into its text`)
	case r.MaxRows < 0:
		return r, Invalid(`"max_rows" cannot be negative`)
	}
	return r, nil
}

// Query takes q through the gate, and gives its rows to sink. Deliver receives
// the reply, whatever came of it. The session lasts until deliver returns, so
// that replies which wait for a slow reader count against limits.connections.
func (c Caller) Query(ctx context.Context, q Query, sink proxy.Sink, deliver func(*Reply)) {
	start := time.Now()
	request, err := q.request()
	reply := &Reply{Question: request.Question, TraceID: request.TraceID, Assumptions: []string{}, Checks: []Check{}}
	var previous *nlq.Answer
	if err == nil {
		previous, err = q.History.latest()
	}
	var s *proxy.Session
	var fits []string
	switch c.Database = q.Database; {
	case err != nil:
	case request.Question != "" && previous == nil:
		s, fits, err = c.Gate.Route(ctx, c.Login, request.Question)
	default:
		s, err = c.open(ctx, q.Database)
	}
	if err == nil {
		defer s.Close()
		s.History = previous
		err = c.run(ctx, s, request, sink, reply, q.Summary == nil || *q.Summary)
	}
	if err != nil {
		reply.Error = FailureOf(err)
		if reply.Clarifying != "" {
			// The refusal's own advice is for SQL clients.
			reply.Error.Message = fmt.Sprintf(
				`sluice: the question needs clarifying: %s Send the answer as "question", with this "history"`, reply.Clarifying)
		}
		if len(fits) > 1 {
			reply.Clarifying, reply.Databases = "Which database do you mean?", fits
		}
	}
	reply.Timings.Total = milliseconds(time.Since(start))
	deliver(reply)
}

func (c Caller) run(
	ctx context.Context, s *proxy.Session, request proxy.Request, sink proxy.Sink, reply *Reply, summarise bool,
) error {
	translator := c.Gate.Translator()
	watched := &watcher{Sink: sink}
	if summarise && request.Question != "" && !request.NoExec && translator.Config().Share == nlq.ShareRows {
		watched.kept = &proxy.Table{}
	}
	request.MaxRows = min(request.MaxRows, s.Limits().Rows)
	result, err := s.Query(ctx, request, watched)
	reply.describe(s, result, request.NoExec, err)
	if err != nil || request.NoExec {
		return err
	}
	reply.describeRows(watched.columns, result)
	if watched.kept != nil {
		rows := &nlq.Rows{Columns: reply.Columns, Values: watched.kept.Values, Cut: result.Cut}
		summary, err := translator.Summarise(ctx, nlq.Question{Asker: s.Asker()}, result.Answer, rows)
		reply.Summary, reply.Usage = summary.Text, reply.Usage.Plus(summary.Spent)
		if err != nil {
			reply.Warn("no summary: " + render.Bare(err.Error()))
		}
	}
	return nil
}

// watcher notes a result's columns on their way, and its rows where a summary needs them.
type watcher struct {
	proxy.Sink
	columns []proxy.Column
	kept    *proxy.Table
}

func (w *watcher) Columns(columns []proxy.Column) error {
	w.columns = columns
	return w.Sink.Columns(columns)
}

func (w *watcher) Row(values [][]byte) error {
	if w.kept != nil {
		return cmp.Or(w.kept.Row(values), w.Sink.Row(values))
	}
	return w.Sink.Row(values)
}
