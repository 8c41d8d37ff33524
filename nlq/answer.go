package nlq

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/policy/schema"
)

// The sources of an answer.
const (
	FromModel    = "model"
	FromCache    = "cache"
	FromVerified = "verified"
)

// Answer is what came of a question. Its JSON is safe to show to the asker. Its
// slices may be shared with other answers, and must not be changed.
type Answer struct {
	Question    string   `json:"question"`
	SQL         string   `json:"sql,omitempty"`
	Assumptions []string `json:"assumptions,omitempty"`
	Confidence  float64  `json:"confidence"`
	// Source is FromModel, FromCache or FromVerified.
	Source string `json:"source"`
	// Warnings are for the asker, such as spend that nears its limit.
	Warnings []string `json:"warnings,omitempty"`
	// Clarifying is the question to put to the asker, where there is no SQL.
	Clarifying string `json:"clarifying_question,omitempty"`
	// Spent is what this answer cost; nothing for a cached one.
	Spent Spent `json:"usage"`
	// TraceID finds the stored trace; empty where no model was called.
	TraceID string `json:"trace_id,omitempty"`
	// History is the conversation before this question.
	History []Turn `json:"history,omitempty"`

	// The rest says how a model came to the answer.

	// Tables are those in the prompt, the likeliest first.
	Tables      []SentTable `json:"tables,omitempty"`
	WholeSchema bool        `json:"whole_schema,omitempty"`
	// Sections are the titles of the knowledge in the prompt.
	Sections  []string      `json:"sections,omitempty"`
	Attempts  []Attempt     `json:"attempts,omitempty"`
	Retrieval time.Duration `json:"retrieval_ns,omitempty"`
	Elapsed   time.Duration `json:"elapsed_ns,omitempty"`

	// Refused is SQL that the gate refused for good. It may name what the role
	// lacks, so it is for the audit log alone; and so are Replies, for recordings.
	Refused string  `json:"-"`
	Replies []Reply `json:"-"`

	// notice is Notice, where it is known already.
	notice string
}

// Turn is an earlier question, and the SQL or clarifying question that it got.
type Turn struct {
	Question   string `json:"question"`
	SQL        string `json:"sql,omitempty"`
	Clarifying string `json:"clarifying_question,omitempty"`
}

// SentTable is a table in a prompt.
type SentTable struct {
	Name schema.Name `json:"name"`
	// Score is relative to the likeliest table's, which is 1.
	Score   float64  `json:"score"`
	Columns []string `json:"columns"`
}

// Attempt is one turn of the model, and what came of it.
type Attempt struct {
	Model string `json:"model"`
	// Decision is "answer", "clarify", "refuse" or "explore"; empty for a reply
	// that could not be used.
	Decision string `json:"decision,omitempty"`
	SQL      string `json:"sql,omitempty"`
	// Probes are the tools that it called, each with its argument.
	Probes []string `json:"probes,omitempty"`
	// Passed lists the checks that its SQL passed. Rule is the one that it
	// failed, and Problem says why.
	Passed   []string `json:"passed,omitempty"`
	Rule     string   `json:"rule,omitempty"`
	Problem  string   `json:"problem,omitempty"`
	ScanRows float64  `json:"scan_rows,omitempty"`

	Spent     Spent         `json:"usage"`
	ModelTime time.Duration `json:"model_ns"`
	CheckTime time.Duration `json:"check_ns"`
}

// Crashed reports SQL that passed the gate, and then failed as it ran.
func (a Attempt) Crashed() bool { return a.Passed != nil && a.Rule == "nlq.server" }

// Spent counts the use of a model.
type Spent struct {
	Calls        int     `json:"calls"`
	InputTokens  int     `json:"input_tokens"`
	OutputTokens int     `json:"output_tokens"`
	Dollars      float64 `json:"dollars"`
}

// Plus returns the sum of two.
func (s Spent) Plus(other Spent) Spent {
	return Spent{
		s.Calls + other.Calls, s.InputTokens + other.InputTokens, s.OutputTokens + other.OutputTokens,
		s.Dollars + other.Dollars,
	}
}

// maxHistory is how many earlier turns a follow-up brings: the first, which
// set the subject, and the latest.
const maxHistory = 8

// conversation is the history of a question that follows this answer.
func (a *Answer) conversation() []Turn {
	if a == nil {
		return nil
	}
	turns := slices.Clone(a.History)
	if checkText(a.Question) == nil {
		turns = append(turns, Turn{a.Question, a.SQL, a.Clarifying})
	}
	if len(turns) > maxHistory {
		turns = slices.Delete(turns, 1, 1+len(turns)-maxHistory)
	}
	return turns
}

// Notice is the text that comes with the rows: the SQL, the assumptions, and
// where the answer came from.
func (a *Answer) Notice() string {
	if a.notice != "" {
		return a.notice
	}
	var out strings.Builder
	out.Grow(len(a.SQL) + 128)
	out.WriteString("sluice: ")
	switch a.Source {
	case FromVerified:
		out.WriteString("verified SQL from the knowledge file, no model used:\n")
	case FromCache:
		out.WriteString("SQL from the cache:\n")
	default:
		out.WriteString("SQL from the model:\n")
	}
	out.WriteString(a.SQL)
	for _, assumption := range a.Assumptions {
		out.WriteString("\nAssumption: ")
		out.WriteString(assumption)
	}
	return render.Text(out.String())
}

// EmptyNotice is the text for a result that is empty or all NULL. It names the
// filters that applied.
func EmptyNotice(usage *schema.Usage) string {
	const empty = "sluice: the result is empty: no rows, or only NULL"
	if usage == nil {
		return empty
	}
	var filters []string
	for _, block := range usage.Blocks {
		for _, f := range block.Filters {
			column := strings.TrimPrefix(f.Column.Table.Name+"."+f.Column.Column, ".")
			filter := column + " " + f.Operator
			if len(f.Values) > 0 {
				filter += " " + render.Clip("'"+strings.Join(f.Values, "', '")+"'", 200)
			}
			if !slices.Contains(filters, filter) {
				filters = append(filters, filter)
			}
		}
	}
	if filters == nil {
		return empty + "; the SQL compares no column with a constant, so look at its joins and other conditions"
	}
	return render.Line(fmt.Sprintf("%s; filters that applied: %s", empty, strings.Join(filters, "; ")))
}
