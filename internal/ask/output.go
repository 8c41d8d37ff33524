package ask

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/nlq/model"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// outcome is all that came of one question.
type outcome struct {
	question, database string
	result             *proxy.Result
	table              proxy.Table
	summary            nlq.Summary
	err                error
}

func (o outcome) columns() []string {
	names := make([]string, len(o.table.Header))
	for i, column := range o.table.Header {
		names[i] = column.Name
	}
	return names
}

func (c *Client) write(o outcome) error {
	answer := o.result.Answer
	if c.JSON {
		return render.JSON(c.Out, o.document(c.Explain))
	}
	// CSV is for a program, so it has the output to itself.
	notes := c.Out
	if c.CSV && !c.NoExec {
		notes = c.Log
	}
	if c.Explain && answer != nil {
		defer func() {
			fmt.Fprintln(notes)
			Explain(notes, answer)
			fmt.Fprintf(notes, "Query: about %s rows to read, %s to run\n",
				humanize.Commaf(o.result.ScanRows), rounded(o.result.Event.Run.Duration))
		}()
	}
	if o.err != nil {
		return nil // rows before an error are no result
	}
	fmt.Fprintln(notes, render.Bare(answer.Notice()))
	defer func() {
		for _, warning := range o.result.Warnings {
			fmt.Fprintln(c.Log, "sluice:", render.Text(render.Bare(warning)))
		}
	}()
	switch {
	case c.NoExec:
		_, err := fmt.Fprintf(notes, "Not run. It would read about %s rows.\n", humanize.Commaf(o.result.ScanRows))
		return err
	case c.CSV:
		return render.CSV(c.Out, o.columns(), o.table.Values)
	}
	fmt.Fprintln(c.Out)
	err := render.Table(c.Out, o.columns(), o.table.Values)
	fmt.Fprintf(c.Out, "(%s)\n", english.Plural(len(o.table.Values), "row", ""))
	if o.summary.Text != "" {
		fmt.Fprintf(c.Out, "\n%s\n", o.summary.Text)
	}
	return err
}

// document is the JSON of one question.
type document struct {
	nlq.Answer
	Database string              `json:"database,omitempty"`
	Columns  []string            `json:"columns,omitzero"`
	Rows     [][]json.RawMessage `json:"rows,omitzero"`
	Cut      bool                `json:"truncated,omitempty"`
	ScanRows float64             `json:"scan_rows"`
	Summary  string              `json:"summary,omitempty"`
	Error    *failure            `json:"error,omitempty"`
}

type failure struct {
	SQLState string `json:"sqlstate,omitempty"`
	Message  string `json:"message"`
}

func (o outcome) document(explain bool) document {
	d := document{Database: o.database, ScanRows: o.result.ScanRows, Cut: o.result.Cut, Summary: o.summary.Text}
	if o.result.Answer != nil {
		d.Answer = *o.result.Answer
	}
	d.Question, d.History, d.Spent = o.question, nil, d.Spent.Plus(o.summary.Spent)
	d.Warnings = o.result.Warnings
	if !explain {
		d.Tables, d.Sections, d.Attempts = nil, nil, nil
	}
	if o.err != nil {
		d.Error = &failure{SQLState: policy.CauseOf(o.err).SQLState(), Message: o.err.Error()}
		if server, ok := errors.AsType[*policy.ServerError](o.err); ok {
			d.Error.SQLState = server.SQLState
		}
		return d
	}
	if o.table.Header != nil {
		d.Columns, d.Rows = o.columns(), make([][]json.RawMessage, len(o.table.Values))
	}
	for i, row := range o.table.Values {
		for n, value := range row {
			d.Rows[i] = append(d.Rows[i], render.Value(o.table.Header[n].Class, value))
		}
	}
	return d
}

func rounded(d time.Duration) time.Duration { return d.Round(100 * time.Microsecond) }

// maxListed is how many tables an explanation names.
const maxListed = 30

// Explain writes how an answer came about.
func Explain(w io.Writer, a *nlq.Answer) {
	say := func(format string, args ...any) { fmt.Fprintln(w, render.Text(fmt.Sprintf(format, args...))) }
	if len(a.Attempts) == 0 {
		say("Source: %s; no model call, no tokens, no cost", a.Source)
		return
	}
	var tables []string
	for _, table := range a.Tables[:min(len(a.Tables), maxListed)] {
		tables = append(tables, fmt.Sprintf("%s %.2f", table.Name, table.Score))
	}
	if more := len(a.Tables) - len(tables); more > 0 {
		tables = append(tables, fmt.Sprintf("and %d more", more))
	}
	chosen := "retrieved"
	if a.WholeSchema {
		chosen = "the whole schema"
	}
	say("Tables sent (%s, %s): %s", chosen, rounded(a.Retrieval), strings.Join(tables, ", "))
	if a.Sections != nil {
		say("Knowledge sent: %s", strings.Join(a.Sections, "; "))
	}
	for i, attempt := range a.Attempts {
		say("Attempt %d: %s (model %s, checks %s)", i+1, strings.TrimSpace(attempt.Model+" "+attempt.Decision),
			rounded(attempt.ModelTime), rounded(attempt.CheckTime))
		for _, probe := range attempt.Probes {
			say("  %s", probe)
		}
		if attempt.SQL != "" {
			say("  %s", strings.ReplaceAll(attempt.SQL, "\n", "\n  "))
		}
		if attempt.Passed != nil {
			say("  Checks passed: %s", strings.Join(attempt.Passed, ", "))
		}
		if attempt.Problem != "" {
			say("  Failed %s: %s", attempt.Rule, attempt.Problem)
		}
	}
	say("Tokens: %d in, %d out, in %s. Cost: $%.4f. Time: %s.", a.Spent.InputTokens, a.Spent.OutputTokens,
		english.Plural(a.Spent.Calls, "call", ""), a.Spent.Dollars, rounded(a.Elapsed))
	if a.TraceID != "" {
		say("Trace: %s", a.TraceID)
	}
}

// WriteMessages writes a prompt.
func WriteMessages(w io.Writer, messages []model.Message) error {
	var text strings.Builder
	for _, m := range messages {
		fmt.Fprintf(&text, "--- %s\n%s\n", m.Role, strings.TrimSpace(m.Content))
		for _, call := range m.ToolCalls {
			fmt.Fprintf(&text, "%s(%s)\n", call.Name, call.Arguments)
		}
	}
	_, err := io.WriteString(w, render.Text(text.String()))
	return err
}

// WriteTrace writes a trace for an operator.
func WriteTrace(w io.Writer, trace nlq.Trace) error {
	fmt.Fprintln(w, render.Text(fmt.Sprintf("%s (%s) asked %s on %s:\n  %s\nOutcome: %s\n",
		trace.User, trace.Role, trace.Database, trace.Time.Local().Format(time.DateTime), trace.Answer.Question,
		strings.TrimSpace(trace.Outcome+" "+render.Bare(trace.Error)))))
	Explain(w, &trace.Answer)
	if trace.Refused != "" {
		fmt.Fprintln(w, "Refused SQL:", render.Text(trace.Refused))
	}
	messages := slices.Clone(trace.Prompt)
	if n := len(trace.Replies); n > 0 {
		// The prompt holds the earlier replies.
		messages = append(messages, model.Message{Role: model.Assistant, Content: trace.Replies[n-1].Content})
	}
	return WriteMessages(w, messages)
}
