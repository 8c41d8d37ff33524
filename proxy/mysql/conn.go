package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	my "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/framing"
	"github.com/sluice/sluice/proxy"
)

const (
	upstreamBuffer = 64 << 10
	// maxOwnRow bounds what sluice reads for itself, such as a plan.
	maxOwnRow = 64 << 20
)

// conn is one upstream connection. Commands gather in out, and go in one write
// when a reply is first needed.
type conn struct {
	socket net.Conn
	url    *dburl.URL
	// id is the server's own for the connection.
	id      uint32
	mariaDB bool
	in      reader
	out     writer

	// unread counts sluice's own commands whose OK comes before the next reply.
	unread int
	// busy is set while a reply is owed or unfinished.
	busy   bool
	broken bool
	// status is the server's latest.
	status uint16
	// open is set while the server may hold a transaction's snapshot or locks.
	open    bool
	cursors int

	// mode is the server's sql_mode, less what changes how text is read.
	mode string
	// settings are those in force; nil where they are unknown.
	settings *proxy.Settings
	// fresh is set until the session's state is first changed.
	fresh    bool
	prepared *simplelru.LRU[preparedKey, uint32]
}

func newConn(socket net.Conn, url *dburl.URL, id uint32) *conn {
	c := &conn{socket: socket, url: url, id: id, fresh: true}
	c.in.Reader = framing.Reader{Source: socket, Size: upstreamBuffer}
	c.prepared, _ = simplelru.NewLRU[preparedKey, uint32](maxPrepared, nil) // it fails only for a size below one
	return c
}

// Socket implements proxy.Conn.
func (c *conn) Socket() net.Conn { return c.socket }

// Reusable implements proxy.Conn.
func (c *conn) Reusable() bool {
	return c.sound() && !c.open && c.cursors == 0 && c.unread == 0 && len(c.in.Buffered()) == 0
}

func (c *conn) sound() bool { return !c.broken && !c.busy }

// Close implements proxy.Conn.
func (c *conn) Close() {
	if c.sound() && c.socket.SetWriteDeadline(time.Now().Add(time.Second)) == nil {
		// Without it the server counts and logs an aborted connection.
		c.out.finish(c.out.command(my.COM_QUIT))
		_ = c.flush()
	}
	_ = c.socket.Close() // nothing is left to do with it
}

// Cancel implements proxy.Conn.
func (c *conn) Cancel(ctx context.Context) error {
	url := *c.url
	if url.Network == "tcp" {
		// The name may stand for several servers.
		url.Address = c.socket.RemoteAddr().String()
	}
	killer, err := connect(ctx, &url, func(killer *conn) error { return killer.exec(fmt.Sprint("KILL QUERY ", c.id)) })
	if err == nil {
		killer.Close()
	}
	return err
}

// send queues a command whose argument is text.
func (c *conn) send(command byte, text string) {
	at := c.out.command(command)
	c.out.text(text)
	c.out.finish(at)
}

// about queues a command whose argument is a statement's id.
func (c *conn) about(command byte, id uint32) {
	at := c.out.command(command)
	c.out.uint32(id)
	c.out.finish(at)
}

// own queues a statement of sluice's own that has no result.
func (c *conn) own(sql string) {
	c.send(my.COM_QUERY, sql)
	c.unread++
}

// exec runs a statement that has no result.
func (c *conn) exec(sql string) error {
	c.own(sql)
	return c.settle()
}

// settle sends what is queued, and returns the first error of sluice's own commands.
func (c *conn) settle() error {
	if err := c.flush(); err != nil {
		return err
	}
	var first error
	for ; c.unread > 0; c.unread-- {
		columns, _, err := c.head()
		if columns > 0 {
			err = c.lose(errOutOfStep)
		}
		if first == nil {
			first = err
		}
	}
	return first
}

func (c *conn) flush() error {
	if len(c.out.data) == 0 {
		return nil
	}
	_, err := c.socket.Write(c.out.data)
	if c.out.data = c.out.data[:0]; cap(c.out.data) > upstreamBuffer {
		c.out.data = nil
	}
	if err != nil {
		return c.lose(err)
	}
	return nil
}

