// Package guard decides whether a statement may run, and rewrites it to fit a policy.
package guard

import (
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// MaxStatement is the longest text that the guard reads.
const MaxStatement = 16 << 20

// Guard checks statements and caches its verdicts. It is safe for concurrent use.
type Guard struct{}

// New returns a guard whose cache holds about cacheBytes.
func New(dialect Dialect, cacheBytes int) *Guard { panic("contract only") }

// Scope is all that a verdict depends on besides the text.
type Scope struct {
	Access *policy.Access
	// Limits.Time clamps the timeouts that a client sets.
	Limits     policy.Limits
	Attributes policy.Attributes
	// Trusted lists the attributes that the user may set.
	Trusted []string
	// MaskKey keys the hash mask.
	MaskKey string
	// Settings holds the server's values for the session, by lower-case name.
	// The guard reads search_path, client_encoding and
	// standard_conforming_strings, or sql_mode and character_set_client.
	// A missing one means the catalog's default path, UTF-8 and plain quoting.
	Settings map[string]string
	// Facts are the session's own; they stand in for the pooled connection's.
	Facts *Facts
}

// Facts are what functions such as pg_backend_pid(), CONNECTION_ID(),
// FOUND_ROWS() and ROW_COUNT() give. They are read as a Statement's SQL is built.
type Facts struct {
	SessionID           uint32
	FoundRows, RowCount int64
	Warnings, Errors    int
}

// Checker checks one session's statements under one Scope. It reuses buffers,
// so it is not safe for concurrent use; the Statements that it returns stay valid.
type Checker struct{}

// Checker is cheap. It fails for settings under which the lexer would not read
// text as the server does.
func (g *Guard) Checker(scope Scope) (*Checker, error) { panic("contract only") }

// Piece is one statement of a longer text, with its comments and without its semicolon.
type Piece struct {
	Text string
	// Offset is where Text starts in the whole.
	Offset int
	// Questions are those in Text, in order. They must be replaced before Check.
	Questions []Question
	// Comments are Text's other comments, without their markers.
	Comments []string
}

// Question is one /* nl: */ comment, or one call of nl, nl_sql or nl_feedback.
type Question struct {
	Form Form
	// Text is the question. Where Parameter is above zero, that placeholder holds it.
	Text      string
	Parameter int
	// Arguments are nl_feedback's string arguments.
	Arguments []string
	// Whole is set where the question is the entire statement.
	Whole bool

	start, end int
}

// Form is one way of asking.
type Form uint8

// The forms of question.
const (
	Ask      Form = iota // /* nl: */ or nl('')
	FollowUp             // /* nl+: */
	AskSQL               // nl_sql('')
	Feedback             // nl_feedback('', …)
)

// Answered returns the text with each question replaced by its SELECT.
func (p Piece) Answered(selects []string) string { panic("contract only") }

// Next returns the first statement of text at or after offset, and the offset
// of the one that follows, which is len(text) if none does. Empty statements
// are skipped, unless the text holds nothing else. The piece's slices are valid
// until the next call. Check on the piece just returned does not lex again.
func (c *Checker) Next(text string, offset int) (piece Piece, next int, err error) {
	panic("contract only")
}

// Check admits exactly one statement, or returns a *policy.Refusal.
func (c *Checker) Check(text string) (Statement, error) { panic("contract only") }

// CheckSetting judges a start-up parameter as SET would, and returns the value
// to apply, which loosens nothing.
func (c *Checker) CheckSetting(name, value string) (string, error) { panic("contract only") }

// Quote returns text as a string literal that is safe under the session's settings.
func (c *Checker) Quote(text string) string { panic("contract only") }

// ResolveViews fills Reads, Calls and Opaque for each view of a catalog that is
// not shared yet.
func ResolveViews(dialect Dialect, catalog *schema.Catalog) { panic("contract only") }

// Validate reports filters that do not parse or that name unknown columns, and
// masks that do not fit their columns' types.
func Validate(dialect Dialect, access *policy.Access) []policy.Problem { panic("contract only") }
