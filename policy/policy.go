// Package policy says who may see what, and within which limits. It is plain
// data and decisions: no I/O and no SQL grammar.
//
// A User has a Role, and a Role has Rules for each database that it may use.
// Bind applies Rules to a catalog and gives an Access, which answers for each
// table. Every refusal anywhere in sluice is a Refusal.
package policy

import (
	"fmt"
	"slices"
	"time"
)

// User is one login to sluice.
type User struct {
	// Password is plain text, or verifiers from "sluice passwd".
	Password string `yaml:"password"`
	// Token is a bearer token for the HTTP API and MCP.
	Token      string     `yaml:"token"`
	Role       string     `yaml:"role"`
	Attributes Attributes `yaml:"attributes"`
	// Sets lists the attributes that the user is trusted to set per transaction.
	Sets []string `yaml:"sets"`
	// Shared marks a login that many people use, which keeps no question history.
	Shared bool `yaml:"shared"`
	// Operator opens status, live traffic and incident controls.
	Operator bool `yaml:"operator"`
}

// Attributes are the values that a filter's :names stand for.
type Attributes map[string]Value

// ValueKind is the type of an attribute.
type ValueKind uint8

// The types of attribute.
const (
	String ValueKind = iota
	Number
	Bool
)

// Value is a typed attribute. Text is a valid decimal for a Number, and "true"
// or "false" for a Bool.
type Value struct {
	Kind ValueKind
	Text string
}

// Role is what a group of users may do.
type Role struct {
	Limits    Limits           `yaml:"limits"`
	Databases map[string]Rules `yaml:"databases"`
}

// Bytes is a size.
type Bytes int64

// Limits bound what one statement, and one user, may consume. A zero field
// means its default; see WithDefaults.
type Limits struct {
	Rows     int64         `yaml:"rows"`
	Bytes    Bytes         `yaml:"bytes"`
	Time     time.Duration `yaml:"time"`
	ScanRows int64         `yaml:"scan_rows"`
	// Cost bounds the planner's own cost figure. It has no default.
	Cost float64 `yaml:"cost"`
	// OnLimit is "error" or "truncate".
	OnLimit string `yaml:"on_limit"`
	// OnCost is "error" or "warn".
	OnCost string `yaml:"on_cost"`
	// Connections and Statements bound each user's open connections and
	// concurrent statements. Excess statements queue. By default a user may
	// take three quarters of a pool.
	Connections int `yaml:"connections"`
	Statements  int `yaml:"statements"`
	// IdleTransaction ends a session that holds an upstream connection unused.
	IdleTransaction time.Duration `yaml:"idle_transaction"`
	// ModelCalls is each user's model calls a minute; DailySpend is in dollars.
	ModelCalls int     `yaml:"model_calls"`
	DailySpend float64 `yaml:"daily_spend"`
}

// Rules are one role's rules for one database.
type Rules struct {
	// URL is the role's own upstream login, in place of the database's.
	URL string `yaml:"url"`
	// Allow and Deny hold table patterns. Deny wins; what neither names is denied.
	Allow  []string              `yaml:"allow"`
	Deny   []string              `yaml:"deny"`
	Tables map[string]TableRules `yaml:"tables"`
	// Filter applies to every table that has its columns. Other tables are then
	// denied, unless they have a filter of their own or Shared names them.
	Filter string   `yaml:"filter"`
	Shared []string `yaml:"shared"`
	// Functions are allowed beyond the built-in list.
	Functions []string `yaml:"functions"`
	// Settings are custom settings that clients may set, for the server's own
	// row security.
	Settings []string `yaml:"settings"`
}

// TableRules protect one table.
type TableRules struct {
	Hide   []string        `yaml:"hide"`
	Mask   map[string]Mask `yaml:"mask"`
	Filter string          `yaml:"filter"`
}

// Mask says what stands in for a column's values. Each keeps the column's type.
type Mask string

// The masks.
const (
	Redact  Mask = "redact"
	Null    Mask = "null"
	Partial Mask = "partial"
	Hash    Mask = "hash"
)

// Validate reports a mask that does not exist.
func (m Mask) Validate() error {
	masks := []string{string(Redact), string(Null), string(Partial), string(Hash)}
	if slices.Contains(masks, string(m)) {
		return nil
	}
	return fmt.Errorf("unknown mask %q (the masks are redact, null, partial and hash)%s",
		m, DidYouMean(string(m), slices.Values(masks)))
}
