package guard

import (
	"time"

	"golang.org/x/text/encoding/charmap"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Dialect is one engine's grammar. postgres.Dialect{} and mysql.Dialect{} are the two.
type Dialect interface {
	// Grammar returns the grammar of one session. It is cheap, and refuses
	// settings under which it would not read text as the server does.
	Grammar(env Environment) (Grammar, error)
	// RedactPlan reduces one value of EXPLAIN's output, from the named column,
	// to the plan's shape. A nil result is NULL; keep false drops the row.
	RedactPlan(column string, value []byte) (redacted []byte, keep bool)
}

// Environment is what a Grammar may depend on.
type Environment struct {
	Catalog *schema.Catalog
	// Access is nil while views are resolved.
	Access *policy.Access
	// Settings is Scope.Settings. It is nil for views and filters, which are
	// read under the defaults.
	Settings map[string]string
	// Limits has its defaults filled in.
	Limits policy.Limits
}

// Grammar reads and writes one engine's SQL under one session's settings. It
// reports facts; the guard applies the policy. One goroutine uses it at a time.
// Its errors are *policy.Refusal.
type Grammar interface {
	// Traits is called once.
	Traits() Traits

	// Lex reads the statement that starts src.Text, and appends its tokens and
	// comments. It returns the offset of the semicolon that ends it, or
	// len(src.Text), and may stop once it has more than MaxTokens. It refuses
	// bytes that the server or the parser would not accept. It runs for every
	// statement, so it must not allocate. In filters it meets :name, which must
	// be a Symbol and a Word.
	Lex(src *Source) (end int, err error)
	// Value returns the value of a literal token, without quotes or escapes.
	Value(src *Source, token int) string
	// Parse reports a statement that has at least one token and is within the
	// limits on nesting. The text is UTF-8, whatever Traits.Charset says. Parse
	// refuses every kind of statement or node that it does not allow. Its result
	// may depend on any literal's value, except one compared with a column.
	Parse(src *Source) (*Tree, error)

	// Fold spells a name as the server compares it.
	Fold(kind NameKind, name string) string
	// Builtin classifies the server's own function, by the name in a CallExpr.
	Builtin(name []string) FunctionClass
	// Setting returns the rule for a setting, by its name in lower case.
	Setting(name string) SettingRule
	// System says how a system relation may be read, or refuses it.
	System(table *schema.Table) (Restriction, error)
	// Compare says how a column's comparison with one operand behaves. The
	// operator is a CompareExpr's, with the column on the left.
	Compare(column *schema.Column, operator string, operand Operand) Comparison
	// NoTable returns the server's own error for a relation that does not exist.
	NoTable(name []string) *policy.Refusal

	// Quote writes a string literal, and QuoteName a name.
	Quote(text string) string
	QuoteName(name string) string
	// Mask writes the expression that stands in for a column and keeps its type.
	// It fails where the mask does not fit the type.
	Mask(column *schema.Column, mask policy.Mask, key string) (string, error)
}

// Traits are the ways in which engines and sessions differ, as data.
type Traits struct {
	// Identity is equal for two grammars only if they read all text alike. It
	// need not cover the Access, Path or Charset.
	Identity string
	// Path lists the schemas that are searched for a bare name, implicit ones included.
	Path []string
	// Charset is the client's single-byte encoding; nil for UTF-8.
	Charset *charmap.Charmap
	// Fence ends a subquery so that no outer predicate is pushed into it.
	Fence string
	// Unestimated, if set, is the format of an expression that gives a column's
	// value and keeps the planner from its statistics, which it otherwise tries
	// predicates on, even through a fence.
	Unestimated string
	// Volatile holds the lower-case names of the harmless built-in functions
	// that are called anew for each row.
	Volatile map[string]bool
	// LateConstants says that a predicate which reads none of a table's columns
	// may still be worked out only when one of its rows gets that far.
	LateConstants bool
	// BuiltinSchema is where built-in functions live, if users can overload them.
	BuiltinSchema string
	// BuiltinOperator reports whether the server has an operator of that name.
	// It is nil where users cannot define operators.
	BuiltinOperator func(name string) bool
	// HarmlessRoutine, if set, reports whether an extension's routine needs no rule to allow it.
	HarmlessRoutine func(routine *schema.Routine) bool
	// NumberedParameters says that a placeholder can be repeated, as $1 can.
	NumberedParameters bool
	// RowReferences says that a table's name is a value, and t.f may mean f(t).
	RowReferences bool
	// OuterReferences says that a subquery in FROM may read outer queries' columns.
	OuterReferences bool
	// ForwardCTEs says that under WITH RECURSIVE a member sees those after it.
	ForwardCTEs bool
	// SystemColumns are the columns that every table has and * leaves out.
	SystemColumns []string
	// Groupable is set where grouping by a key loses its effect through a
	// subquery, so that the guard must group by the other columns too. It
	// reports whether a column's type can be grouped; AnyValue is the format of
	// an expression that picks one value of a column that cannot, from the
	// column's reference and its name.
	Groupable func(column *schema.Column) bool
	AnyValue  string
	// BehindAlias, if set, is the format of the server's own error for a
	// qualifier that names a table in place of its alias.
	BehindAlias string
	// Label returns the name that the server gives a column with that text; see Output.Label.
	Label func(text string) string
}

// NameKind says which of a server's rules on letter case applies.
type NameKind uint8

// The kinds of name.
const (
	// TableName is a schema, a table or a table's alias.
	TableName NameKind = iota
	CTEName
	ColumnName
	FunctionName
)

// FunctionClass is what the allow-list says of a built-in function.
type FunctionClass uint8

// The classes of function.
const (
	// NotBuiltin leaves the name to the catalog's routines.
	NotBuiltin FunctionClass = iota
	// Scalar and Aggregate functions are harmless.
	Scalar
	Aggregate
	// Revealing functions are harmless unless the role has something withheld.
	Revealing
	// Forbidden functions reach files, other sessions, or SQL in a string.
	Forbidden
	// Effect functions write, lock or signal.
	Effect
)

// SettingClass is what the allow-list says of a setting.
type SettingClass uint8

// The classes of setting.
const (
	// Refused settings cannot be changed, unless Rules.Settings lists them.
	Refused SettingClass = iota
	// Free settings take any value that Check accepts.
	Free
	// Pinned settings are accepted, and get Value whatever the client asks.
	Pinned
	// Timeout is clamped to Limits.Time, and IdleTimeout to
	// Limits.IdleTransaction. Zero means no timeout.
	Timeout
	IdleTimeout
)

// SettingRule says how a client may change a setting.
type SettingRule struct {
	Class SettingClass
	// Value is a Pinned setting's value.
	Value string
	// Unit is what a timeout counts.
	Unit time.Duration
	// Check, if set, judges a Free setting's value, which must then be a
	// constant. It returns the value to apply.
	Check func(value string) (string, error)
}

// Restriction is what the guard withholds of a system relation. The zero value
// withholds nothing.
type Restriction struct {
	// Where is a condition on its rows. It may qualify columns by the relation's bare name.
	Where string
	// Columns holds the expressions that stand in for some of its columns.
	Columns map[string]string
	// Fence is set where the rows withheld hold users' data, and not only names.
	Fence bool
}

// Operand is what a column is compared with: another column, a literal, a
// placeholder, or nothing at all for IS NULL.
type Operand struct {
	Column *schema.Column
	// Token is the literal or the placeholder, or the Word NULL, TRUE or FALSE.
	// Only its Kind and Class are set.
	Token    Token
	Negative bool
	// Cast is the name of the type that the token is cast to, if any.
	Cast []string
	// Stable is set, alone, for any other operand with Expr.Stable.
	Stable bool
}

// Comparison says how the server compares a column with an Operand.
type Comparison struct {
	// Safe says that no value of the column makes it fail or warn.
	Safe bool
	// Indexed says that the column's index serves it, and that the values which
	// a unique index keeps apart stay apart.
	Indexed bool
	// Type is the OID that the server gives a literal, or zero if it infers one.
	Type uint32
	// Verbatim marks a literal that cannot be sent as a parameter.
	Verbatim bool
}
