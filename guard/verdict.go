package guard

import "github.com/sluice/sluice/policy/schema"

// Kind says what a session must do with a statement.
type Kind uint8

// The kinds of statement that can be admitted.
const (
	// Empty holds only comments.
	Empty Kind = iota
	// Query reads tables and passes the cost gate: SELECT, COPY TO STDOUT,
	// EXPLAIN ANALYZE, or a MySQL SET or SHOW with a subquery.
	Query
	// Explain is a plain EXPLAIN, which needs no budget.
	Explain
	// Show reads settings or metadata.
	Show
	// Set changes the settings or user variables in Verdict.Sets.
	Set
	Begin
	// End is COMMIT or ROLLBACK.
	End
	// Savepoint is SAVEPOINT, RELEASE or ROLLBACK TO.
	Savepoint
	// Harmless runs as it is: LOCK in ACCESS SHARE MODE, UNLOCK TABLES, UNLISTEN.
	Harmless
	// Declare opens the cursor Name. Its query passes the cost gate as it is fetched.
	Declare
	// Fetch is FETCH or MOVE of Count rows in the cursor Name.
	Fetch
	// Close closes the cursor Name, or all of them where Name is empty.
	Close
	// Prepare, Execute and Deallocate concern the statement Name, or all of them
	// where Name is empty. The session keeps such statements; see Prepared.
	Prepare
	Execute
	Deallocate
	// Discard is DISCARD ALL. The narrower forms are Harmless.
	Discard
	// Use is MySQL's USE Name.
	Use
	// Signal is KILL, or a lone call of pg_cancel_backend or
	// pg_terminate_backend, for the session Target.
	Signal
	// Diagnostics is MySQL's SHOW WARNINGS or SHOW ERRORS; Name is "warnings",
	// "errors", "warning_count" or "error_count", and Count its LIMIT or -1.
	Diagnostics
)

// Verdict is what the guard decided for every statement of one shape: the same
// tokens, and the same literals wherever one matters. It is shared and immutable.
type Verdict struct {
	// ID is unique in the process, so that it can key what callers cache.
	ID   uint64
	Kind Kind
	// Shape is the statement with ? for each literal and without comments, and
	// Summary its operation and tables, such as "SELECT orders".
	Shape, Summary string
	// Tables are the relations that it names, and those that its views read.
	Tables []*schema.Table
	// CatalogOnly is set where it reads system relations and no others.
	CatalogOnly bool
	// Protected is set where it reads a table with hidden, masked or filtered data.
	Protected bool
	// PlanShapeOnly is set on an EXPLAIN whose output must pass through
	// Dialect.RedactPlan before a client sees it.
	PlanShapeOnly bool
	// Redact, where set, takes the place of Dialect.RedactPlan, as for SHOW CREATE TABLE.
	Redact func(column string, value []byte) (redacted []byte, keep bool)
	// Whole is set on a Query that the server runs to its end whatever row limit
	// the client gives, which is any but a plain SELECT.
	Whole bool
	// Header is set on a COPY whose first line names the columns.
	Header bool
	// Parameters is the number of placeholders that the client must bind.
	Parameters int
	// Scans is set for one SELECT that reads ordinary tables and nothing else, with no
	// subquery and no function that makes rows. It has an entry for each mention of a table.
	Scans []*schema.Table
	// Lookup is set for a key lookup.
	Lookup *Lookup
	// Sets are the settings that it may change, through SET or set_config.
	Sets []Setting
	// Name is the cursor, prepared statement or database that it concerns.
	Name string
	// Count is the rows that a Fetch moves over; -1 for all.
	Count int64
	// Hold and Binary describe a cursor.
	Hold, Binary bool
	// Chain is set on MySQL's End that begins another transaction, and
	// CountsFound on its query with SQL_CALC_FOUND_ROWS.
	Chain, CountsFound bool
	// Target is the session id of a Signal, zero where a parameter holds it.
	// Terminate says that the session ends, and not just its statement.
	Target    int64
	Terminate bool
	// Prepared is set for Prepare and Execute.
	Prepared *Prepared
}

// Setting is one setting that a statement changes. The statement's text is
// already edited so that it loosens nothing.
type Setting struct {
	// Name is in lower case. A MySQL user variable starts with "@", an
	// attribute with "sluice.". With Reset, an empty name is all of them.
	Name string
	// Value is set for an attribute only; the server is asked for the others.
	Value        string
	Local, Reset bool
}

// Prepared holds the parts of SQL's PREPARE and EXECUTE. The session checks
// Body anew for each EXECUTE, and binds the arguments' values to it.
type Prepared struct {
	// Body is the text of the statement to prepare. On MySQL it may come from
	// the user variable FromVariable instead.
	Body, FromVariable string
	// Explain is the words before EXECUTE in EXPLAIN … EXECUTE. They go before the body.
	Explain string
	// Types are PREPARE's declared parameter types, as SQL.
	Types []string
	// Arguments are EXECUTE's arguments, as SQL expressions.
	Arguments []string
}

// Lookup describes a statement that reaches every table through a whole unique
// key, and whose expressions are only columns, constants, comparisons and
// masks. It reads at most Rows rows for any literals of its shape.
type Lookup struct {
	Rows int64
	// SQL is the statement to run with a placeholder for each varying literal
	// and attribute, numbered after the client's own. PostgreSQL only.
	SQL string
	// Types are the OIDs that the server would give those literals; zero for
	// one that it would infer. Statement.Arguments gives their values.
	Types []uint32
	// Compared is the column that each of the client's own parameters is
	// compared with, or nil for one in LIMIT or OFFSET. The bound holds only
	// for values of a type that its index serves.
	Compared []*schema.Column
}
