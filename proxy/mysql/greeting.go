package mysql

import (
	"bytes"
	"net"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/internal/framing"
)

// greeted is a connection whose server's greeting has been read ahead of
// go-mysql, which can neither make TLS optional nor ask for extendedMetadata.
type greeted struct {
	net.Conn
	// capabilities are the lower half of the server's.
	capabilities uint32
	// unread is what go-mysql has yet to read of the greeting.
	unread   []byte
	answered bool
}

func readGreeting(socket net.Conn) (*greeted, error) {
	in := reader{Reader: framing.Reader{Source: socket, Size: 256}}
	payload, err := in.next(maxLogin)
	if err != nil {
		return nil, err
	}
	var w writer
	w.packet(payload)
	f := fields{rest: payload}
	f.terminated() // the versions of the protocol and the server
	f.take(4 + 9)  // the connection's id, and the start of the challenge
	return &greeted{Conn: socket, capabilities: uint32(f.uint16()), unread: w.data}, nil
}

// NetConn returns the connection beneath, as that of TLS does.
func (g *greeted) NetConn() net.Conn { return g.Conn }

func (g *greeted) Read(p []byte) (int, error) {
	if len(g.unread) == 0 {
		return g.Conn.Read(p)
	}
	n := copy(p, g.unread)
	g.unread = g.unread[n:]
	return n, nil
}

// Write adds extendedMetadata to the first packet, which is never encrypted.
func (g *greeted) Write(packet []byte) (int, error) {
	// MariaDB leaves this flag out, and reads its own capabilities from a client that does too.
	const mysqlOnly = my.CLIENT_LONG_PASSWORD
	if !g.answered && g.capabilities&mysqlOnly == 0 && len(packet) > headerSize+extendedAt {
		packet = bytes.Clone(packet)
		packet[headerSize] &^= byte(mysqlOnly)
		packet[headerSize+extendedAt] |= extendedMetadata
	}
	g.answered = true
	return g.Conn.Write(packet)
}
