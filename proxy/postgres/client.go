package postgres

import (
	"errors"
	"io"
	"net"
	"unicode/utf8"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

const (
	clientBuffer = 512
	// flushAt is how much may gather for the client before it is written.
	flushAt = 32 << 10
	// maxMessage leaves room beside the longest statement for its name and types.
	maxMessage = guard.MaxStatement + 1<<20
)

// client is one logged-in client. One goroutine runs it, and takes each message
// to its end before the next, so replies and refusals come in order.
type client struct {
	session *proxy.Session
	socket  net.Conn
	in      reader
	out     writer
	// gone is set once nothing more can be written: the socket failed, or a row was torn.
	gone bool
	// closing is why the connection must close after this message.
	closing error

	statements map[string]*statement
	// kept is the size of the named statements' texts.
	kept int
	// portals holds cursors too, as the server does.
	portals map[string]*portal
	// current is the statement that the open call is about.
	current *statement

	transaction
	// defaults are the start-up settings, which RESET returns to.
	defaults map[string]string
	// greeting is the parameters as the client first heard them, and reported as it last did.
	greeting, reported map[string]string

	arguments []string // scratch space
}

// run serves the client until it leaves or is ended.
func (c *client) run() {
	defer c.session.Close()
	for c.closing == nil && !c.gone {
		m, err := c.receive()
		if err != nil {
			c.closing = c.session.Ended(err)
			if errors.Is(err, errLength) {
				c.closing = errProtocol("invalid message length")
			}
			break
		}
		if m == nil {
			continue
		}
		if m.kind() == msgTerminate {
			break
		}
		c.handle(m)
	}
	if c.closing != nil {
		c.out.fatal(c.closing)
	}
	c.flush()
	if !c.session.Busy() {
		c.letGo()
	}
}

// letGo gives the upstream connection back, without the client's transaction and cursors.
func (c *client) letGo() {
	if up := c.held(); up != nil && !up.broken {
		call := c.session.BeginTidying()
		_, err := call.Conn()
		if err == nil {
			err = up.abandon()
		}
		up.broken = call.Finish(err) != nil
	}
	c.session.Release()
}

// receive returns the next message, or nil for one that it refused unread.
func (c *client) receive() (message, error) {
	if m, _ := cutMessage(c.in.Buffered()); m == nil {
		c.pause()
		if c.closing != nil || c.gone {
			return nil, nil
		}
		if err := c.session.Idle(); err != nil {
			return nil, err
		}
	}
	kind, size, err := c.in.header()
	if err != nil {
		return nil, err
	}
	if size <= maxMessage {
		return c.in.Take(size)
	}
	if !c.skipping {
		c.fail(policy.Refuse(policy.OverLimit, "limits.statement",
			"a statement and its values may be %d MiB at most; send less at a time", guard.MaxStatement>>20))
	}
	c.flush()
	if err := errors.Join(c.session.Idle(), c.in.Stream(size, nil)); err != nil {
		return nil, err
	}
	if kind == msgQuery {
		c.ready()
	}
	return nil, nil
}

// pause completes what is under way and sends it, before waiting for the client.
func (c *client) pause() {
	if err := c.finish(); err != nil {
		c.fail(err)
	}
	c.flush()
	c.out.empty(keptBuffer)
}

func (c *client) handle(m message) {
	if c.skipping && m.kind() != msgSync {
		return
	}
	var err error
	switch m.kind() {
	case msgQuery:
		err = c.query(m)
	case msgParse:
		err = c.parse(m)
	case msgBind:
		err = c.bind(m)
	case msgDescribe:
		err = c.describe(m)
	case msgExecute:
		err = c.execute(m)
	case msgClose:
		err = c.close(m)
	case msgSync:
		err = c.finish()
	case msgFlush:
		c.pause()
	case msgCall:
		err = policy.Refuse(policy.Denied, "guard.function", "function calls by number are not allowed; use SELECT")
	case msgCopyData, msgCopyDone, msgCopyFail: // ignored outside COPY, as by the server
	default:
		c.closing = errProtocol("invalid frontend message type %d", m.kind())
	}
	if err != nil {
		c.fail(err)
	}
	if kind := m.kind(); kind == msgQuery || kind == msgSync || kind == msgCall {
		c.ready()
	}
}

// held returns the upstream connection that the client holds, or nil.
func (c *client) held() *conn {
	held, _ := c.session.Held().(*conn)
	return held
}

// upstream returns the connection to use in the open call, leasing one if need be.
func (c *client) upstream() (*conn, error) {
	if _, err := c.session.Begin().Conn(); err != nil {
		return nil, err
	}
	return c.held(), nil
}

// drain waits for the replies that are due, so that one made up here comes after them.
func (c *client) drain() error {
	if up := c.held(); up != nil {
		return up.drain()
	}
	return nil
}

// finish completes the open call, if there is one. After an error it is still open, for fail.
func (c *client) finish() error {
	if !c.session.Busy() {
		return nil
	}
	if err := c.drain(); err != nil {
		return err
	}
	c.current = nil
	return c.session.Begin().Finish(nil)
}

// fail gives the client an error, and leaves it as an error from the server would.
func (c *client) fail(err error) {
	if earlier := c.drain(); earlier != nil {
		err = earlier
	}
	err = c.session.Begin().Finish(err)
	c.skipping, c.failed = true, true
	lost := c.held() != nil && c.held().broken
	if c.closing = c.session.Ended(io.EOF); c.closing == nil && lost && c.stateful() {
		c.closing = err
	}
	if c.closing != nil {
		return
	}
	if lost {
		c.session.Release()
	}
	fields := response(err)
	if s := c.current; s != nil && fields.Position > 0 {
		fields.Position = c.characters(s.source, s.offset+int(fields.Position)-1) + 1
	} else {
		fields.Position = 0
	}
	if s := c.current; s != nil && s.checked != nil && s.checked.Conceals(fields.Hint) {
		fields.Hint = ""
	}
	c.out.encode(&fields)
	c.current = nil
}

// characters counts those in the first bytes of a text, as the server would.
func (c *client) characters(text string, bytes int) int32 {
	text = text[:min(bytes, len(text))]
	if c.reported["client_encoding"] != "UTF8" || c.reported["server_encoding"] == "SQL_ASCII" {
		return int32(len(text))
	}
	return int32(utf8.RuneCountInString(text))
}

// emit sends bytes after what has gathered. A long run is written from where it lies.
func (c *client) emit(data []byte) {
	if len(c.out)+len(data) < flushAt {
		c.out = append(c.out, data...)
		return
	}
	c.flush()
	c.write(data)
}

func (c *client) flush() {
	c.write(c.out)
	c.out = c.out[:0]
}

func (c *client) write(data []byte) {
	if c.gone || len(data) == 0 {
		return
	}
	if _, err := c.socket.Write(data); err != nil {
		c.gone = true
		c.session.Abandon()
	}
}

// forward passes a reply on as it is.
func (c *client) forward(m message) error {
	c.emit(m)
	return nil
}

// forwardNotices passes on only the notices of a reply.
func (c *client) forwardNotices(m message) error {
	if m.kind() == msgNotice {
		c.emit(m)
	}
	return nil
}
