package mysql

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

const (
	// maxCommand leaves room for a command's own fields.
	maxCommand = guard.MaxStatement + 1<<10
	// flushSize is how much of a result gathers before it is written.
	flushSize = 64 << 10
)

// buffers lends the space for replies, so that an idle client keeps none.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

var started = time.Now()

// client is one connection. One goroutine runs it, and takes each command to
// its end before the next.
type client struct {
	gate     *proxy.Gate
	accepted *proxy.Client
	// socket is accepted, or TLS over it.
	socket net.Conn
	in     reader
	out    writer
	// flushes counts the writes to socket.
	flushes int
	// gone is set once nothing more can be written.
	gone bool
	// last is set where the connection must close after this reply.
	last bool
	// closing is an error to close the connection with.
	closing error

	capabilities uint32
	// extended is set where the client has extendedMetadata.
	extended  bool
	collation uint16
	challenge []byte
	plugin    string

	// session is nil before the login.
	session *proxy.Session
	state

	params []proxy.Param // scratch space
}

// run serves the client until it leaves or is ended.
func (c *client) run() {
	c.flush()
	for c.closing == nil && !c.last && !c.gone {
		c.out = writer{}
		c.in.Shrink()
		if c.closing = c.session.Idle(); c.closing != nil {
			return
		}
		payload, err := c.in.next(maxCommand)
		if err != nil && !errors.Is(err, errTooLarge) {
			c.closing = c.session.Ended(err)
			return
		}
		buffer := buffers.Get().(*[]byte)
		c.out = writer{data: *buffer, sequence: c.in.sequence + 1}
		if err != nil {
			err = errOverSize()
		} else {
			err = c.handle(payload)
		}
		if err != nil {
			c.fail(err)
		}
		c.deliver()
		if *buffer, c.out.data = c.out.data, nil; cap(*buffer) <= 4*flushSize {
			buffers.Put(buffer)
		}
	}
}

func errOverSize() error {
	return policy.Refuse(policy.OverLimit, "limits.statement",
		"a statement and its values may be %d MiB at most; send less at a time", guard.MaxStatement>>20)
}

// handle writes a command's reply, or returns the error that ends it.
func (c *client) handle(payload []byte) error {
	f := fields{rest: payload}
	switch command := f.byte(); command {
	case my.COM_QUERY:
		return c.query(string(f.rest))
	case my.COM_STMT_EXECUTE:
		return c.execute(f)
	case my.COM_STMT_PREPARE:
		return c.prepare(string(f.rest))
	case my.COM_STMT_FETCH:
		return c.fetch(f)
	case my.COM_STMT_SEND_LONG_DATA:
		c.longData(f)
	case my.COM_STMT_RESET:
		return c.resetStatement(f)
	case my.COM_STMT_CLOSE:
		c.closeStatement(f)
	case my.COM_INIT_DB:
		return c.initDatabase(string(f.rest))
	case my.COM_FIELD_LIST:
		return c.listFields(f.terminated())
	case my.COM_PROCESS_KILL:
		return c.query(fmt.Sprint("KILL ", f.uint32()))
	case my.COM_PING:
		c.ok(outcome{})
	case my.COM_STATISTICS:
		// Drivers read each value as a number.
		c.out.packet(fmt.Appendf(nil, "Uptime: %.0f", time.Since(started).Seconds()))
	case my.COM_SET_OPTION:
		return c.setOption(f)
	case my.COM_RESET_CONNECTION:
		return c.reset()
	case my.COM_CHANGE_USER:
		return c.changeUser(f)
	case my.COM_QUIT:
		c.gone = true
	default:
		return asServer(my.ER_UNKNOWN_COM_ERROR,
			fmt.Sprintf("sluice: command %d of the protocol is not supported; send SQL", command))
	}
	return nil
}

func (c *client) setOption(f fields) error {
	switch option := f.uint16(); {
	case f.short || option > 1:
		return errMalformed()
	case option == 0:
		c.capabilities |= my.CLIENT_MULTI_STATEMENTS
	default:
		c.capabilities &^= my.CLIENT_MULTI_STATEMENTS
	}
	c.eof(outcome{})
	return nil
}

// fail ends a reply with an error, which becomes the client's diagnostics.
func (c *client) fail(err error) {
	e := response(err)
	c.out.error(e)
	c.diagnose([]condition{{level: levelError, number: e.Number, message: e.Message}}, 1)
	c.session.Facts.RowCount = -1
}

// status is what the client is told of its session.
func (c *client) status() uint16 {
	if c.inTransaction {
		return c.flags | my.SERVER_STATUS_IN_TRANS
	}
	return c.flags
}

func (c *client) ok(end outcome) { c.writeOK(my.OK_HEADER, end) }

func (c *client) writeOK(header byte, end outcome) {
	at := c.out.begin()
	c.out.bytes(header)
	c.out.length(end.affected)
	c.out.length(0)
	c.out.uint16(end.status | c.status())
	c.out.uint16(end.warnings)
	c.out.finish(at)
}

// eof ends a result.
func (c *client) eof(end outcome) {
	if c.has(my.CLIENT_DEPRECATE_EOF) {
		c.writeOK(my.EOF_HEADER, end)
		return
	}
	at := c.out.begin()
	c.out.bytes(my.EOF_HEADER)
	c.out.uint16(end.warnings)
	c.out.uint16(end.status | c.status())
	c.out.finish(at)
}

func (c *client) endDefinitions() {
	if !c.has(my.CLIENT_DEPRECATE_EOF) {
		c.eof(outcome{})
	}
}

// emit passes on one payload of a result, and waits for a client that is slow.
func (c *client) emit(payload []byte) {
	if len(payload) < flushSize {
		if c.out.packet(payload); len(c.out.data) >= flushSize {
			c.flush()
		}
		return
	}
	for more := true; more; {
		size := min(len(payload), maxPacket)
		c.out.header(size)
		c.flush()
		c.write(payload[:size])
		payload, more = payload[size:], size == maxPacket
	}
}

func (c *client) flush() {
	c.write(c.out.data)
	c.out.data = c.out.data[:0]
}

func (c *client) write(data []byte) {
	if len(data) == 0 || c.gone {
		return
	}
	c.flushes++
	if _, err := c.socket.Write(data); err != nil {
		if c.gone = true; c.session != nil {
			c.session.Abandon()
		}
	}
}

// deliver is flush between statements. A client that holds a connection and
// does not read is as idle as one that does not write.
func (c *client) deliver() {
	if c.session != nil && c.session.Held() != nil {
		_ = c.socket.SetWriteDeadline(time.Now().Add(c.session.Limits().IdleTransaction)) // or else the write fails
		defer func() { _ = c.socket.SetWriteDeadline(time.Time{}) }()
	}
	c.flush()
}
