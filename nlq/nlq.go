// Package nlq turns a question into SQL.
package nlq

import (
	"context"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Database is one database as one asker may use it. The gate implements it, so
// all that passes through it meets the guard, the cost gate and the limits.
// Errors are *policy.Refusal or *policy.ServerError.
type Database interface {
	// Access is the asker's. Only Access().Visible() may reach a prompt. The
	// pointer stays the same until the schema or the policy changes.
	Access() *policy.Access
	// Check passes one SELECT through the guard and the cost gate, and runs nothing.
	Check(ctx context.Context, sql string) (Checked, error)
	// Query runs one SELECT and returns at most maxRows of its rows.
	Query(ctx context.Context, sql string, maxRows int) (*Rows, error)
}

// Checked describes a statement that the gate would run.
type Checked struct {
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
}

// Answer is what came of a question.
type Answer struct {
	Question    string
	SQL         string
	Assumptions []string
	Confidence  float64
	// Source is "model", "cache" or "verified".
	Source string
	// Warnings are for the asker, such as spend that nears its limit.
	Warnings []string
	// Clarifying is the question to put to the asker, where there is no SQL.
	Clarifying string
	// Spent is what this answer cost; nothing for a cached one.
	Spent Spent
	// TraceID finds the stored trace; empty where no model was called.
	TraceID string
}

// Spent counts the use of a model.
type Spent struct {
	Calls, InputTokens, OutputTokens int
	Dollars                          float64
}

// Notice is the text that comes with the rows: the SQL, the assumptions, and
// where the answer came from.
func (a *Answer) Notice() string { panic("contract only") }

// EmptyNotice is the text for a result that is empty or all NULL. It names the
// filters that applied.
func EmptyNotice(usage *schema.Usage) string { panic("contract only") }

// Config is the model block of the configuration. Where Name is empty there is no model.
type Config struct {
	Name    string `yaml:"name"`
	BaseURL string `yaml:"base_url"`
	APIKey  string `yaml:"api_key"`
	// Share is "schema", "values" or "rows".
	Share string `yaml:"share"`
}

// WithEnvironment fills a missing model block from OPENAI_API_KEY,
// OPENAI_BASE_URL and SLUICE_MODEL.
func (c Config) WithEnvironment() Config { panic("contract only") }

// Validate reports a setting that cannot work.
func (c Config) Validate() error { panic("contract only") }

// Disclosure says in one line where prompts go and what they hold.
func (c Config) Disclosure() string { panic("contract only") }

// Options is all that a Translator needs.
type Options struct {
	Model Config
	// Knowledge maps a database to the path of its knowledge file.
	Knowledge map[string]string
	// Store is a SQLite path or a PostgreSQL URL; empty for the user's state folder.
	Store string
}

// Translator answers questions. It is safe for concurrent use.
type Translator struct{}

// New reads the knowledge files. It opens the store on first use, so that plain
// SQL never depends on it.
func New(options Options) (*Translator, error) { panic("contract only") }

// Translate returns SQL for a question. The Answer is never nil: with an error,
// which is a *policy.Refusal or the context's, it holds what was spent and what
// a follow-up needs. A cached answer costs no I/O.
func (t *Translator) Translate(ctx context.Context, db Database, q Question) (*Answer, error) {
	panic("contract only")
}

// Rating is an asker's judgement of an answer.
type Rating struct {
	Right              bool
	Note, CorrectedSQL string
}

// Rate stores a rating of the asker's latest answer to a question. A wrong one
// evicts that translation for the asker.
func (t *Translator) Rate(ctx context.Context, db Database, q Question, rating Rating) error {
	panic("contract only")
}

// Close waits for pending writes and closes the store.
func (t *Translator) Close() error { panic("contract only") }
