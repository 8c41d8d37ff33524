package mysql

import (
	"bytes"

	my "github.com/go-mysql-org/go-mysql/mysql"
)

// MariaDB sends JSON, UUID and INET columns under the type codes of text, and
// names their real types in a further field of the column's definition, to the
// clients that ask. Drivers decode values by it. sluice always asks the server,
// and gives each client definitions in the form that the client asked for.

const (
	// extendedMetadata is that capability, among those that only MariaDB has.
	extendedMetadata = 1 << 3
	// extendedAt is where a client's first payload has those capabilities.
	extendedAt = 28
	// fixedFields is the size of what ends a definition: its type, flags and so on.
	fixedFields = 13
)

// splitDefinition cuts a definition of either form around MariaDB's field, which is empty if it has none.
func splitDefinition(definition []byte) (names, extended, fixed []byte) {
	f := fields{rest: definition}
	for range 6 { // the catalog, the schema, and two names each of the table and the column
		f.value()
	}
	end := max(len(f.rest)-fixedFields, 0)
	return definition[:len(definition)-len(f.rest)], f.rest[:end], f.rest[end:]
}

func parseDefinition(definition []byte) (*my.Field, error) {
	names, _, fixed := splitDefinition(definition)
	return my.FieldData(append(bytes.Clone(names), fixed...)).Parse()
}

// define writes a definition of either form in the client's, and then any more bytes.
func (c *client) define(definition []byte, more ...byte) {
	names, extended, fixed := splitDefinition(definition)
	at := c.out.begin()
	c.out.bytes(names...)
	switch {
	case !c.extended:
	case len(extended) == 0:
		c.out.length(0)
	default:
		c.out.bytes(extended...)
	}
	c.out.bytes(fixed...)
	c.out.bytes(more...)
	c.out.finish(at)
}
