package policy

import (
	"errors"
	"fmt"
)

// Cause says why sluice refused, and fixes the codes that a client receives.
type Cause uint8

// The causes. From Syntax to NoFunction they are mistakes, not denials.
const (
	Write       Cause = iota + 1 // a write, a lock or a side effect
	Denied                       // a table, column, function or setting that the role lacks
	OverBudget                   // the cost gate
	OverLimit                    // rows, bytes, size or rate
	OverTime                     // the time limit
	Clarify                      // the question needs clarifying
	NoAnswer                     // the question cannot be answered
	ModelFailed                  // the model is missing, down or incoherent
	Syntax
	NoTable
	NoColumn
	NoFunction
	Unsupported // valid SQL or protocol that sluice does not model
	Cancelled   // the client or an operator stopped the statement
	BadLogin
	NoDatabase
	Busy        // too many connections, or no free upstream connection in time
	Unavailable // the database or the audit log cannot be reached
	Shutdown
)

var codes = map[Cause]struct {
	name, state string
	number      uint16
}{
	Write:       {"write", "25006", 1792},
	Denied:      {"denied", "42501", 1142},
	OverBudget:  {"over_budget", "53400", 1104},
	OverLimit:   {"over_limit", "54000", 1226},
	OverTime:    {"over_time", "57014", 3024},
	Clarify:     {"clarify", "SL001", 1644},
	NoAnswer:    {"no_answer", "SL002", 1644},
	ModelFailed: {"model_failed", "SL003", 1644},
	Syntax:      {"syntax", "42601", 1064},
	NoTable:     {"no_table", "42P01", 1146},
	NoColumn:    {"no_column", "42703", 1054},
	NoFunction:  {"no_function", "42883", 1305},
	Unsupported: {"unsupported", "0A000", 1235},
	Cancelled:   {"cancelled", "57014", 1317},
	BadLogin:    {"bad_login", "28P01", 1045},
	NoDatabase:  {"no_database", "3D000", 1049},
	Busy:        {"busy", "53300", 1040},
	Unavailable: {"unavailable", "08006", 1158},
	Shutdown:    {"shutdown", "57P01", 1053},
}

func (c Cause) String() string { return codes[c].name }

// SQLState is the cause's five-character code.
func (c Cause) SQLState() string { return codes[c].state }

// MySQLNumber is the cause's error number on the MySQL protocol.
func (c Cause) MySQLNumber() uint16 { return codes[c].number }

// Mistake reports whether the SQL is wrong rather than forbidden, so that
// generated SQL may be repaired.
func (c Cause) Mistake() bool { return c >= Syntax && c <= NoFunction }

// Refusal is an error of sluice's own. Its text is safe to show to the client.
type Refusal struct {
	Cause Cause
	// Rule names the check, from a small fixed set such as "guard.function" or
	// "limits.rows". It labels metrics.
	Rule string
	// Message says what was refused and what to do instead.
	Message string
	// Anonymous is Message without any name from the statement. It is shown in
	// place of Message when a model wrote the SQL.
	Anonymous string
	// Position is the byte that caused it, from 1; zero for none.
	Position int
	// AsServer marks a message in the server's own words, which has no prefix.
	AsServer bool
	// Sensitive marks an attempt on a table or column that the policy withholds.
	Sensitive bool
}

// Refuse builds a Refusal.
func Refuse(cause Cause, rule, format string, args ...any) *Refusal {
	return &Refusal{Cause: cause, Rule: rule, Message: fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string {
	if r.AsServer {
		return r.Message
	}
	return "sluice: " + r.Message
}

// CauseOf returns the cause of a refusal, and zero for any other error.
func CauseOf(err error) Cause {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r.Cause
	}
	return 0
}

// ServerError is an error that the database sent, in engine-neutral form.
type ServerError struct {
	SQLState string
	// Number is MySQL's error number.
	Number uint16
	// Message can quote row data.
	Message string
}

func (e *ServerError) Error() string { return e.Message }
