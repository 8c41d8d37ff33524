package nlq

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq/model"
	"github.com/sluice/sluice/nlq/review"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// What one turn's probes may take and show.
const (
	maxProbes  = 6
	probeRows  = 20
	probeCell  = 120
	probeBytes = 8 << 10
	probeTime  = 10 * time.Second
)

var (
	runQuery = model.Tool{
		Name: "run_query", Parameter: "sql",
		Description: fmt.Sprintf("Run a small SELECT and see its first %d rows.", probeRows),
	}
	describeTable = model.Tool{
		Name: "describe_table", Parameter: "table",
		Description: "Show all columns of a table. For a name that is no table, list tables like it.",
	}
	lookUpKnowledge = model.Tool{
		Name: "look_up_knowledge", Parameter: "words",
		Description: "Find the business's definitions and example queries for some words.",
	}
)

// tools are withdrawn from a model that has used none and garbled a reply, since
// an endpoint can enforce the reply's format only without them.
func (j *job) tools() []model.Tool {
	garbled := slices.ContainsFunc(j.problems, func(p *problem) bool { return p.rule == "nlq.format" })
	used := slices.ContainsFunc(j.exchange, func(m model.Message) bool { return m.Role == model.ToolReply })
	if j.t.config.Share != ShareRows || garbled && !used {
		return nil
	}
	return []model.Tool{runQuery, describeTable, lookUpKnowledge}
}

// explore answers the model's tool calls. A write or a denial ends the question.
func (j *job) explore(ctx context.Context, reply Reply, attempt *Attempt) error {
	calls := reply.ToolCalls[:min(len(reply.ToolCalls), maxProbes)]
	j.exchange = append(j.exchange, model.Message{Role: model.Assistant, Content: reply.Content, ToolCalls: calls})
	for _, call := range calls {
		argument, result, err := j.probe(ctx, call)
		if err != nil {
			j.answer.Refused = argument
			return err
		}
		attempt.Probes = append(attempt.Probes, prose(call.Name+": "+argument))
		if j.meter.spent.Calls+2 >= j.t.config.Budget.Turns {
			result += "\nCall no more tools: reply with the JSON object now."
		}
		j.exchange = append(j.exchange, model.Message{Role: model.ToolReply, CallID: call.ID, Content: result})
	}
	return nil
}

func (j *job) probe(ctx context.Context, call model.ToolCall) (argument, result string, err error) {
	switch call.Name {
	case runQuery.Name:
		argument = cleanSQL(gjson.Get(call.Arguments, runQuery.Parameter).Str)
		result, err = j.probeQuery(ctx, argument)
	case describeTable.Name:
		argument = gjson.Get(call.Arguments, describeTable.Parameter).Str
		result = j.probeTable(ctx, argument)
	case lookUpKnowledge.Name:
		argument = gjson.Get(call.Arguments, lookUpKnowledge.Parameter).Str
		var text strings.Builder
		writeSections(&text, "Knowledge", j.g.view.Find(argument))
		if result = text.String(); result == "" {
			result = "No knowledge has those words."
		}
	default:
		result = "There is no such tool."
	}
	return argument, result, err
}

func (j *job) probeTable(ctx context.Context, name string) string {
	if text, ok := j.g.describeNamed(name); ok {
		return text
	}
	text := "No table has that name. Tables like it:"
	for _, table := range j.t.Search(ctx, j.db, j.q.Asker, name, 1000) {
		text += " " + j.g.spell(table.Name)
	}
	return text
}

func (j *job) probeQuery(ctx context.Context, sql string) (string, error) {
	if sql == "" {
		return `The arguments must be a JSON object with "sql".`, nil
	}
	brief, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	checked, err := j.db.Check(brief, sql)
	if err == nil {
		// The server's row security can depend on the session, which no cache key holds.
		j.private = j.private || j.anyTable(checked.Usage.Tables(), func(t *schema.Table) bool { return t.RowSecurity })
		var rows *Rows
		if rows, err = j.db.Query(brief, sql, probeRows); err == nil {
			text, _ := rows.asData(probeRows)
			return text, nil
		}
	}
	if cause := policy.CauseOf(err); brief.Err() != nil || cause == policy.OverTime || cause == policy.OverLimit {
		return "The query was too slow or too big.", ctx.Err()
	}
	p, err := j.classify(err, sql)
	if err != nil {
		return "", err
	}
	return "The query failed: " + p.text, nil
}

// asData gives a prompt the column names and the first rows, and says how many
// it took.
func (r *Rows) asData(most int) (text string, shown int) {
	table := [][]*string{render.Row(r.Columns...)}
	size := 0
	for _, row := range r.Values[:min(len(r.Values), most)] {
		cells := make([]*string, len(row))
		for i, value := range row {
			if value != nil {
				cells[i] = new(render.Clip(*value, probeCell))
				size += len(*cells[i])
			}
		}
		if table = append(table, cells); size > probeBytes {
			break
		}
	}
	text, shown = review.Data(table), len(table)-1
	if r.Cut || shown < len(r.Values) {
		text += "\nThere are more rows than these."
	}
	return text, shown
}
