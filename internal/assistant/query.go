package assistant

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/internal/caller"
)

const (
	defaultRows = 100
	minBytes    = 1000
	maxBytes    = 8 << 20
	// valueShare keeps any one value to this part of the bytes.
	valueShare = 16
)

type size struct {
	MaxRows  int64 `json:"max_rows,omitempty" jsonschema:"the most rows to return; 100 unless set"`
	MaxBytes int   `json:"max_bytes,omitempty" jsonschema:"the most bytes of rows to return; 32000 unless set"`
}

type statement struct {
	inDatabase
	SQL    string         `json:"sql" jsonschema:"one SELECT, in the database's dialect"`
	Params []caller.Param `json:"params,omitempty" jsonschema:"values for $1, $2 (PostgreSQL) or ? (MySQL)"`
}

type runInput struct {
	statement
	size
}

type askInput struct {
	Database string         `json:"database,omitempty" jsonschema:"the database; leave out to have it chosen"`
	Question string         `json:"question" jsonschema:"a question in plain language"`
	History  caller.History `json:"history,omitempty" jsonschema:"the last result's history, to follow up or clarify"`
	size
}

func addQueryTools(server *mcp.Server) {
	tool[runInput]{
		name: "run_sql", title: "Run SQL",
		description: "Run one read-only SQL statement, and return its columns and rows.",
		run: func(ctx context.Context, c caller.Caller, in runInput) (string, error) {
			return query(ctx, c, caller.Query{Database: in.Database, SQL: in.SQL, Params: in.Params}, in.size)
		},
	}.addTo(server)
	tool[askInput]{
		name: "ask", title: "Ask a question",
		description: "Answer a question in plain language: sluice writes the SQL, checks it and runs it. " +
			"Returns the rows, the SQL and its assumptions, or a clarifying question.",
		run: func(ctx context.Context, c caller.Caller, in askInput) (string, error) {
			return query(ctx, c, caller.Query{Database: in.Database, Question: in.Question, History: in.History}, in.size)
		},
	}.addTo(server)
	tool[statement]{
		name: "estimate_cost", title: "Estimate cost",
		description: "Say whether a statement would be allowed and how many rows it would read, without running it.",
		run: func(ctx context.Context, c caller.Caller, in statement) (string, error) {
			q := caller.Query{Database: in.Database, SQL: in.SQL, Params: in.Params, Execute: new(false)}
			return query(ctx, c, q, size{})
		},
	}.addTo(server)
	tool[caller.Feedback]{
		name: "give_feedback", title: "Rate an answer", stores: true,
		description: `Rate an answer of ask. Give its exact question or its history, and the verdict "right" or "wrong".` +
			" A wrong answer is worked out afresh next time, with the note.",
		run: func(ctx context.Context, c caller.Caller, in caller.Feedback) (string, error) {
			return "Recorded.", c.Rate(ctx, in)
		},
	}.addTo(server)
}

// result is the part of a caller.Reply that is worth a model's context.
type result struct {
	Error       *caller.Failure  `json:"error,omitempty"`
	Database    string           `json:"database,omitempty"`
	SQL         string           `json:"sql,omitempty"`
	Assumptions []string         `json:"assumptions,omitempty"`
	Confidence  *float64         `json:"confidence,omitempty"`
	Clarifying  string           `json:"clarifying_question,omitempty"`
	Databases   []string         `json:"databases,omitempty"`
	History     caller.History   `json:"history,omitempty"`
	Estimate    *caller.Estimate `json:"estimate,omitempty"`
	Warnings    []string         `json:"warnings,omitempty"`
	Columns     []string         `json:"columns,omitzero"`
	RowCount    *int64           `json:"row_count,omitempty"`
	Truncated   bool             `json:"truncated,omitempty"`
}

func query(ctx context.Context, c caller.Caller, q caller.Query, s size) (text string, err error) {
	rows := &sized{budget: cmp.Or(s.MaxBytes, textBudget)}
	if rows.budget < minBytes || rows.budget > maxBytes {
		return "", caller.Invalid(`"max_bytes" must be from %d to %d`, minBytes, maxBytes)
	}
	defer rows.Release()
	q.MaxRows, q.Summary = cmp.Or(s.MaxRows, defaultRows), new(false)
	c.Query(ctx, q, rows, func(r *caller.Reply) {
		out := result{
			Error: r.Error, Database: r.Database, Assumptions: r.Assumptions, Confidence: r.Confidence,
			Clarifying: r.Clarifying, Databases: r.Databases, History: r.History, Warnings: r.Warnings, Columns: r.Columns,
		}
		if r.Question != "" {
			out.SQL = r.SQL
		}
		switch {
		case r.Error != nil:
			out.Error.Message = clip(out.Error.Message, textBudget)
			err = told{encode(out)}
		case r.RowCount == nil:
			out.Estimate = r.Estimate
			text = encode(out)
		default:
			rows.account(&out, r.Truncated)
			var whole strings.Builder
			whole.Grow(len(rows.JSON) + minBytes)
			for _, part := range rows.Into([]byte(encode(out))) {
				whole.Write(part)
			}
			text = whole.String()
		}
	})
	return text, err
}

// sized keeps the first rows that fit a budget of bytes, and shortens long values.
type sized struct {
	caller.Rows
	budget        int
	kept          int64
	full, clipped bool
}

func (s *sized) Row(values [][]byte) error {
	if s.full {
		return nil
	}
	longest := s.budget / max(valueShare, 2*len(values))
	for i, value := range values {
		if len(value) > longest {
			values[i], s.clipped = []byte(clip(string(value[:longest]), longest)+"…[cut]"), true
		}
	}
	before := len(s.JSON)
	err := s.Rows.Row(values)
	if s.full = len(s.JSON) > s.budget; s.full {
		s.JSON = s.JSON[:before]
	} else {
		s.kept++
	}
	return err
}

// account says in out what is missing from the rows.
func (s *sized) account(out *result, more bool) {
	out.RowCount, out.Truncated = &s.kept, more || s.full || s.clipped
	warn := func(holds bool, format string, args ...any) {
		if holds {
			out.Warnings = append(out.Warnings, fmt.Sprintf(format, args...))
		}
	}
	const cut = "the result was cut after %d rows, and there are more; aggregate or filter it, or raise %s"
	warn(s.full, cut, s.kept, "max_bytes")
	warn(more && !s.full, cut, s.kept, "max_rows, as far as the role's limit")
	warn(s.clipped, "long values were cut, and end in …[cut]; select a part of them, or raise max_bytes")
}
