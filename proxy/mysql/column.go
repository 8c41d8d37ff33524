package mysql

import (
	"bytes"
	"net"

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

// asking adds extendedMetadata to the first packet that go-mysql writes, as it
// has no setting for that. The packet is never encrypted.
type asking struct {
	net.Conn
	greeting []byte
	asked    bool
}

// NetConn returns the connection beneath, as that of TLS does.
func (a *asking) NetConn() net.Conn { return a.Conn }

func (a *asking) Read(buffer []byte) (int, error) {
	n, err := a.Conn.Read(buffer)
	if !a.asked {
		a.greeting = append(a.greeting, buffer[:n]...)
	}
	return n, err
}

func (a *asking) Write(packet []byte) (int, error) {
	if a.asked {
		return a.Conn.Write(packet)
	}
	f := fields{rest: a.greeting}
	f.take(headerSize + 1)
	f.terminated()    // the version
	f.take(4 + 8 + 1) // the connection's id, and the start of the challenge
	// MariaDB leaves this flag out, and reads its own capabilities from a client that does too.
	const mysqlOnly = byte(my.CLIENT_LONG_PASSWORD)
	if f.byte()&mysqlOnly == 0 && len(packet) > headerSize+extendedAt {
		packet = bytes.Clone(packet)
		packet[headerSize] &^= mysqlOnly
		packet[headerSize+extendedAt] |= extendedMetadata
	}
	a.asked, a.greeting = true, nil
	return a.Conn.Write(packet)
}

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
