package nlq

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/nlq/model"
	"github.com/sluice/sluice/policy"
)

// Answered is the Outcome of a question that got SQL.
const Answered = "answered"

// Trace is the record of a question that went to a model. It never holds result rows.
type Trace struct {
	ID       string    `json:"id"`
	Time     time.Time `json:"time"`
	User     string    `json:"user"`
	Role     string    `json:"role"`
	Database string    `json:"database"`
	// Outcome is Answered, or the cause of the refusal, such as "clarify".
	Outcome string `json:"outcome"`
	Error   string `json:"error,omitempty"`
	Answer  Answer `json:"answer"`
	WillRun bool   `json:"will_run,omitempty"`

	// The rest is for operators: a denied statement names what its asker lacks.
	// Prompt and Replies are kept as model.traces.prompts says.
	Refused string          `json:"refused_sql,omitempty"`
	Prompt  []model.Message `json:"prompt,omitempty"`
	Replies []Reply         `json:"replies,omitempty"`
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }

func outcome(err error) string {
	switch cause := policy.CauseOf(err); {
	case err == nil:
		return Answered
	case cause != 0:
		return cause.String()
	}
	return policy.Cancelled.String()
}

func (j *job) trace(err error) Trace {
	trace := Trace{
		ID: j.answer.TraceID, Time: j.t.now(), User: j.q.User, Role: j.q.Role, Database: j.q.Database,
		Outcome: outcome(err), Answer: *j.answer, WillRun: j.q.WillRun, Refused: j.answer.Refused,
	}
	if err != nil {
		trace.Error = err.Error()
	}
	return trace
}

func (j *job) saveTrace(ctx context.Context, err error) {
	if j.answer.Spent.Calls == 0 {
		return
	}
	j.answer.TraceID = newID()
	trace := j.trace(err)
	if keep := j.t.config.Traces.Prompts; keep == "always" || (keep == "failures" && (err != nil || j.problems != nil)) {
		trace.Prompt, trace.Replies = slices.Concat(j.opening, j.exchange), j.answer.Replies
		for i, message := range trace.Prompt {
			if message.Role == model.ToolReply {
				trace.Prompt[i].Content = "(not kept)"
			}
		}
	}
	j.t.storage.do(ctx, func(ctx context.Context, s *store.Store) error {
		return s.Append(ctx, store.Traces, store.Record{
			ID: trace.ID, User: trace.User, Database: trace.Database, Subject: j.subject, Flagged: err != nil,
			Body: encode(trace),
		})
	})
}

// Filter selects traces or feedback. A zero field matches all.
type Filter struct {
	// ID is an id or its start.
	ID, User, Database string
	// Bad keeps only failed questions, or wrong ratings.
	Bad   bool
	Limit int
}

func read[T Trace | Feedback](ctx context.Context, t *Translator, journal store.Journal, f Filter) ([]T, error) {
	s, err := t.storage.open(ctx)
	if err != nil {
		return nil, err
	}
	return decode[T](s.Read(ctx, journal, store.Filter{
		Prefix: f.ID, User: f.User, Database: f.Database, Flagged: f.Bad, Limit: f.Limit,
	}))
}

// Traces returns whole traces, newest first, for an operator.
func (t *Translator) Traces(ctx context.Context, f Filter) ([]Trace, error) {
	return read[Trace](ctx, t, store.Traces, f)
}

// OwnTraces returns a user's traces, newest first, without the operators' parts.
// Those from under another role are left out, since they show what that role saw.
func (t *Translator) OwnTraces(ctx context.Context, user, role string, f Filter) ([]Trace, error) {
	if f.User = user; user == "" {
		return nil, errors.New("no user is named")
	}
	traces, err := t.Traces(ctx, f)
	traces = slices.DeleteFunc(traces, func(trace Trace) bool { return trace.Role != role })
	for i := range traces {
		traces[i].Refused, traces[i].Prompt, traces[i].Replies = "", nil, nil
	}
	return traces, err
}

// Trace returns the one trace whose id starts so.
func (t *Translator) Trace(ctx context.Context, id string) (Trace, error) {
	traces, err := t.Traces(ctx, Filter{ID: id, Limit: 2})
	return theOne(traces, err, "trace", id)
}

func theOne[T Trace | Translation](found []T, err error, kind, id string) (none T, _ error) {
	switch {
	case err != nil:
		return none, err
	case len(found) == 0 || id == "":
		return none, fmt.Errorf("no %s has the id %q; sluice %s list shows them", kind, id, strings.Fields(kind)[0])
	case len(found) > 1:
		return none, fmt.Errorf("more than one %s has an id that starts with %q; give more of it", kind, id)
	}
	return found[0], nil
}

// Replay asks a trace's question again, with its recorded replies in place of
// the model, and returns the trace of that run, which is not stored. Today's
// policy, schema and checks apply.
func (t *Translator) Replay(ctx context.Context, db Database, asker Asker, trace Trace) (Trace, error) {
	if len(trace.Replies) == 0 {
		return Trace{}, errors.New("this trace holds no reply of a model: by default only questions that failed or " +
			"needed a repair keep them (model.traces.prompts: always keeps all), and a model that was down gave none")
	}
	q := Question{Asker: asker, Text: trace.Answer.Question, WillRun: trace.WillRun, Replay: trace.Replies}
	j := t.newJob(db, q, &Answer{Question: q.Text, Source: FromModel, History: trace.Answer.History})
	j.offline = true
	err := j.generate(ctx)
	return j.trace(err), ctx.Err()
}
