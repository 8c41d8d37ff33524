package guard

// Tree is what a Grammar reports of one statement. The guard trusts it to be
// complete: every table, call and subquery that the server would run is in it.
type Tree struct {
	// Verdict holds what the grammar alone decides: Kind, Name, Count, Hold, Binary,
	// Header, Target, Terminate, Prepared and Redact. The guard fills the rest.
	Verdict Verdict
	// Operation starts the Summary, such as "SELECT" or "SHOW".
	Operation string
	// Query is the statement's SELECT, if it has one.
	Query *Select
	// Costed is the text that the cost gate must EXPLAIN. Here a Part's Copy
	// takes the edits inside it along.
	Costed []Part
	// MakesRows is set where a function outside FROM may return many rows. Without
	// that or a FROM, a statement is not costed.
	MakesRows bool
	// Plain is set where the statement is Query and nothing more, so that it may be a Lookup.
	Plain bool
	// Explains is set for any EXPLAIN, with or without ANALYZE.
	Explains bool
	// Exprs are expressions outside any SELECT, as in SET @a = … or SHOW … WHERE.
	Exprs []*Expr
	// Named are tables that the statement names without reading their rows, as in
	// LOCK or DESCRIBE. They must exist and be allowed, and are not rewritten.
	Named []*From
	// Assignments are the settings that it changes.
	Assignments []Assignment
	// Edits are the grammar's own changes, such as READ WRITE to READ ONLY.
	Edits []Edit
}

// Edit replaces a span's tokens. With an empty span it inserts right after token
// From-1; insertions at one place keep their order. The guard puts a space on
// each side. An edit inside the span of another is dropped.
type Edit struct {
	Span  Span
	Parts []Part
}

// Replace returns the edit that puts text in a span's place.
func Replace(span Span, text string) Edit { return Edit{Span: span, Parts: []Part{{Text: text}}} }

// Insert returns the edit that puts text between tokens at-1 and at.
func Insert(at int, text string) Edit { return Replace(Span{at, at}, text) }

// Part is one piece of an Edit. Exactly one field is set.
type Part struct {
	// Text is SQL, in UTF-8.
	Text string
	// Copy is the client's own text, without edits.
	Copy Span
	// Fact is a number that is read as the statement's SQL is built.
	Fact Fact

	// attribute names one of the user's attributes, and form how it is written.
	attribute string
	form      form
	// label is the client's own text, as the name of a column.
	label Span
}

// Fact names a field of Facts.
type Fact uint8

// The facts.
const (
	SessionID Fact = iota + 1
	FoundRows
	RowCount
	WarningCount
	ErrorCount
)

// Assignment is one change of a setting, by SET, RESET or set_config.
type Assignment struct {
	// Setting's Value is the constant's value, where Constant is set.
	Setting
	Constant bool
	// Span is the value's tokens, which the guard replaces to clamp or pin it.
	// A Reset needs none.
	Span Span
	// Quoted says that a replacement must be a string, even for a number.
	Quoted bool
	// Transient marks a value for this statement alone, which Verdict.Sets leaves out.
	Transient bool
}

// Select is one SELECT, VALUES or TABLE, or a set operation over Operands.
type Select struct {
	With []*CTE
	// Recursive is WITH RECURSIVE.
	Recursive bool
	// Operands are the members of a UNION, INTERSECT or EXCEPT, or the one
	// SELECT that a pair of parentheses holds. From and Outputs are then empty.
	Operands []*Select
	From     []*From
	// Outputs is the select list; for VALUES, the first row.
	Outputs       []Output
	Where, Having *Expr
	// GroupBy and OrderBy may name an output by its alias or number. A ROLLUP or
	// a grouping set is an OtherExpr.
	GroupBy, OrderBy []*Expr
	Limit, Offset    *Expr
	// Others are all its other expressions: windows, DISTINCT ON, further rows of VALUES.
	Others []*Expr
	// Blocking is set by DISTINCT and SQL_CALC_FOUND_ROWS, and for any set operation but UNION ALL.
	Blocking bool
}

// CTE is one member of a WITH.
type CTE struct {
	Name string
	// Columns rename its first columns, and Added follow its last.
	Columns, Added []string
	Select         *Select
}

// Output is one entry of a select list.
type Output struct {
	Expr *Expr
	// Name is its alias, or else the name that the server gives it. It may be
	// left empty for a ColumnExpr, and where the name is not known.
	Name string
	// Label is set where the server names the column after this text. If an edit
	// falls inside it, the guard adds an alias that keeps the name.
	Label Span
}