func (c *conn) lose(err error) error {
	c.broken = true
	return err
}

// read returns the server's next payload, which is not empty, or its error.
func (c *conn) read(limit int) ([]byte, error) {
	if c.broken {
		return nil, errOutOfStep
	}
	c.busy = true
	payload, err := c.in.next(limit)
	switch {
	case err == nil && len(payload) == 0:
		return nil, c.lose(errOutOfStep)
	case err == nil && payload[0] == my.ERR_HEADER:
		e := readError(payload)
		c.busy, c.broken = false, fatal(e)
		return nil, e
	case err != nil && !errors.Is(err, errTooLarge):
		return nil, c.lose(err)
	}
	return payload, err
}

// head reads the start of a reply: the number of its columns, or else its outcome.
func (c *conn) head() (columns int, end outcome, err error) {
	payload, err := c.read(maxPayload)
	switch {
	case err != nil:
		return 0, end, err
	case payload[0] == my.OK_HEADER:
		return 0, c.ended(readOK(payload)), nil
	case payload[0] == my.LocalInFile_HEADER:
		return 0, end, c.lose(errOutOfStep)
	}
	f := fields{rest: payload}
	return int(f.length()), end, nil
}

// reply sends what is queued, and is head for the last command. Nothing that
// changes the meaning of that command may be queued before it unsettled.
func (c *conn) reply() (columns int, end outcome, err error) {
	if err := c.settle(); err != nil {
		return 0, end, c.lose(err)
	}
	return c.head()
}

func (c *conn) ended(end outcome) outcome {
	c.busy, c.status = false, end.status
	c.open = c.open || end.status&my.SERVER_STATUS_IN_TRANS != 0
	if end.status&my.SERVER_MORE_RESULTS_EXISTS != 0 {
		c.broken = true
	}
	return end
}

// section passes on payloads up to an EOF: a result's column definitions, or its rows.
func (c *conn) section(limit int, each func(payload []byte)) (outcome, error) {
	for {
		payload, err := c.read(limit)
		if err != nil {
			return outcome{}, err
		}
		if isEOF(payload) {
			return c.ended(readEOF(payload)), nil
		}
		each(payload)
	}
}

// table is a small result, read whole.
type table struct {
	columns []*my.Field
	rows    [][][]byte
}

// fetch runs a query of sluice's own.
func (c *conn) fetch(sql string) (table, error) {
	c.send(my.COM_QUERY, sql)
	return c.table(func(row []byte) [][]byte { return textRow(nil, row) })
}

// table reads the reply to the last command.
func (c *conn) table(decode func(row []byte) [][]byte) (t table, err error) {
	columns, _, err := c.reply()
	if err != nil || columns == 0 {
		return t, err
	}
	if t.columns, err = c.columns(); err != nil {
		return t, err
	}
	_, err = c.section(maxOwnRow, func(row []byte) { t.rows = append(t.rows, decode(bytes.Clone(row))) })
	return t, err
}

// columns reads a result's column definitions.
func (c *conn) columns() (columns []*my.Field, err error) {
	var unreadable error
	_, err = c.section(maxOwnRow, func(definition []byte) {
		column, err := parseDefinition(definition)
		columns, unreadable = append(columns, column), errors.Join(unreadable, err)
	})
	if unreadable != nil {
		return nil, c.lose(unreadable)
	}
	return columns, err
}

// fetchRow runs a query of sluice's own that gives one row of width values.
func (c *conn) fetchRow(sql string, width int) (table, error) {
	// The client's sql_select_limit may be zero.
	t, err := c.fetch(sql + " LIMIT 1")
	if err == nil && (len(t.rows) != 1 || len(t.rows[0]) != width || len(t.columns) != width) {
		err = c.lose(errOutOfStep)
	}
	return t, err
}

// rollBack ends the transaction, if there may be one.
func (c *conn) rollBack() error {
	if !c.open {
		return nil
	}
	c.open = false
	if err := c.exec("ROLLBACK"); err != nil {
		return c.lose(err)
	}
	return nil
}
