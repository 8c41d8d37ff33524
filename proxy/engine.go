package proxy

import (
	"context"
	"net"

	"github.com/sluice/sluice/cost"
	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Engine is all that the gate needs of one family of servers. postgres.Engine{}
// and mysql.Engine{} are the two.
type Engine interface {
	Name() schema.Engine
	Dialect() guard.Dialect
	// Dial opens a connection that is read-only at the server. With standbyOnly
	// it fails unless the server is a physical standby.
	Dial(ctx context.Context, url string, standbyOnly bool) (Conn, error)
	// Param binds a value that comes from outside the wire protocols.
	Param(value policy.Value) Param
	// Fits reports whether an index on column serves a comparison with a
	// parameter of that Param.Type.
	Fits(paramType uint32, column *schema.Column) bool
	// Inert reports whether a setting cannot change a key lookup's reply, so
	// that clients who differ only in it may share a connection.
	Inert(setting string) bool
}

// Conn is one upstream connection. Only Cancel and Socket may be called
// concurrently with the other methods. Errors from the server unwrap to
// *policy.ServerError.
type Conn interface {
	// Apply replaces all of the connection's session state with settings.
	Apply(settings *Settings) error
	// Explain plans the statement's Costed part with the bound values.
	Explain(statement *Checked, params []Param) (*cost.Plan, error)
	// Rows runs a statement in a transaction of its own and gives its result to
	// sink, as text. After an error from sink it discards what is left of the
	// result, and returns that error.
	Rows(statement *Admitted, sink Sink) error
	// Batch runs key lookups with one write, and sets the Outcome of at least
	// the first. Those left Pending are sent again.
	Batch(lookups []*Lookup)
	// Cancel asks the server to stop the running statement, and returns once
	// the request has landed.
	Cancel(ctx context.Context) error
	// Socket is the connection beneath. Closing it stops any method.
	Socket() net.Conn
	// Reusable reports whether the connection is sound, in step with the server
	// and outside any transaction.
	Reusable() bool
	Close()
}

// Param is one bound value, as its protocol carries it.
type Param struct {
	// Type is the protocol's own code. With zero, Value is text whose type the
	// server infers.
	Type   uint32
	Binary bool
	// Value is nil for NULL.
	Value []byte
}

// Column is one column of a result.
type Column struct {
	Name string
	// Type is the server's name for the type, where it is a common one.
	Type  string
	Class schema.Class
}

// Sink receives a result as text.
type Sink interface {
	Columns(columns []Column) error
	// Row's values are valid until it returns. A nil value is NULL.
	Row(values [][]byte) error
}