// FromKind is the kind of a From.
type FromKind uint8

// The kinds of entry in a FROM clause.
const (
	// TableFrom names a relation or a CTE.
	TableFrom FromKind = iota
	// DerivedFrom is a subquery.
	DerivedFrom
	// FunctionFrom is a table function, whose columns the guard need not know.
	FunctionFrom
	JoinFrom
)

// From is one entry of a FROM clause.
type From struct {
	Kind FromKind
	// Alias is the alias as written, or a FunctionFrom's own name. Columns rename
	// its first columns.
	Alias   string
	Columns []string

	// Name is a TableFrom's [[database,] schema,] name, and NameSpan its tokens.
	Name     []string
	NameSpan Span
	// Span is the whole of a TableFrom: ONLY, name, partitions, alias, hints and
	// sample. AliasSpan is its AS, alias and column list. A protected table becomes
	//
	//	(SELECT columns FROM <Span without AliasSpan> WHERE filters) <AliasSpan>
	Span, AliasSpan Span
	// IfWrapped are edits that make room for that subquery, as in TABLE t or COPY t.
	IfWrapped []Edit
	// Only says that the subquery must leave out the table's children, as COPY t does.
	Only bool

	// Select and Lateral describe a DerivedFrom.
	Select  *Select
	Lateral bool
	// Exprs are a FunctionFrom's calls, or a TableFrom's sample arguments.
	Exprs []*Expr

	// The rest describe a JoinFrom. KeepsLeft is set for a LEFT or FULL join, and
	// KeepsRight for a RIGHT or FULL one.
	Left, Right           *From
	KeepsLeft, KeepsRight bool
	On                    *Expr
	Using                 []string
	UsingAlias            string
	Natural               bool
}

// ExprKind is the kind of an Expr.
type ExprKind uint8

// The kinds of expression. When in doubt a grammar reports OtherExpr: the guard
// then assumes that it can fail.
const (
	// OtherExpr is anything else, with all that it holds in Args.
	OtherExpr ExprKind = iota
	// ColumnExpr is [[schema.]table.]column, by Name. Span is exact, with one
	// token for each name and each dot.
	ColumnExpr
	// StarExpr is [[schema.]table.]*, with the qualifiers in Name. Span is exact.
	StarExpr
	// ConstantExpr is a literal, with its sign if it has one, or NULL, TRUE or
	// FALSE. Span is exact, or else empty. Value is its value.
	ConstantExpr
	// ParameterExpr is a placeholder, with its Number from 1. Span is exact.
	ParameterExpr
	// CompareExpr compares Args[0] with the other Args, by Operator: =, <>, <,
	// <=, >, >=, IN, NOT IN, BETWEEN, NOT BETWEEN, LIKE, NOT LIKE, = ANY,
	// IS NULL or IS NOT NULL. The last argument of IN may be a SubqueryExpr.
	CompareExpr
	// AndExpr, OrExpr and NotExpr join Args.
	AndExpr
	OrExpr
	NotExpr
	// CallExpr calls the function Name, whose first token is Span.From. Args also
	// holds its FILTER, ORDER BY and window.
	CallExpr
	// OperatorExpr applies the operator Name, where users can define operators.
	OperatorExpr
	// CastExpr casts Args[0] to the type Name. Span is exact, or else empty.
	CastExpr
	// FieldExpr is (Args[0]).Name, which may call a function of that name.
	FieldExpr
	// SubqueryExpr holds Select. Operator is EXISTS for that test, IN for any
	// comparison with each of its rows, and empty for a single value.
	SubqueryExpr
)

// Expr is an expression, with no more detail than the rules need.
type Expr struct {
	Kind ExprKind
	// Distinct and Window describe a CallExpr.
	Distinct, Window bool
	// Fixed marks a CallExpr that is syntax, such as COALESCE, which no user's function can replace.
	Fixed bool
	// Stable marks an operand of a CompareExpr that the planner works out before
	// it reads a row, such as now() - interval '1 day'. Span is exact, or else empty.
	Stable bool
	Span   Span
	// Name holds names as the server reads them: unquoted, and on PostgreSQL folded.
	Name     []string
	Operator string
	Value    string
	Number   int
	Args     []*Expr
	Select   *Select
}
