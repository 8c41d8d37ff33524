// Package schema describes a database as plain data: its tables, columns, keys
// and user code, and what one statement uses of them.
//
// A Catalog is immutable once it is shared, and safe for concurrent use.
package schema

import (
	"strings"
	"sync"
)

// Engine is a family of servers that share a grammar and a wire protocol.
type Engine string

// The engines. MariaDB is a flavour of MySQL; see Server.
const (
	Postgres Engine = "postgres"
	MySQL    Engine = "mysql"
)

// Server is what reading SQL needs to know about the server that will run it.
type Server struct {
	Engine  Engine
	MariaDB bool
	// Version is the server's own version string.
	Version string
	// Number is the version as the server compares it: 150018 for PostgreSQL
	// 15.18, 101119 for MariaDB 10.11.19, 80402 for MySQL 8.4.2.
	Number int
	// FoldsTableNames is MySQL's lower_case_table_names.
	FoldsTableNames bool
	// SQLMode is the sql_mode that MySQL gives a new session.
	SQLMode string
}

// Name is a schema-qualified name, spelt as the catalog spells it. On MySQL the
// schema is the database.
type Name struct{ Schema, Name string }

func (n Name) String() string { return n.Schema + "." + n.Name }

// Catalog is one database at one moment, as one upstream login finds it.
type Catalog struct {
	Server   Server
	Database string
	Login    string
	// DefaultPath is where a new session looks for a bare name, "$user" already
	// replaced. Its first entry is the default schema.
	DefaultPath []string
	// Schemas are those that the login may use, system schemas included.
	Schemas []string
	// Tables holds system relations too.
	Tables []*Table
	// Routines is all code that did not come with the server.
	Routines []Routine

	once   sync.Once
	byName map[Name]*Table
}

// Table returns the relation with that name, or nil.
func (c *Catalog) Table(name Name) *Table {
	c.once.Do(func() {
		c.byName = make(map[Name]*Table, len(c.Tables))
		for _, t := range c.Tables {
			c.byName[c.fold(t.Name)] = t
		}
	})
	return c.byName[c.fold(name)]
}

// DefaultSchema is where a bare name in a rule belongs.
func (c *Catalog) DefaultSchema() string {
	switch {
	case len(c.DefaultPath) > 0:
		return c.DefaultPath[0]
	case c.Server.Engine == MySQL:
		return c.Database
	}
	return "public"
}

// fold spells a name as the server compares it.
func (c *Catalog) fold(name Name) Name {
	if c.Server.Engine == MySQL && (c.Server.FoldsTableNames || strings.EqualFold(name.Schema, "information_schema")) {
		return Name{strings.ToLower(name.Schema), strings.ToLower(name.Name)}
	}
	return name
}

// TableKind says what sort of relation a Table is.
type TableKind uint8

// The kinds of relation that a statement can read.
const (
	BaseTable TableKind = iota
	PartitionedTable
	View
	MaterializedView
	ForeignTable
	Sequence
)

// Table is any relation that a statement can read.
type Table struct {
	Name Name
	// ID survives a rename: PostgreSQL's OID. It is zero on MySQL.
	ID      uint32
	Kind    TableKind
	System  bool
	Comment string
	Columns []Column
	// Indexes holds valid indexes over plain columns, the primary key first.
	Indexes     []Index
	ForeignKeys []ForeignKey
	// Rows estimates the present size, also for a table that was never analysed.
	Rows float64
	// Unanalyzed is set where PostgreSQL has no statistics, and guesses at filters.
	Unanalyzed bool
	// Parents are the tables that this one is a partition or a child of.
	Parents []Name
	// HasChildren is set where reading the table also reads others.
	HasChildren bool
	// RowSecurity is set where the server's own row security applies to the
	// login, and NoRows where that leaves it no rows at all.
	RowSecurity, NoRows bool
	// NoRowsUnset is set where the login has a policy, but it matches no row in a
	// session that has set nothing.
	NoRowsUnset bool

	// Definition is a view's SELECT; empty if the login may not read it.
	Definition string
	// Reads are the relations that a view names, Calls the functions that it
	// reaches beyond the guard's allow-list, and Opaque says that its definition
	// could not be understood. guard.ResolveViews fills all three.
	Reads  []Name
	Calls  []Name
	Opaque bool
	// ReadColumns are all the columns that a view depends on in any way, by the
	// catalog's spelling. It is nil where that is not known for certain.
	ReadColumns []ColumnName

	// Unreadable is set where the login may read none of the relation.
	Unreadable bool
	// Created is when MySQL made or rebuilt the table. It tells apart two that look alike.
	Created string
	// Stamp changes with the relation's definition. Only its maker reads it.
	Stamp string
}

// IsView reports whether the relation's rows come from a query.
func (t *Table) IsView() bool { return t.Kind == View || t.Kind == MaterializedView }

// Column returns the column with exactly that name, or nil.
func (t *Table) Column(name string) *Column {
	for i := range t.Columns {
		if t.Columns[i].Name == name {
			return &t.Columns[i]
		}
	}
	return nil
}

// Class groups types by how their values compare and how they can be masked.
type Class uint8

// The classes of type.
const (
	Other Class = iota
	Integer
	Decimal
	Float
	Text
	Boolean
	Date
	Time
	Timestamp
	UUID
	Binary
	JSON
	Enum
	Array
)

// Column is one column of a relation, in the relation's order.
type Column struct {
	Name string
	// Number is the server's own position, from 1, which skips dropped columns.
	Number int
	// Type is the server's full spelling, such as numeric(10,2).
	Type string
	// BaseType is the type beneath a domain, spelt as Type is; empty for any other.
	BaseType string
	// TypeID is PostgreSQL's type OID; for a domain, that of BaseType.
	TypeID uint32
	Class  Class
	// Collation is set where the column has one of its own; always on MySQL text.
	Collation string
	NotNull   bool
	// Invisible columns are absent from * on the server itself.
	Invisible bool
	// Unreadable is set where the login has no grant on the column.
	Unreadable bool
	// Generated is the expression of a generated column.
	Generated string
	Comment   string
}

// Index is an index over whole columns and all rows.
type Index struct {
	Name    string
	Columns []string
	Primary bool
	// Unique is set only where uniqueness holds at all times, under the
	// columns' own collations and default equality.
	Unique bool
}

// ForeignKey is a declared reference to another table.
type ForeignKey struct {
	Columns    []string
	Table      Name
	References []string
}

// RoutineKind says how a statement reaches a Routine.
type RoutineKind uint8

// The ways to reach user code.
const (
	Function RoutineKind = iota
	Operator
	// Cast is a user's cast function, or a type that holds a domain whose check calls
	// a user's code; Name is the target type.
	Cast
)

// Routine is code that a user or an extension added to the database.
type Routine struct {
	Name Name
	Kind RoutineKind
	// Arguments are the argument types, as the server spells them.
	Arguments []string
	// Extension names the extension that it belongs to, if any.
	Extension string
	// Pure is set for immutable code written in C, which reads no table.
	Pure bool
	// Implicit marks a cast that the server applies unasked.
	Implicit bool
}
