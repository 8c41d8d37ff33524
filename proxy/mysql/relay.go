package mysql

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/proxy"
)

const (
	// cancelTime bounds the wait to stop a statement whose result is cut off.
	cancelTime = 2 * time.Second
	// maxEnding is more than any EOF or error takes.
	maxEnding = 4 << 10
)

// result is a statement's rows on their way to the client. It outlives a
// command where it has a cursor.
type result struct {
	admitted *proxy.Admitted
	binary   bool
	width    int
	// columns are read only where the rows must be redacted.
	columns []*my.Field
	// id is the upstream statement that has the cursor.
	id uint32
}

// relay runs a statement, and passes on all of its reply but the last packet.
func (c *client) relay(call *proxy.Call, up *conn, admitted *proxy.Admitted, r *request) error {
	res := result{admitted: admitted, binary: r.binary}
	if err := c.start(up, &res, r); err != nil {
		return err
	}
	width, end, err := up.reply()
	if err == nil && width > 0 {
		r.rows, res.width = true, width
		end, err = c.relayColumns(up, &res)
	}
	if err != nil {
		return err
	}
	if r.cursor != nil && r.cursor.cursor != nil && end.status&my.SERVER_STATUS_CURSOR_EXISTS != 0 {
		*r.cursor.cursor = res
		r.end.status |= my.SERVER_STATUS_CURSOR_EXISTS
	} else if r.rows {
		c.endDefinitions()
		end, err = c.relayRows(call, up, &res)
	}
	if r.cursor != nil && r.end.status&my.SERVER_STATUS_CURSOR_EXISTS == 0 {
		c.closeCursor(r.cursor)
	}
	r.end.affected, r.end.warnings = end.affected, end.warnings
	return err
}

// start queues the statement.
func (c *client) start(up *conn, res *result, r *request) (err error) {
	sql, params := res.admitted.SQL(), res.admitted.Unasked(r.params)
	switch {
	case !r.binary, len(params) == 0 && !hasRows(res.admitted.Kind):
		return up.sendText(sql, params)
	case r.cursor == nil:
		return up.sendBinary(sql, params)
	}
	if res.id, err = up.claim(preparedKey{sql: sql, types: typesOf(params)}); err == nil {
		up.out.execute(res.id, my.CURSOR_TYPE_READ_ONLY, params)
		r.cursor.cursor = &result{id: res.id}
		up.cursors++
	}
	return err
}

func hasRows(kind guard.Kind) bool {
	return kind == guard.Query || kind == guard.Explain || kind == guard.Show
}

func (c *client) relayColumns(up *conn, res *result) (outcome, error) {
	at := c.out.begin()
	c.out.length(uint64(res.width))
	c.out.finish(at)
	var unreadable error
	end, err := up.section(maxOwnRow, func(definition []byte) {
		if c.define(definition); res.admitted.PlanShapeOnly {
			column, err := parseDefinition(definition)
			res.columns, unreadable = append(res.columns, column), cmp.Or(unreadable, err)
		}
	})
	if unreadable != nil {
		return end, up.lose(unreadable)
	}
	return end, err
}

// relayRows passes on rows within the limits, and reads what is left of them.
func (c *client) relayRows(call *proxy.Call, up *conn, res *result) (outcome, error) {
	admitted := res.admitted
	var refused error
	for cancelled := false; ; {
		if admitted.Truncated() && !cancelled && up.in.waiting() {
			cancelled = true
			ctx, cancel := context.WithTimeout(context.Background(), cancelTime)
			err := up.Cancel(ctx)
			if cancel(); err != nil {
				return outcome{}, up.lose(err)
			}
		}
		limit := max(admitted.Room(), maxEnding)
		row, err := up.read(limit)
		size := len(row)
		switch {
		case err == nil && isEOF(row):
			return up.ended(readEOF(row)), refused
		case err == nil:
		case errors.Is(err, errTooLarge):
			size = limit + 1
		case cancelled && numberOf(err) == my.ER_QUERY_INTERRUPTED:
			return outcome{}, refused
		default:
			return outcome{}, cmp.Or(refused, err)
		}
		if refused == nil {
			refused = c.relayRow(call, res, row, size)
		}
	}
}

func (c *client) relayRow(call *proxy.Call, res *result, row []byte, size int) error {
	if res.admitted.PlanShapeOnly && row != nil {
		if row = res.redact(call, row); row == nil {
			return nil
		}
	}
	send, err := call.Count(size)
	if !send {
		return err
	}
	if res.admitted.Blank() && !res.allNull(row) {
		res.admitted.SawValue()
	}
	c.emit(row)
	return nil
}

// A binary row starts with a zero, and then a bit for each NULL, from the third bit.
func nullBytes(width int) int { return (width + 2 + 7) / 8 }

func nullBit(column int) (index int, bit byte) { return 1 + (column+2)/8, 1 << ((column + 2) % 8) }

func (res *result) allNull(row []byte) bool {
	if res.binary {
		return len(row) == 1+nullBytes(res.width)
	}
	return bytes.Count(row, []byte{nullValue}) == len(row)
}

// redact returns a row with only what the role may see of it, or nil.
func (res *result) redact(call *proxy.Call, row []byte) []byte {
	f, redacted := fields{rest: row}, writer{}
	if res.binary {
		redacted.bytes(f.take(uint64(1 + nullBytes(len(res.columns))))...)
	}
	for i, column := range res.columns {
		index, bit := nullBit(i)
		size, _ := valueSize(column.Type)
		var value []byte
		switch {
		case f.short:
			return nil
		case res.binary && row[index]&bit != 0:
		case res.binary && size >= 0:
			value = f.take(uint64(size))
		default:
			value = f.value()
		}
		value, keep := call.RedactPlan(string(column.Name), value)
		switch {
		case !keep:
			return nil
		case res.binary && value == nil:
			redacted.data[index] |= bit
		case res.binary && size >= 0:
			redacted.bytes(value...)
		default:
			redacted.value(value)
		}
	}
	return redacted.data
}
