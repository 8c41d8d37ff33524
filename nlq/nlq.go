// Package nlq turns a question into SQL.
//
// Translator.Translate is the way in. It answers from a verified pair, from the
// cache or from a model. A model is told what the asker's role may see, and its
// SQL is checked and repaired before it is returned. The caller runs that SQL
// through the gate like any other: nothing here is trusted with data, which it
// reaches only through a Database.
//
// Around that are Rate, Traces, Stats and Learn, which improve answers with
// use; Route, Summarise, Search and Knowledge, for interfaces beyond the wire;
// and Retrieve and Judge, for evaluation.
package nlq

import (
	"context"

	"github.com/sluice/sluice/nlq/model"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// MaxQuestion is the most bytes that a question may have.
const MaxQuestion = 8 << 10

// Database is one database as one asker may use it. The gate implements it, so
// all that passes through it meets the guard, the cost gate and the limits.
// Errors are *policy.Refusal or *policy.ServerError. It is used only on the
// caller's goroutine, and only until the call returns.
type Database interface {
	// Access is the asker's. Only Access().Visible() may reach a prompt. The
	// pointer stays the same until the schema or the policy changes.
	Access() *policy.Access
	// Current looks at the schema, and returns the database as it is now.
	Current(ctx context.Context) Database
	// Check passes one SELECT through the guard and the cost gate, and runs nothing.
	// What the guard admits is described also where the cost gate refuses it.
	Check(ctx context.Context, sql string) (Checked, error)
	// Query runs one SELECT and returns at most maxRows of its rows.
	Query(ctx context.Context, sql string, maxRows int) (*Rows, error)
}

// Checked describes a statement that the gate would run.
type Checked struct {
	// SQL is the statement without what follows its end, so that it can be a subquery.
	SQL      string
	Usage    *schema.Usage
	ScanRows float64
}

// Rows is a result, as text. A nil value is NULL.
type Rows struct {
	Columns []string
	Values  [][]*string
	// Cut is set where there were more rows.
	Cut bool
}

// Asker is who asks, and of which database.
type Asker struct {
	User, Role, Database string
	Attributes           policy.Attributes
	Limits               policy.Limits
}

// Question is one question.
type Question struct {
	Asker
	Text string
	// Previous is the answer, or the clarifying question, that this one follows.
	Previous *Answer
	// WillRun says that the caller will run the SQL. That allows a short trial of
	// new SQL, so that an error that only running shows is repaired too.
	WillRun bool

	// Evaluation leaves out the cache, the trace and the asker's rate and daily
	// spend. It is for an operator's own runs.
	Evaluation bool
	// Hint is further knowledge for this question alone.
	Hint string
	// MaxDollars lowers the budget of this question, where it is above zero.
	MaxDollars float64
	// Replay stands in for the model where it is not nil. It implies Evaluation.
	Replay []Reply
}

func (q Question) evaluated() bool { return q.Evaluation || q.Replay != nil }

// Reply is one reply of a model, as traces and recordings hold it.
type Reply = model.Reply
