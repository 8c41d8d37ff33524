package postgres

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/proxy"
)

const (
	upstreamBuffer = 256 << 10
	// maxPrepared bounds the lookups that one connection keeps prepared.
	maxPrepared = 500
)

// conn is an upstream connection. Requests are queued, each with what to do
// with its reply, and drain sends them and reads the replies in order.
type conn struct {
	socket net.Conn
	// canceller knows the server's key. It never touches the socket.
	canceller *pgconn.PgConn
	in        reader
	out       writer
	queue     []expected

	// status and parameters are as the server last reported them.
	status     byte
	parameters map[string]string
	// unsynced is set from a request until the ReadyForQuery that follows it.
	unsynced bool
	// skipping is set while the server ignores all but Sync, after an error.
	skipping bool
	broken   bool
	// cursors is set while cursors WITH HOLD may be open.
	cursors bool
	// unnamed is the client's statement that the server's unnamed one holds.
	unnamed *proxy.Checked

	// prepared holds the proofs of the lookups that are prepared here.
	prepared *simplelru.LRU[uint64, struct{}]
}

// expected says what becomes of the reply to one request.
type expected struct {
	request byte
	// to receives the reply's messages and notices. If nil they are dropped.
	to func(message) error
	// rows, if set, consumes at least one row in place of to.
	rows func(*reader) error
	// place locates an error's position in the client's text. If nil the position is dropped.
	place func(characters int) int
}

func (e *expected) endsWith(kind byte) bool {
	switch e.request {
	case msgParse:
		return kind == msgParseComplete
	case msgBind:
		return kind == msgBindComplete
	case msgClose:
		return kind == msgCloseComplete
	case msgDescribe:
		return kind == msgRowDescription || kind == msgNoData
	case msgExecute:
		return kind == msgComplete || kind == msgEmpty || kind == msgSuspended
	}
	return kind == msgReady
}

func newConn(hijacked *pgconn.HijackedConn) (*conn, error) {
	c := &conn{
		socket:     hijacked.Conn,
		in:         newReader(hijacked.Conn, upstreamBuffer),
		status:     hijacked.TxStatus,
		parameters: hijacked.ParameterStatuses,
	}
	var err error
	if c.canceller, err = pgconn.Construct(hijacked); err == nil {
		c.prepared, err = simplelru.NewLRU[uint64, struct{}](maxPrepared, nil)
	}
	if err != nil {
		return nil, errors.Join(err, c.socket.Close())
	}
	return c, nil
}

func (c *conn) Socket() net.Conn                 { return c.socket }
func (c *conn) Cancel(ctx context.Context) error { return c.canceller.CancelRequest(ctx) }

func (c *conn) Reusable() bool {
	return !c.broken && !c.unsynced && !c.cursors && c.status == idle && len(c.in.Buffered()) == 0
}

func (c *conn) Close() {
	// The goodbye only keeps a line out of the server's log, so its errors do not matter.
	if !c.broken && c.socket.SetDeadline(time.Now().Add(time.Second)) == nil {
		_, _ = c.socket.Write([]byte{msgTerminate, 0, 0, 0, 4})
	}
	_ = c.socket.Close()
}

func (c *conn) expect(e expected) {
	c.queue = append(c.queue, e)
	c.unsynced = true
}

// parse replaces the unnamed statement.
func (c *conn) parse(sql string, types []uint32, e expected) {
	c.out.parse("", sql, types)
	e.request, c.unnamed = msgParse, nil
	c.expect(e)
}

// bind binds the unnamed statement.
func (c *conn) bind(portal string, params []proxy.Param, results []int16, e expected) {
	c.out.bind(portal, "", params, nil, results)
	e.request = msgBind
	c.expect(e)
}

// about queues a Describe or a Close.
func (c *conn) about(request, object byte, name string, to func(message) error) {
	c.out.about(request, object, name)
	c.expect(expected{request: request, to: to})
}

func (c *conn) execute(portal string, rows uint32, e expected) {
	c.out.execute(portal, rows)
	e.request = msgExecute
	c.expect(e)
}

func (c *conn) sync() {
	c.out.bare(msgSync)
	c.expect(expected{request: msgSync})
}

var errOutOfStep = errors.New("the server's replies are out of step with the requests")

// drain sends what is queued and handles every reply. After the first error,
// which it returns, the replies that remain are dropped.
func (c *conn) drain() error {
	if len(c.queue) == 0 {
		return nil
	}
	queue := c.queue
	defer func() {
		clear(queue)
		c.queue = queue[:0]
	}()
	if c.broken || c.skipping && queue[0].request != msgSync {
		return c.lose(errOutOfStep)
	}
	if queue[len(queue)-1].request != msgSync {
		c.out.bare(msgFlush)
	}
	sent := c.send()
	err := c.readReplies(queue)
	if err != nil {
		c.unnamed = nil // its description may be what failed
	}
	if c.broken {
		_ = c.socket.Close() // it ends a write that still waits
	}
	if sendErr := sent(); sendErr != nil && err == nil {
		return c.lose(sendErr)
	}
	return err
}

// send writes the buffer, and returns a function that waits for the outcome. A
// large request is written beside the reading of its replies: a server that is
// blocked on a long error message reads no further.
func (c *conn) send() (wait func() error) {
	request := c.out
	if len(request) <= 64<<10 {
		c.out = c.out[:0]
		if _, err := c.socket.Write(request); err != nil {
			c.in.Err = err
		}
		return func() error { return nil }
	}
	c.out = nil
	done := make(chan error, 1)
	go func() {
		_, err := c.socket.Write(request)
		done <- err
	}()
	return func() error { return <-done }
}

func (c *conn) readReplies(queue []expected) error {
	var failed error
	for len(queue) > 0 {
		e := &queue[0]
		kind, size, err := c.in.header()
		if err != nil {
			return c.lose(err)
		}
		if (kind == msgRow || kind == msgCopyData) && (failed != nil || e.rows != nil) {
			if failed != nil {
				_ = c.in.Stream(size, nil) // the next header reports a failure
			} else {
				failed = e.rows(&c.in)
			}
			if c.in.Err != nil {
				return c.lose(c.in.Err)
			}
			continue
		}
		m, err := c.in.Take(size)
		if err != nil {
			return c.lose(err)
		}
		if kind == msgError {
			err := newServerError(m, e.place)
			if err.fatal() {
				return c.lose(errors.New(err.Error()))
			}
			if failed == nil {
				failed = err
			}
			queue = c.skipToSync(queue)
			continue
		}
		if !c.track(m) && failed == nil && e.to != nil {
			failed = e.to(m)
		}
		if e.endsWith(kind) {
			queue = queue[1:]
		}
	}
	return failed
}

// skipToSync drops the requests that the server ignores after an error.
func (c *conn) skipToSync(queue []expected) []expected {
	c.skipping = true
	if i := slices.IndexFunc(queue, func(e expected) bool { return e.request == msgSync }); i >= 0 {
		return queue[i:]
	}
	return nil
}

// track notes a message about the connection itself, and reports whether it was one.
func (c *conn) track(m message) bool {
	switch m.kind() {
	case msgReady:
		c.status, c.unsynced, c.skipping = m[len(m)-1], false, false
	case msgParameterStatus:
		var p pgproto3.ParameterStatus
		if p.Decode(m.body()) == nil {
			c.parameters[p.Name] = p.Value
		}
	default:
		return false
	}
	return true
}

func (c *conn) lose(err error) error {
	c.broken = true
	c.out = nil
	return err
}
